"""Whether a law's motion is regular, chaotic or driven by noise, from long runs of it."""

from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data import angles
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.equations.expressions import ZERO, derivative
from ode2vae_tf.equations.law import TIME, Law
from ode2vae_tf.fitting.flow import Flow, Span
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.inference.predictor import Belief

_NUM_PATHS, _MAX_FRAMES = 6, 4000
_NUM_STARTS, _NUM_FRAMES, _NUDGE = 64, 2000, 1e-6
# In the later half of a run. Neighbours that only shear apart gain 0.7.
_CHAOTIC_NATS = 3.0
# Noise drives a motion that has this share of the data's variance, and would be far less without.
_LIVELY, _SUSTAINED = 0.1, 3.0


class Simulation(NamedTuple):
    """Frames past the end of the data: `[path, time, value]`, with sensor noise if `sampled`."""

    times: np.ndarray
    sampled: np.ndarray
    is_driven_by_noise: bool


def simulate(model: Forecaster, timeline: Timeline, belief: Belief) -> Simulation:
    spec, stride = model.network.spec, model.network.posterior.stride
    count = max(8, min(timeline.size // stride, _MAX_FRAMES))
    times = timeline.times[-1] + spec.frame_gap * stride * np.arange(1, count + 1)
    predictor, seed = model.predictor.allowing_nan(), model.config.seed
    noisy, quiet = (
        predictor.draws(belief, times[None], _NUM_PATHS, seed, (0.0, 0.0, shocks))
        for shocks in (model.network.calibration.spreads[2], 0.0)
    )
    scored = spec.is_scored

    def variance(frames: np.ndarray) -> float:
        """Over time, in units of the data's."""
        spread = np.ma.masked_invalid(timeline.frames[:, scored].astype(float)).var(0)
        own = frames[:, 0, count // 2 :][..., scored].astype(float).var(1).mean(0)
        return float(np.ma.filled((own / spread).mean(), 0))

    moved, left = variance(noisy["mean"]), variance(quiet["mean"])
    errors = np.random.default_rng(seed).normal(size=noisy["mean"].shape)
    sampled = (noisy["mean"] + noisy.get("noise_scale", 0) * errors)[:, 0]
    if spec.angles:
        centre = np.nanmedian(timeline.frames, 0)
        sampled = centre + angles.wrapped(sampled - centre, spec.turns)
    return Simulation(times, sampled[..., scored], moved > max(_LIVELY, _SUSTAINED * left))


def judge(model: Forecaster, belief: Belief, simulation: Simulation | None) -> dict[str, Any]:
    """Returns `kind`, and for chaos the largest Lyapunov exponent in the data's unit of time."""
    finding, gap = model.network.finding, model.network.flow.field.gap
    times, means = (np.asarray(belief.tensors[name][0]) for name in ("times", "means"))
    rows = np.linspace(len(times) // 4, len(times) - 1, _NUM_STARTS).astype(int)
    exponents = np.concatenate(
        [
            lyapunov_exponents(law, finding.num_steps, gap, times[rows], means[rows, at].T)
            for at, law in enumerate(finding.members)
            if _may_be_chaotic(law)
        ]
        or [np.zeros(1)]
    )
    is_chaotic = exponents * gap * _NUM_FRAMES / 2 > _CHAOTIC_NATS
    if is_chaotic.mean() > 0.5:
        return {"kind": "chaotic", "lyapunov_exponent": float(exponents[is_chaotic].mean())}
    is_noisy = simulation is not None and simulation.is_driven_by_noise
    return {"kind": "driven by noise" if is_noisy else "regular", "lyapunov_exponent": None}


@np.errstate(all="ignore")
def lyapunov_exponents(
    law: Law, num_steps: int, gap: float, times: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Follows a neighbour of each start, `[state, run]`, and draws it back after each frame.

    The first half of a run only turns the neighbour to where it parts fastest (Benettin 1980).
    Runs that fade away score zero: what a law does far below the recorded motion was not measured.
    """
    flow, values, count = Flow(law, num_steps), law.values, len(times)
    scale = np.array([[state.scale * (not state.is_slow)] for state in law.states.values()])
    apart = np.random.default_rng(0).normal(size=starts.shape) / len(starts) ** 0.5
    none, growth = np.zeros((0, 2 * count)), np.zeros(count)
    recorded = starts.var(1)
    for frame in range(_NUM_FRAMES):
        span = Span(np.tile(times + frame * gap, 2), np.full(2 * count, gap), none, none)
        both = np.hstack([starts, starts + _NUDGE * scale * apart])
        starts, neighbours = np.hsplit(flow.advance(values, both, span), 2)
        apart = (neighbours - starts) / (_NUDGE * np.where(scale, scale, 1))
        size = np.linalg.norm(apart, axis=0)
        apart /= size
        growth += np.log(size) if 2 * frame >= _NUM_FRAMES else 0
    kept = np.ma.masked_invalid(starts).var(1) / recorded
    if np.ma.filled(kept[scale[:, 0] > 0].mean(), 0) < _LIVELY:
        return np.zeros(count)
    return np.asarray(np.nan_to_num(growth, posinf=0, neginf=0) / (gap * _NUM_FRAMES / 2))


def _may_be_chaotic(law: Law) -> bool:
    """Chaos needs a nonlinear law of three dimensions, of which the time may be one."""
    moving = {name: one.rate for name, one in law.states.items() if one.rate is not ZERO}
    is_forced = any(TIME in rate.symbols for rate in moving.values())
    slopes = (derivative(rate, name) for rate in moving.values() for name in moving)
    is_nonlinear = law.field or law.walls or any(one.symbols & moving.keys() for one in slopes)
    return len(moving) + is_forced >= 3 and bool(is_nonlinear)
