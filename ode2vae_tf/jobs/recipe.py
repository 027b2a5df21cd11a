"""Chooses between a law and networks, from the options' values and the data, and says why."""

from collections.abc import Collection
from typing import NamedTuple

from ode2vae_tf.config import Config, DataOptions, LawOptions
from ode2vae_tf.data import spec
from ode2vae_tf.data.splits import Splits
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import as_flags

_FOR_EITHER = {
    *DataOptions.names(),
    "method",
    "context_length",
    "control_interpolation",
    "likelihood",
    "seed",
    "num_steps",
    "num_validations",
    "refit",
    "calibrate",
    "compile",
    "test_length",
}
# They size a user's field, which a law can call too.
_OF_A_FIELD = {"latent_dim", "field_units", "field_activation"}
# An encoder needs so many examples of a start.
_MANY_SEQUENCES = 100


class Recipe(NamedTuple):
    method: str
    reason: str

    def __str__(self) -> str:
        return f"Method: {self.method}, since {self.reason}."


def choose(splits: Splits, config: Config, own_parts: Collection[str], stored: str = "") -> Recipe:
    """Args:
    own_parts: Which of "encoder", "decoder" and "field" the user has given.
    stored: The method of the run that this continues, if any.
    """
    asking = _asking(config, own_parts)
    obstacle = _obstacle_to_a_law(splits, config)
    if asking["law"] and asking["networks"]:
        raise InputError(
            f"{', '.join(asking['law'])} cannot be combined with {', '.join(asking['networks'])}: "
            "the first is for a law, and the second for networks. Leave one of them out."
        )
    if asking["law"] and obstacle:
        raise InputError(f"{asking['law'][0]} asks for a law, but {obstacle}. Leave it out.")
    if obstacle:
        return Recipe("networks", obstacle)
    for method, askers in asking.items():
        if askers:
            return Recipe(method, f"{askers[0]} asks for {'one' if method == 'law' else 'them'}")
    return Recipe(stored, "the run began with it") if stored else _for_data(splits)


def _asking(config: Config, own_parts: Collection[str]) -> dict[str, list[str]]:
    """Returns, for each method, what was given that only it has."""
    asking: dict[str, list[str]] = {"law": [], "networks": []}
    if config.method != "auto":
        asking[config.method].append(f"--method={config.method}")
    shared = _FOR_EITHER | (_OF_A_FIELD if "field" in own_parts and asking["law"] else set())
    for name, value in config.to_dict().items():
        if name not in shared and value != getattr(Config, name):
            for_law = name in LawOptions.names() or (name, value) == ("encoder", "filter")
            asking["law" if for_law else "networks"].append(as_flags({name: value}))
    asking["networks"] += [f"your own {part}" for part in own_parts if part != "field"]
    return asking


def _obstacle_to_a_law(splits: Splits, config: Config) -> str:
    if config.dataset:
        return f"the dataset {config.dataset} has a preset for networks"
    if splits.stream is not None:
        return "the data is streamed from the disk"
    if splits.train.control_names and spec.is_image(splits.train.event_shape):
        return "the frames are images with controls"
    return ""


def _for_data(splits: Splits) -> Recipe:
    count, length = len(splits.train), splits.train.lengths.mean()
    if splits.recording is not None:
        return Recipe("law", "the data is a long recording, whose end is held out for the test")
    if spec.is_image(splits.train.event_shape):
        return Recipe("networks", "the frames are the images of several clips")
    size = f"{count:,} training sequence{'s' if count > 1 else ''} of about {length:,.0f} rows"
    if count >= max(_MANY_SEQUENCES, length) and not splits.train.control_names:
        return Recipe("networks", f"{size} are many short ones, from which an encoder learns")
    return Recipe("law", f"there {'are' if count > 1 else 'is'} {size}, and a law needs few")
