"""Scores a driven model: its first rows set the state, and the controls alone give the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.inference import plans
from ode2vae_tf.inference.results import Prediction
from vae_zoo.core.errors import DivergenceError, InputError

NUM_GIVEN = 50
_NUM_SAMPLES = 48
# Shares of ARX's RMSE, within which the two are level.
_BETTER, _WORSE = 0.95, 1.05


class FreeRun(NamedTuple):
    """The rows of `timeline` from `test_from` on, as they were predicted."""

    timeline: Timeline
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    linear: np.ndarray | None


def after_given(timelines: Sequence[Timeline], num_given: int | None, least: int) -> list[Timeline]:
    """Tests each from row `num_given` on: by default 50, or a quarter of a short one."""
    if num_given is not None and not least <= num_given < max(one.size for one in timelines):
        raise InputError(f"'num_given' must be at least {least}, and leave some rows to predict.")
    starts = [num_given or max(least, min(NUM_GIVEN, one.size // 4)) for one in timelines]
    return [one._replace(test_from=start) for one, start in zip(timelines, starts, strict=True)]


def simulate(model: Any, timelines: Sequence[Timeline], seed: int) -> list[FreeRun]:
    """Runs a `Forecaster` over each timeline's test rows. It may use the rows before them."""
    least, baseline, runs = model.config.context_length, model.network.baseline, []
    tested = [
        one if one.test_from >= least else after_given([one], None, least)[0] for one in timelines
    ]
    tested = [one for one in tested if one.test_from < one.size]
    tested = [
        one for one in tested if not np.isnan(one.frames[one.test_from - 1 :: -1][:1000]).all()
    ]
    if not tested:
        raise InputError("No sequence has values to start a free run from, and rows after them.")
    values, times, controls = zip(*((a.frames, a.times, a.controls) for a in tested), strict=True)
    data = Sequences.of_unequal_length(values, times, controls).labelled(model.network.spec.labels)
    plan = plans.blanked(data, np.array([one.test_from for one in tested]))
    prediction: Prediction = model.simulate(plan, _NUM_SAMPLES, seed)
    for row, one in enumerate(tested):
        rows = row, slice(one.test_from - plan.lengths[row], one.size - plan.lengths[row])
        mean, lower, upper = (part[rows] for part in prediction[1:])
        linear = baseline and baseline.free_run(one, one.test_from).reshape(mean.shape)
        runs.append(FreeRun(one, mean, lower, upper, linear))
    return runs


def score(model: Any, runs: Sequence[FreeRun]) -> dict[str, Any]:
    """Returns a section of metrics.json."""
    spec = model.network.spec
    truth = np.concatenate([run.timeline.frames[run.timeline.test_from :] for run in runs])
    scored = ~np.isnan(truth) & spec.is_scored

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(run, name) for run in runs])

    def errors(forecast: np.ndarray) -> dict[str, float]:
        mse = float(np.square(forecast.astype(float) - truth)[scored].mean())
        return {"rmse": mse**0.5, "mse": mse, "mse_forecast": mse}

    own = errors(joined("mean"))
    if not np.isfinite(own["mse"]):
        raise DivergenceError("The free run gave non-finite values. The checkpoints are intact.")
    baselines = {"arx": errors(joined("linear"))} if runs[0].linear is not None else {}
    baselines["training_mean"] = errors(spec.restored(model.network.scaler.mean.numpy()))
    squares = np.ma.masked_array(np.square(joined("mean") - truth), ~scored).mean(0).ravel()
    return own | {
        "mse_mean_path": own["mse"],
        "mse_mean_path_forecast": own["mse"],
        "rmse_by_value": np.sqrt(squares).tolist(),
        "coverage": float(((joined("lower") <= truth) & (truth <= joined("upper")))[scored].mean()),
        "num_rows": len(truth),
        "baselines": baselines,
        "verdict": _verdict(own["rmse"], baselines, len(truth)),
    }


def _verdict(rmse: float, baselines: dict[str, dict[str, float]], num_rows: int) -> str:
    name = min(baselines, key=lambda name: baselines[name]["rmse"])
    ratio = rmse / (baselines[name]["rmse"] + 1e-300)
    rival = "a linear ARX model" if name == "arx" else "the mean"
    start = f"In a free run of {num_rows:,} rows, the simulation"
    if ratio < _BETTER:
        return f"{start} beats {rival}, with {ratio:.2g} times its RMSE."
    if ratio < _WORSE and name == "arx":
        return f"{start} does not beat {rival}, but matches it: the machine may be linear."
    return (
        f"{start} does not beat {rival}: it has {ratio:.2g} times its RMSE, so try a longer "
        "record, or check that --control_columns names all that pushes the machine."
    )
