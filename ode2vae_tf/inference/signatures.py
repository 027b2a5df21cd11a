"""The SavedModel's signatures: the library's graphs, guarded, in the data's units and precision."""

from typing import Any

import numpy as np
import tensorflow as tf

from ode2vae_tf.data.values import TOLERATED_LOSS
from ode2vae_tf.inference import graphs
from ode2vae_tf.inference.graphs import Graphs
from ode2vae_tf.models import lawful
from ode2vae_tf.models.base import ROUNDING, SAMPLING, Model, Tensors

_STATED = [
    tf.TensorSpec([None], tf.string, "state_names"),
    tf.TensorSpec([None, None], tf.float64, "initial"),
    tf.TensorSpec([None], tf.string, "parameter_names"),
    tf.TensorSpec([None], tf.float64, "parameters"),
]


def signatures(model: Model, traced: Graphs) -> dict[str, Any]:
    """Returns "serving_default" (the mean path), "sample", and for a law "solve"."""

    def mean_path(*arguments: tf.Tensor) -> Tensors:
        return _guarded(model, traced, *arguments)

    def sample(*arguments: tf.Tensor) -> Tensors:
        return _guarded(model, traced, *arguments[:-2], sampling=arguments[-2:])

    def solve(*arguments: tf.Tensor) -> Tensors:
        return _solved(model, traced, inputs[0].dtype, *arguments)

    inputs = graphs.inputs(model)
    inputs[0] = tf.TensorSpec(inputs[0].shape, _precision(model), inputs[0].name)
    found = {
        "serving_default": tf.function(mean_path, inputs, autograph=False),
        "sample": tf.function(sample, [*inputs, SAMPLING.count, SAMPLING.seed], autograph=False),
    }
    if model.finding:
        found["solve"] = tf.function(solve, [*_STATED, *inputs[2:]], autograph=False)
    return found


def _precision(model: Model) -> tf.DType:
    """float64 if float32 would blur a value that varies. A constant such as 9.81 does not count."""
    spec = model.spec
    if not spec.origin:
        return tf.float32
    rounding = np.spacing(np.abs(spec.origin_frame).astype(np.float32))
    blurs = rounding > TOLERATED_LOSS * model.scaler.scale.numpy()
    return tf.float64 if not spec.constants or blurs[spec.is_scored].any() else tf.float32


def _solved(
    model: Any,
    traced: Graphs,
    precision: tf.DType,
    state_names: tf.Tensor,
    initial: tf.Tensor,
    parameter_names: tf.Tensor,
    parameters: tf.Tensor,
    times: tf.Tensor,
    *drive: tf.Tensor,
) -> Tensors:
    """The mean path from a stated state, which holds at each row's first time."""
    field = model.flow.field
    state = _by_name(state_names, initial, list(field.law.states))
    values = _by_name(parameter_names, parameters, field.parameters)
    outputs = traced.predict(lawful.stated(model, state, times[:, :1], values), times, drive)
    usable = tf.reduce_all(times >= times[:, :1], 1)
    if drive:
        usable &= _controlled(model, times[:, :1], times, *drive)
    blank = tf.fill([tf.shape(times)[0], 1, *model.spec.event_shape], tf.cast(np.nan, precision))
    outputs = _restored(model, outputs, blank)
    return {name: _or_else(usable, value, np.nan) for name, value in outputs.items()}


def _by_name(names: tf.Tensor, values: tf.Tensor, known: list[str]) -> tf.Tensor:
    """Puts the last axis of `values` in the order of `known`, with NaN for those left out."""
    matches = names[:, None] == tf.constant(known, tf.string)
    message = f"The names must be among: {', '.join(known)}. They are"
    check = tf.debugging.Assert(tf.reduce_all(tf.reduce_any(matches, 1)), [message, names])
    with tf.control_dependencies([check]):
        placed = tf.reduce_sum(tf.where(matches, values[..., None], 0), -2)
    return tf.where(tf.reduce_any(matches, 0), placed, np.float64("nan"))


