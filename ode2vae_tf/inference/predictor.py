"""Runs the graphs on arrays in the data's own units and precision. It checks no input."""

import copy
import math
from typing import Any

import numpy as np

from ode2vae_tf.inference import filtered_graphs, graphs, machine_graphs
from ode2vae_tf.models import intervals
from ode2vae_tf.models.base import LatentModel
from vae_zoo.core.errors import DivergenceError, notice
from vae_zoo.core.io.arrays import Arrays

_SAMPLED_VALUES_AT_ONCE = 2**24
_CACHED_VALUES = 2**21
# A frame of few values still takes the decoder's width in memory, and a step the solver's.
_DECODER_WIDTH = 256
_SOLVER_WIDTH = 32


Array = np.ndarray
# Nothing, or the controls and their times.
DriveArrays = tuple[Any, ...]


class Predictor:
    """Each method takes `context`, `context_times` and `times` with their leading batch axis."""

    def __init__(self, network: LatentModel) -> None:
        self.network = network
        self.graphs = graphs_of(network)
        self._allows_nan = False

    def allowing_nan(self) -> "Predictor":
        """Returns one that gives NaN for a sequence that the solver gives up on, not an error."""
        other = copy.copy(self)
        other._allows_nan = True
        return other

    def report_unsolved(self, *results: Array, batch_axis: int = 0) -> None:
        """Raises an error if every sequence's results hold NaN, and a notice if only some do."""
        finite = [np.isfinite(np.moveaxis(part, batch_axis, 0)) for part in results]
        solved = np.all([part.reshape(len(part), -1).all(1) for part in finite], 0)
        if not solved.any():
            raise DivergenceError(f"The ODE solver gave up: {self._causes()}")
        if not solved.all():
            notice(
                f"The ODE solver gave up on {(~solved).sum()} of {len(solved)} forecasts, first on "
                f"number {solved.argmin()}, and left NaN there: {self._causes()}"
            )

    def mean_path(
        self, context: Array, given: Array, times: Array, drive: DriveArrays = ()
    ) -> Arrays:
        path = self._finite(self.graphs.mean_path(*self._inputs(context, given, times, drive)))
        return path | {"mean": self._restored(path["mean"], context)}

    def sample(
        self,
        context: Array,
        given: Array,
        times: Array,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> Arrays:
        draws = self._draws(self._inputs(context, given, times, drive), num_samples, seed)
        if "noise_scale" in draws:
            draws["noise_scale"] *= ~self.network.spec.is_constant
        return draws | {"mean": self._restored(draws["mean"], context)}

    def rates(self, context: Array, given: Array, times: Array, drive: DriveArrays = ()) -> Arrays:
        found = self.graphs.rates(*self._inputs(context, given, times, drive))
        moving = ~self.network.spec.is_constant
        rates = {name: found[name].numpy() * moving for name in ("velocity", "acceleration")}
        return {"mean": self._restored(found["mean"].numpy(), context), **rates}

    def states(
        self,
        context: Array,
        given: Array,
        times: Array,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> Array:
        """Returns what the decoder takes, on the mean path and then on each sampled one."""
        inputs = self._inputs(context, given, times, drive)
        paths = [self.graphs.mean_latents(*inputs)]
        if num_samples:
            paths.append(self.graphs.sampled_latents(*inputs, *_sampling(num_samples, seed)))
        return np.concatenate([path["position"] for path in paths])

    def swap(
        self, context: Array, given: Array, times: Array, donors: Array, drive: DriveArrays = ()
    ) -> Array:
        inputs = self._inputs(context, given, times, drive)
        path = self.graphs.swap(*inputs, self.network.spec.centred(donors))
        return self._restored(self._finite(path)["mean"], context)

    def forecast(
        self,
        context: Array,
        given: Array,
        times: Array,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> Arrays:
        """Returns the arrays of a `Forecast`."""
        draws = self._draws(self._inputs(context, given, times, drive), num_samples, seed)
        lower, upper, samples = (
            self._restored(part, context) for part in (*_interval(draws), draws["mean"])
        )
        spread = {"times": times, "lower": lower, "upper": upper, "samples": samples}
        return self.mean_path(context, given, times, drive) | spread

    def bands(
        self,
        context: Array,
        given: Array,
        times: Array,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> list[Array]:
        """Returns the mean, lower and upper values, a few sequences and times at a time."""
        spec = self.network.spec
        frame_size = max(_DECODER_WIDTH, math.prod(spec.event_shape))
        steps = int(np.abs(times - given[:, -1:]).max() / spec.frame_gap) + 1
        row_size = num_samples * max(frame_size * times.shape[1], _SOLVER_WIDTH * steps)
        num_rows = max(1, _SAMPLED_VALUES_AT_ONCE // max(row_size, context[0].size))
        num_times = max(1, _SAMPLED_VALUES_AT_ONCE // (num_samples * frame_size))
        bands = np.empty((3, *times.shape, *spec.event_shape), np.float32)
        for rows in _spans(len(times), num_rows):
            inputs = [part[rows] for part in (context, given, times, *drive)]
            inputs = self._inputs(inputs[0], inputs[1], inputs[2], tuple(inputs[3:]))
            paths = (
                self._finite(self.graphs.mean_latents(*inputs)),
                self._finite(self.graphs.sampled_latents(*inputs, *_sampling(num_samples, seed))),
            )
            for span in _spans(times.shape[1], num_times):
                mean, draws = (
                    self._decoded(path, given[rows], times[rows], span) for path in paths
                )
                bands[:, rows, span] = mean["mean"][0], *_interval(draws)
        return [self._restored(part, context) for part in bands]

    def frame_errors(self, truth: Array, times: Array, num_samples: int, key: Array) -> Array:
        """Returns the MSE of complete sequences from their first frames, `[sample, batch, time]`.

        It solves for all of them at once, which is far faster, and decodes a few at a time.
        """
        length = self.network.config.context_length
        inputs = self._inputs(truth[:, :length], times[:, :length], times, ())
        path = self.graphs.sampled_latents(*inputs, np.int32(num_samples), key)
        errors = np.empty((num_samples, *times.shape))
        for rows in _spans(len(truth), max(1, _CACHED_VALUES // (num_samples * truth[0].size))):
            latents = (path[name][:, rows] for name in ("position", "content"))
            frames = self.graphs.decode(times[rows, :length], times[rows], *latents)["mean"]
            misses = np.asarray(frames) - self.network.spec.centred(truth[rows])
            misses = misses.reshape(*misses.shape[:3], -1)
            errors[:, rows] = np.einsum("...i,...i", misses, misses) / misses.shape[-1]
        return errors

    def _inputs(
        self, context: Array, given: Array, times: Array, drive: DriveArrays
    ) -> list[Array]:
        pair = [drive[0].astype(np.float32), drive[1]] if drive else []
        return [self.network.spec.centred(context), given, times, *pair]

    def _draws(self, inputs: list[Array], num_samples: int, seed: int) -> Arrays:
        return self._finite(self.graphs.sample(*inputs, *_sampling(num_samples, seed)))

    def _decoded(self, path: Arrays, given: np.ndarray, times: np.ndarray, span: slice) -> Arrays:
        latents = path["position"][:, :, span], path["content"]
        frames = self.graphs.decode(given, times[:, span], *latents)
        return {name: tensor.numpy() for name, tensor in frames.items()}

    def _restored(self, values: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Adds the origin to `[..., batch, time, *event]`. A constant keeps its latest value."""
        spec = self.network.spec
        values = spec.restored(values)
        if not spec.constants:
            return values
        known = np.array([value for _, value in spec.constants])
        given = context[..., spec.is_constant]
        last = (~np.isnan(given) * np.arange(given.shape[1])[:, None]).max(1, keepdims=True)
        seen = np.take_along_axis(given, last, 1)[:, 0]
        # A context in float32 has not changed the constant by rounding it.
        held = np.where(np.isnan(seen) | (seen == known.astype(np.float32)), known, seen)
        values[..., spec.is_constant] = held[:, None]
        return values

    def _finite(self, tensors: graphs.Outputs) -> Arrays:
        outputs = {name: tensor.numpy() for name, tensor in tensors.items()}
        if not self._allows_nan and not np.isfinite(outputs["position"]).all():
            raise DivergenceError(f"The ODE solver gave up: {self._causes()}")
        return outputs

    def _causes(self) -> str:
        return (
            "the latent path blows up, or the times lie too far from the context. The model's "
            f"frames are {self.network.spec.frame_gap:g} apart; check that the times have the "
            "same unit and origin as the context's."
        )


def graphs_of(network: Any) -> graphs.Graphs:
    if network.config.dynamics_kind.driven:
        return machine_graphs.build(network)
    return (filtered_graphs if network.config.encoder == "filter" else graphs).build(network)


def _interval(draws: Arrays) -> list[np.ndarray]:
    if "noise_scale" not in draws:
        return list(np.quantile(draws["mean"], intervals.LEVELS, axis=0).astype(np.float32))
    mixture = draws["mean"], draws["noise_scale"]
    return [intervals.quantile(level, *mixture) for level in intervals.LEVELS]


def _sampling(num_samples: int, seed: int) -> tuple[np.int32, np.ndarray]:
    return np.int32(num_samples), np.array([seed, 0], np.int32)


def _spans(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
