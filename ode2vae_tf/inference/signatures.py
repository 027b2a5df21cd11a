"""The SavedModel's signatures: the library's graphs, guarded, in the data's units and precision."""

from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.inference import graphs
from ode2vae_tf.inference.graphs import Graphs, Outputs
from ode2vae_tf.inference.predictor import graphs_of
from ode2vae_tf.models.base import ROUNDING, LatentModel


def signatures(model: LatentModel, traced: Graphs | None = None) -> dict[str, Any]:
    """Returns "serving_default" (the mean path) and "sample". See docs/library.md."""
    inner = traced or graphs_of(model)

    def mean_path(*arguments: tf.Tensor) -> Outputs:
        return _guarded(model, inner.mean_path, *arguments)

    def sample(*arguments: tf.Tensor) -> Outputs:
        return _guarded(model, inner.sample, *arguments)

    inputs = graphs.inputs(model)
    if model.spec.origin:
        inputs[0] = tf.TensorSpec(inputs[0].shape, tf.float64, inputs[0].name)
    return {
        "serving_default": tf.function(mean_path, inputs, autograph=False),
        "sample": tf.function(sample, inputs + graphs.SAMPLING, autograph=False),
    }


def content_swap(model: LatentModel) -> Any:
    """Returns the mean path as a function that takes its content code from a fourth input."""
    return graphs_of(model).swap


def _guarded(
    model: LatentModel,
    graph: Any,
    context: tf.Tensor,
    context_times: tf.Tensor,
    times: tf.Tensor,
    *rest: tf.Tensor,
) -> Outputs:
    """A row with an unusable context is NaN. A blank takes its place, to spare its batch mates."""
    spec, (drive, sampling) = model.spec, graphs.parted(model, rest)
    context, context_times = _checked(model, context, context_times, times)
    usable = _usable(model, context, context_times)
    if drive:
        usable &= _controlled(model, context_times, times, *drive)

    def or_else(values: tf.Tensor, blank: Any, leading: int = 0) -> tf.Tensor:
        return tf.where(usable[(..., *[None] * (values.shape.rank - leading - 1))], values, blank)

    origin = spec.origin_frame if spec.origin else 0.0
    outputs = graph(
        or_else(tf.cast(context - origin, tf.float32), model.scaler.offset),
        or_else(context_times, spec.frame_gap * tf.range(tf.shape(context)[1], dtype=tf.float64)),
        or_else(times, 0),
        *(or_else(part, 0) for part in drive),
        *sampling,
    )
    if spec.origin:
        outputs["mean"] = tf.cast(outputs["mean"], tf.float64) + origin
    if spec.constants:
        outputs |= _with_constants(model, outputs, context)
    return {name: or_else(value, np.nan, bool(sampling)) for name, value in outputs.items()}


def _checked(
    model: LatentModel, context: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """A loaded signature checks no shapes, and would broadcast a narrow context."""
    least = model.config.context_length
    rows = tf.maximum(tf.shape(context)[:2], [0, least])
    expected = ", ".join(map(str, [f"{least} or more", *context.shape[2:]]))
    checks = [
        _require_shape(context, rows, f"'context' must have the shape [batch, {expected}]"),
        _require_shape(context_times, rows, "'context_times' must have a time for each frame"),
        tf.debugging.Assert(
            tf.shape(times)[0] == rows[0], ["'times' must have a row for each context."]
        ),
    ]
    with tf.control_dependencies(checks):
        return tf.identity(context), tf.identity(context_times)


def _require_shape(tensor: tf.Tensor, leading: tf.Tensor, message: str) -> Any:
    # The optimiser would fold the declared shape into the check, unless it loses track of it.
    found = tf.shape(tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=None))
    wanted = tf.concat([leading, tf.constant(tensor.shape.as_list()[2:], tf.int32)], 0)
    texts = (
        tf.strings.reduce_join(tf.as_string(shape), separator=",") for shape in (found, wanted)
    )
    return tf.debugging.Assert(tf.equal(*texts), [f"{message}, but it is", found], summarize=8)


def _usable(model: LatentModel, context: tf.Tensor, context_times: tf.Tensor) -> tf.Tensor:
    """Returns, for each row, what `contexts.require_usable_gaps` demands of all."""
    shortest, longest = model.spec.usable_gaps
    if model.config.encoder != "filter":  # It sees only the latest rows.
        context, context_times = (
            part[:, -model.config.context_length :] for part in (context, context_times)
        )
    gaps = context_times[:, 1:] - context_times[:, :-1]
    rounding = np.finfo(float).eps * tf.abs(context_times[:, 1:])
    fit = (gaps > 0) & (gaps + rounding >= shortest) & (gaps - rounding <= longest)
    infinite = tf.reduce_any(tf.math.is_inf(context), list(range(1, context.shape.rank)))
    return tf.reduce_all(fit, 1) & tf.reduce_all(tf.math.is_finite(context_times), 1) & ~infinite


def _controlled(
    model: LatentModel, given: tf.Tensor, times: tf.Tensor, controls: tf.Tensor, stamps: tf.Tensor
) -> tf.Tensor:
    """Returns, for each row, whether its controls are known from its context to its last time."""
    rows = tf.stack([tf.shape(given)[0], tf.maximum(tf.shape(controls)[1], 1)])
    checks = [
        _require_shape(controls, rows, f"'controls' must be [batch, row, {controls.shape[2]}]"),
        _require_shape(stamps, rows, "'control_times' must have a time for each row of controls"),
    ]
    with tf.control_dependencies(checks):
        stamps = tf.identity(stamps)
    used = given if model.config.encoder == "filter" else given[:, -model.config.context_length :]
    needed, slack = tf.concat([used, times], 1), ROUNDING * model.spec.frame_gap
    covered = (needed >= stamps[:, :1] - slack) & (needed <= stamps[:, -1:] + slack)
    finite = tf.reduce_all(tf.math.is_finite(controls), 2) & tf.math.is_finite(stamps)
    return tf.reduce_all(tf.concat([covered, finite, stamps[:, 1:] >= stamps[:, :-1]], 1), 1)


def _with_constants(model: LatentModel, outputs: Outputs, context: tf.Tensor) -> Outputs:
    """A constant keeps its latest value, with no noise."""
    constant, held = model.spec.is_constant, np.zeros(model.spec.event_shape)
    held[constant] = [value for _, value in model.spec.constants]
    held = tf.constant(held, context.dtype)
    rows = tf.reshape(tf.range(tf.shape(context)[1]), [-1, *[1] * constant.ndim])
    seen = ~tf.math.is_nan(context)
    last = seen & (rows == tf.reduce_max(tf.where(seen, rows, 0), 1, keepdims=True))
    held = tf.where(tf.reduce_any(last, 1), tf.reduce_sum(tf.where(last, context, 0), 1), held)
    changed = {"mean": tf.where(constant, held[:, None], outputs["mean"])}
    if "noise_scale" in outputs:
        changed["noise_scale"] = tf.where(constant, 0.0, outputs["noise_scale"])
    return changed