def _guarded(
    model: Model,
    traced: Graphs,
    context: tf.Tensor,
    context_times: tf.Tensor,
    times: tf.Tensor,
    *drive: tf.Tensor,
    sampling: tuple[tf.Tensor, ...] = (),
) -> Tensors:
    """A row with an unusable context is NaN. A blank takes its place, to spare its batch mates."""
    spec = model.spec
    context, context_times = _checked(model, context, context_times, times)
    usable = _usable(model, *map(model.posterior.used, (context, context_times)))
    if drive:
        usable &= _controlled(model, context_times, times, *drive)
    centred = context
    if spec.origin:
        centred = tf.cast(tf.cast(context, tf.float64) - spec.origin_frame, tf.float32)
    even = spec.frame_gap * tf.range(tf.shape(context)[1], dtype=tf.float64)
    pair = tuple(_or_else(usable, part, 0) for part in drive)
    belief = traced.infer(
        _or_else(usable, centred, model.scaler.offset), _or_else(usable, context_times, even), pair
    )
    outputs = traced.predict(belief, _or_else(usable, times, 0), pair, sampling)
    outputs = _restored(model, outputs, context)
    return {name: _or_else(usable, one, np.nan, bool(sampling)) for name, one in outputs.items()}


def _or_else(usable: tf.Tensor, values: tf.Tensor, blank: Any, leading: int = 0) -> tf.Tensor:
    return tf.where(usable[(..., *[None] * (values.shape.rank - leading - 1))], values, blank)


def _restored(model: Model, outputs: Tensors, context: tf.Tensor) -> Tensors:
    if model.spec.origin:
        mean = tf.cast(outputs["mean"], tf.float64) + model.spec.origin_frame
        outputs["mean"] = tf.cast(mean, context.dtype)
    if model.spec.constants:
        outputs |= _with_constants(model, outputs, context)
    return outputs


def _checked(
    model: Model, context: tf.Tensor, context_times: tf.Tensor, times: tf.Tensor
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


def _usable(model: Model, context: tf.Tensor, context_times: tf.Tensor) -> tf.Tensor:
    """Returns, for each row, what `contexts.require_usable_gaps` demands of all."""
    shortest, longest = model.spec.usable_gaps
    gaps = context_times[:, 1:] - context_times[:, :-1]
    rounding = np.finfo(float).eps * tf.abs(context_times[:, 1:])
    fit = (gaps > 0) & (gaps + rounding >= shortest) & (gaps - rounding <= longest)
    infinite = tf.reduce_any(tf.math.is_inf(context), list(range(1, context.shape.rank)))
    return tf.reduce_all(fit, 1) & tf.reduce_all(tf.math.is_finite(context_times), 1) & ~infinite


def _controlled(
    model: Model, given: tf.Tensor, times: tf.Tensor, controls: tf.Tensor, stamps: tf.Tensor
) -> tf.Tensor:
    """Returns, for each row, whether its controls are known from its context to its last time."""
    rows = tf.stack([tf.shape(given)[0], tf.maximum(tf.shape(controls)[1], 1)])
    checks = [
        _require_shape(controls, rows, f"'controls' must be [batch, row, {controls.shape[2]}]"),
        _require_shape(stamps, rows, "'control_times' must have a time for each row of controls"),
    ]
    with tf.control_dependencies(checks):
        stamps = tf.identity(stamps)
    used = model.posterior.used(given)
    needed, slack = tf.concat([used, times], 1), ROUNDING * model.spec.frame_gap
    covered = (needed >= stamps[:, :1] - slack) & (needed <= stamps[:, -1:] + slack)
    finite = tf.reduce_all(tf.math.is_finite(controls), 2) & tf.math.is_finite(stamps)
    return tf.reduce_all(tf.concat([covered, finite, stamps[:, 1:] >= stamps[:, :-1]], 1), 1)


def _with_constants(model: Model, outputs: Tensors, context: tf.Tensor) -> Tensors:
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
