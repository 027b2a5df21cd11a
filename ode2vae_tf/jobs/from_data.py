"""Chooses, from the training part of a user's data, the options that the user left open."""

import math
from typing import Any

import numpy as np

from ode2vae_tf.config import Config
from ode2vae_tf.data import spec, traits
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits

_PERIODS_IN_WINDOW = 3
_WINDOW_RANGE = (20, 120)
_IMAGE_WINDOW = 12
_DRIVEN_CONTEXT = 10
_ENCODER_SIDE = 32
_MAX_OUTPUT_WEIGHTS = 2**22
_MAX_BATCH_VALUES = 2**21
_MAX_LAG = 200
_MAX_MEASURED_VALUES = 2**20


def choose(train: Sequences, config: Config, held_out_length: int = 0) -> dict[str, Any]:
    """Returns a value for each option that depends on the data and that `config` was not given.

    Args:
        held_out_length: That of the longest sequence that will be scored.
    """
    size, image = math.prod(train.event_shape), spec.is_image(train.event_shape)
    pace = radians_per_frame(train)
    window = _IMAGE_WINDOW
    if not image:
        window = int(np.clip(_PERIODS_IN_WINDOW * 2 * math.pi / pace, *_WINDOW_RANGE))
    window = config.window_length or max(window, 3 * config.context_length)
    frames = min(window, train.length)
    chosen: dict[str, Any] = {
        "solver": "rk4",
        # The field then has accelerations of about 1 to learn, in any unit and at any frame rate.
        "time_per_frame": float(f"{np.clip(pace, 0.05, 0.5):.2g}"),
        "window_length": window if window < train.length else None,
        # Sequences of ordinary length are scored whole.
        "test_length": window if max(train.length, held_out_length) > 2 * window else None,
        "late_starts": True,
        "batch_size": int(np.clip(_MAX_BATCH_VALUES // (frames * size), 2, Config.batch_size)),
        "optimizer": "soap",
        "calibrate": True,
    }
    if image and config.network_kind.flat:
        width = int(np.clip(_MAX_OUTPUT_WEIGHTS // size, 32, Config.decoder_units[-1]))
        chosen["encoder_pooling"] = max(1, max(train.event_shape[:2]) // _ENCODER_SIDE)
        chosen["decoder_units"] = (Config.decoder_units[0], width)
    if not image:
        width = 64 if size <= 64 else 256
        chosen |= {
            "latent_dim": int(np.clip(size + 1, 3, Config.latent_dim)),
            "encoder_units": (width, width),
            "decoder_units": (width, width),
            "curriculum_share": 0.4,
            "num_steps": 1500,
        }
    if not image and not config.given & {"noise", "noise_scale"}:
        chosen |= {"noise": "learned", "noise_scale": 0.3}
    settled = config.given | {"num_steps"} if config.num_epochs is not None else config.given
    settled |= set(config.network_kind.kept_options)
    if config.num_objects > 1:  # The position is split among them.
        settled |= {"latent_dim"}
    return {name: value for name, value in chosen.items() if name not in settled}


def for_controls(splits: Splits, config: Config) -> dict[str, Any]:
    """A machine's hidden state shows only over several rows."""
    if not splits.train.control_names:
        return {}
    chosen: dict[str, Any] = {"control_interpolation": traits.interpolation(splits.train)}
    if not spec.is_image(splits.train.event_shape):
        shortest = min(
            part.lengths.min() for part in (splits.train, splits.validation, splits.test)
        )
        shortest = min(shortest, config.window_length or shortest, config.test_length or shortest)
        chosen["context_length"] = int(
            np.clip(shortest // 3, Config.context_length, _DRIVEN_CONTEXT)
        )
    return {name: value for name, value in chosen.items() if name not in config.given}


def radians_per_frame(train: Sequences) -> float:
    """Estimates the pace of the motion, as that of the sine wave with the same autocorrelation.

    A sine's autocorrelation is cos(pace * lag), which falls to a half at pace * lag = pi / 3.
    """
    sizes = train.sizes * math.prod(train.event_shape)
    count = train.sizes[
        : max(1, np.searchsorted(sizes.cumsum(), _MAX_MEASURED_VALUES, "right"))
    ].sum()
    values, places = train.frames[:count].reshape(count, -1), train.places[:count]
    stride = max(1, values.size // _MAX_MEASURED_VALUES)
    values = np.ma.masked_invalid(values[:, :: min(stride, values.shape[-1])].astype(float))
    values -= values.mean(0)
    if not spec.is_image(train.event_shape):
        values /= np.ma.masked_where(values.max(0) == values.min(0), values.std(0))
    variance = np.ma.filled(np.square(values).mean(), 0.0)
    lag, previous = 1, 1.0
    for lag in range(1, min(_MAX_LAG, places.max() + 1)):
        changes = (values[lag:] - values[:-lag])[places[lag:] >= lag]
        change = np.ma.filled(np.square(changes).mean(), 0.0)
        correlation = 1 - change / (2 * variance) if variance else 1.0
        if correlation < 0.5:
            return float(math.pi / 3 / (lag - (0.5 - correlation) / (previous - correlation)))
        previous = correlation
    return math.pi / 3 / lag
