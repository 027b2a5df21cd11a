"""From format 1 to format 2.

Releases df7c827 and 3b7b915 both wrote format 1. The second added the option `reader_version`,
which is 2 unless a run asked for the first one's reading.
"""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from vae_zoo.core.training.formats import Content, Weights

# What a run did that has no such option. These values never follow a new default.
_OPTIONS: dict[str, Any] = {
    "columns": [],
    "drop_columns": [],
    "header_line": None,
    "encoding": "",
    "sheet": "",
    "decimal": "auto",
    "time_column": "",
    "sequence_column": "",
    "missing_values": [],
    "control_columns": [],
    "date_format": "",
    "data_key": "",
    "image_size": [],
    "crop": [],
    "grey": False,
    "split_by": "auto",
    "static_dim": 0,
    "stride": 1,
    "angle_columns": [],
    "objects": None,
    "pixels_per_unit": None,
    "dynamics": "dense",
    "damping": False,
    "control_interpolation": "linear",
    "max_order": 8,
    "num_members": 8,
    "bends": [],
    "max_gradient_growth": 0.0,
    "strategy": "single",
    "late_starts": False,
    "test_length": None,
    "refit": False,
    "calibrate": False,
    "slow_down": 0.0,
    "speed_up": 0.0,
}
# These datasets had two presets, which differed in these options.
_RETUNED_DATASETS = ("projectile", "balls2", "balls3")
_RETUNED_OPTIONS = (
    "network latent_dim encoder_units encoder_pooling decoder_units activation dynamics "
    "field_units time_per_frame solver steps_per_frame max_gradient_growth trajectory_kl weight_kl "
    "initial_weight_variance optimizer learning_rate batch_size num_steps num_validations "
    "kl_warmup curriculum_share"
)
_NO_LAW = {"stride": None, "max_order": 8, "num_members": 8}
_NO_NETWORKS = {
    "encoder": "joint",
    "dynamics": "dense",
    "latent_dim": 6,
    "static_dim": 0,
    "decoder_units": [128, 256],
    "field_units": [64, 64],
    "time_per_frame": 0.5,
    "steps_per_frame": 1,
    "solver": "dopri5",
}
_PADDED, _PREPARED = "padded:", "prepared:"


def config(content: Content) -> Content:
    """The file's columns need no change: "labels" of "data" pins them, as in a new run."""
    options = _OPTIONS | content["options"]
    kind = _PADDED if options.pop("reader_version", 1) == 1 else _PREPARED
    options = _with_method(options)
    fingerprint = None
    if content["fingerprint"] is not None:
        fingerprint = {
            "values": kind + content["fingerprint"],
            "file": None if options["data"] else "",
        }
    is_retuned = options["dataset"] in _RETUNED_DATASETS
    return content | {
        "options": options,
        "fingerprint": fingerprint,
        "networks": content.get("networks", {}),
        "kept_over_preset": _RETUNED_OPTIONS.split() if is_retuned else [],
    }


def _with_method(options: Content) -> Content:
    """What a filter had found was among its options, and is now among its weights."""
    options = options | {"equations": "", "per_sequence": []}
    del options["bends"]
    if options["encoder"] != "filter":
        return options | _NO_LAW | {"method": "networks"}
    return options | _NO_NETWORKS | {"method": "law"}


def weights(stored: Weights, content: Content) -> Weights:
    if content["options"].get("encoder") != "filter":
        return stored
    from ode2vae_tf.store.migrations import laws_of_format_1  # It loads TensorFlow.

    return laws_of_format_1.weights(stored, content)


def is_digest_of(digest: str, splits: Splits) -> bool:
    """Whether format 1 gave these parts this digest. It took them as the model then got them."""
    if digest.startswith(_PREPARED):
        return digest == _PREPARED + _digest(_prepared(splits), splits)
    return digest.startswith(_PADDED) and any(
        digest == _PADDED + _digest(_padded(splits.as_read, in_nanoseconds), splits)
        for in_nanoseconds in {False, splits.train.labels.dates}
    )


def _prepared(splits: Splits) -> Iterator[np.ndarray]:
    for part in splits.parts:
        yield from (part.frames, part.stamps)
        if part.is_ragged:
            yield part.sizes.astype(np.int64)
        yield part.control_frames


def _padded(parts: Iterable[Sequences], in_nanoseconds: bool) -> Iterator[np.ndarray]:
    """A table's dates went through nanoseconds, which round differently."""
    for part in parts:
        values, times = part.observations, part.times
        yield values.astype(np.float32) if values.dtype == np.float64 else values
        yield 1000 * np.round(1e6 * times).astype(np.int64) / 1e9 if in_nanoseconds else times
        yield part.control_frames


def _digest(arrays: Iterable[np.ndarray], splits: Splits) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.ravel().data)
    if splits.stream is not None:
        digest.update(splits.stream.rows.tobytes())
    return digest.hexdigest()
