"""Runs the graphs on arrays in the data's own units and precision. It checks no input."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.inference.graphs import Graphs
from ode2vae_tf.models import intervals
from ode2vae_tf.models.base import Model, Tensors
from vae_zoo.core.errors import DivergenceError, notice
from vae_zoo.core.io.arrays import Arrays

_SAMPLED_VALUES_AT_ONCE = 2**24
# A frame of few values still takes the decoder's width in memory, and a step the solver's.
_DECODER_WIDTH = 256
_SOLVER_WIDTH = 32


Array = np.ndarray
# Nothing, or the controls and their times.
DriveArrays = tuple[Any, ...]


class Belief(NamedTuple):
    """A posterior's tensors, with the contexts and the drive that its paths need."""

    tensors: Tensors
    context: Array
    drive: DriveArrays = ()


class Predictor:
    """`context`, `given` (its times) and `times` have a leading batch axis."""

    def __init__(self, network: Model) -> None:
        self.network = network
        self.graphs = Graphs(network)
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

    def infer(self, context: Array, given: Array, drive: DriveArrays = ()) -> Belief:
        pair = (drive[0].astype(np.float32), drive[1]) if drive else ()
        centred = self.network.spec.centred(context)
        return Belief(self.graphs.infer(centred, given, pair), context, pair)

    def mean_path(self, belief: Belief, times: Array) -> Arrays:
        return self._arrays(self.graphs.predict(belief.tensors, times, belief.drive), belief)

    def sample(self, belief: Belief, times: Array, num_samples: int, seed: int) -> Arrays:
        sampling = _sampling(num_samples, seed)
        draws = self.graphs.predict(belief.tensors, times, belief.drive, sampling)
        return self._arrays(draws, belief)

    def draws(self, belief: Belief, times: Array, *sampling: Any) -> Arrays:
        """As `sample`, but gives only "mean" and any "noise_scale". It also takes spreads."""
        return self._decoded(belief, self.latents(belief, times, *sampling), times)

    def latents(
        self, belief: Belief, times: Array, *sampling: Any, described: bool = False
    ) -> Arrays:
        """Returns paths before they are decoded: the mean one, or those of a count and a seed."""
        drawn = (*_sampling(*sampling[:2]), *sampling[2:]) if sampling else ()
        path = self.graphs.follow(
            belief.tensors, times, belief.drive, drawn, described or not drawn
        )
        return self._finite(path)

    def rates(self, belief: Belief, times: Array) -> Arrays:
        found = self.graphs.rates(belief.tensors, times, belief.drive)
        moving = ~self.network.spec.is_constant
        rates = {name: found[name].numpy() * moving for name in ("velocity", "acceleration")}
        return {"mean": self._restored(found["mean"].numpy(), belief.context), **rates}

    def swap(self, belief: Belief, donors: Belief, times: Array) -> Array:
        """Returns the mean path's frames, with the content code of `donors`."""
        code = {name: part for name, part in donors.tensors.items() if name.startswith("content/")}
        return self.mean_path(belief._replace(tensors=belief.tensors | code), times)["mean"]

    def forecast(self, belief: Belief, times: Array, num_samples: int, seed: int) -> dict[str, Any]:
        """Returns the arrays of a `Forecast`."""
        draws = self.draws(belief, times, num_samples, seed)
        lower, upper = interval(draws)
        spread = {"times": times, "lower": lower, "upper": upper, "samples": draws["mean"]}
        return self.mean_path(belief, times) | spread

    def bands(
        self,
        context: Array,
        given: Array,
        times: Array,
        num_samples: int,
        seed: int,
        drive: DriveArrays = (),
    ) -> tuple[list[Array], Array]:
        """Returns the mean, lower and upper values, and each context's misfit.

        It takes a few sequences and times at a time.
        """
        spec = self.network.spec
        frame_size = max(_DECODER_WIDTH, math.prod(spec.event_shape))
        steps = int(np.abs(times - given[:, -1:]).max() / spec.frame_gap) + 1
        row_size = num_samples * max(frame_size * times.shape[1], _SOLVER_WIDTH * steps)
        num_rows = max(1, _SAMPLED_VALUES_AT_ONCE // max(row_size, context[0].size))
        num_times = max(1, _SAMPLED_VALUES_AT_ONCE // (num_samples * frame_size))
        dtype = np.float64 if spec.origin else np.float32
        bands, misfit = np.empty((3, *times.shape, *spec.event_shape), dtype), np.ones(len(times))
        for rows in _spans(len(times), num_rows):
            belief = self.infer(context[rows], given[rows], tuple(part[rows] for part in drive))
            misfit[rows] = belief.tensors.get("misfit", 1)
            paths = [self.latents(belief, times[rows], *how) for how in ((), (num_samples, seed))]
            for span in _spans(times.shape[1], num_times):
                mean, draws = (self._decoded(belief, path, times[rows], span) for path in paths)
                bands[:, rows, span] = mean["mean"][0], *interval(draws)
        return list(bands), misfit

    def frames(self, context: Array, given: Array, times: Array, *latents: Array) -> Array:
        """Decodes a path's "latents" and "content", in the usual light."""
        found = self.graphs.decode({"given": given}, times, *latents)
        return self._restored(found["mean"].numpy(), context)

    def _decoded(
        self, belief: Belief, path: Arrays, times: Array, span: slice = slice(None)
    ) -> Arrays:
        latents = path["latents"][:, :, span], path["content"]
        frames = self.graphs.decode(belief.tensors, times[:, span], *latents)
        return self._arrays(frames, belief)

    def _arrays(self, tensors: Tensors, belief: Belief) -> Arrays:
        found = self._finite(tensors)
        if "noise_scale" in found:
            found["noise_scale"] *= ~self.network.spec.is_constant
        return found | {"mean": self._restored(found["mean"], belief.context)}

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

    def _finite(self, tensors: Tensors) -> Arrays:
        outputs = {name: tensor.numpy() for name, tensor in tensors.items()}
        paths = [outputs[name] for name in ("position", "latents") if name in outputs]
        if not self._allows_nan and not all(np.isfinite(part).all() for part in paths):
            raise DivergenceError(f"The ODE solver gave up: {self._causes()}")
        return outputs

    def _causes(self) -> str:
        return (
            "the latent path blows up, or the times lie too far from the context. The model's "
            f"frames are {self.network.spec.frame_gap:g} apart; check that the times have the "
            "same unit and origin as the context's."
        )


def interval(draws: Arrays) -> list[np.ndarray]:
    """Returns the lower and the upper end of the samples' 90% interval."""
    means = draws["mean"]
    if "noise_scale" not in draws:
        return list(np.quantile(means, intervals.LEVELS, axis=0).astype(means.dtype))
    # A constant has no noise, and both its ends are its value.
    scales = np.maximum(draws["noise_scale"], 1e-37)
    ends = (intervals.quantile(level, means, scales) for level in intervals.LEVELS)
    return [np.where(draws["noise_scale"][0] == 0, means[0], end) for end in ends]


def _sampling(num_samples: int, seed: int | Array) -> tuple[np.int32, Array]:
    """Takes a number, or a whole stateless seed."""
    return np.int32(num_samples), np.array(seed if np.ndim(seed) else [seed, 0], np.int32)


def _spans(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
