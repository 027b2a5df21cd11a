"""Says how far ahead a model can be trusted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.scoring.rivals import TRIVIAL

# Shares of a baseline's error. A few overlapping forecasts cannot tell smaller differences.
_BETTER, _WORSE, _FAR_WORSE, _LEARNED = 0.95, 1.1, 1.4, 0.75
# In standard deviations: a forecast is valid until its RMS error passes this.
VALID_ERROR = 0.4
_ENOUGH_VALUES = 300
_NARROW, _WIDE = 0.8, 0.97
_ADVICE = "a longer recording, or --equations with the form that you expect"
_COLUMNS_ADVICE = (
    "a longer recording, --columns with only the values that matter, or --angle_columns"
)
_IMAGE_ADVICE = "--crop around what moves, a steadier camera, or a longer clip"


def label(name: str, is_image: bool) -> str:
    renamed = {
        "training_mean": "mean image" if is_image else "mean",
        "last_context_frame": "last frame" if is_image else "last value",
    }
    return renamed.get(name, name.replace("_", " "))


def judge(
    leads: np.ndarray,
    errors: Mapping[str, np.ndarray],
    counts: np.ndarray,
    spec: DataSpec,
    valid_times: Mapping[str, float] | None = None,
    coverage_by_part: Sequence[float | None] = (),
) -> dict[str, Any]:
    """Compares the mean error of all forecasts up to each lead with the best baseline's.

    Args:
        leads: The ends of spans of lead time.
        errors, counts: The mean squared error in each span, of "model" and of each baseline, and
            its number of values.
        valid_times: For each, the mean lead up to which its error stays under `VALID_ERROR`.
        coverage_by_part: Of the 90% intervals, at short, middling and long leads.
    """
    so_far = {name: np.cumsum(error * counts) + 1e-30 for name, error in errors.items()}
    own, names = so_far.pop("model"), list(so_far)
    rivals = np.stack(list(so_far.values()))
    ratio = own / rivals.min(0)
    # The first spans hold few values, and chance decides them.
    enough = np.cumsum(counts) >= min(0.1 * counts.sum(), _ENOUGH_VALUES)
    # What noise drives beats the mean only at short leads, and the last value only at long ones.
    learned = all((own < _LEARNED * so_far[name])[enough].any() for name in TRIVIAL)
    wins = np.flatnonzero(enough & (ratio < _BETTER) & learned)
    ties = np.flatnonzero(enough & (ratio < _WORSE) & (ratio[-1] < _FAR_WORSE))
    at = wins[-1] if len(wins) else ties[-1] if len(ties) else -1
    best = f"the {label(names[rivals[:, at].argmin()], spec.is_image)}"
    advice = _COLUMNS_ADVICE if spec.is_scored.sum() > 1 else _ADVICE
    advice, reach = _IMAGE_ADVICE if spec.is_image else advice, duration(leads[at], spec)
    if not learned:
        trivial = " or ".join(f"the {label(name, spec.is_image)}" for name in TRIVIAL)
        sentence = f"Nothing was learned: the forecast does not beat {trivial}, so try {advice}."
    elif len(wins):
        further = "as far as the test reaches" if at == len(leads) - 1 else "and no further"
        sentence = (
            f"The forecast beats the best baseline, {best}, up to {reach} ahead, {further}, with "
            f"{ratio[at]:.2g} times its squared error."
        )
    elif ratio[at] < _WORSE:
        sentence = (
            f"The forecast does not beat the best baseline, {best}, but matches it up to {reach} "
            "ahead, so it may be as good as the noise allows."
        )
    else:
        sentence = (
            f"The forecast does not beat the best baseline, {best}: it has {ratio[at]:.2g} times "
            f"its squared error up to {reach} ahead, so try {advice}."
        )
    remarks = [sentence]
    if learned and valid_times:
        remarks += _of_valid_time(valid_times, leads[-1], spec)
    if learned and (known := [one for one in coverage_by_part if one is not None]):
        remarks.append(_of_coverage(known))
    return {
        "verdict": " ".join(remarks),
        "learned": learned,
        "beats_until": float(leads[at]) if len(wins) else None,
        "validated_until": float(leads[-1]),
    }


def _of_valid_time(times: Mapping[str, float], reach: float, spec: DataSpec) -> list[str]:
    """Says nothing if the test is too short to tell, or the noise alone is beyond the limit."""
    if spec.is_image or not 2 * spec.frame_gap < times["model"] < reach / 2:
        return []
    rival = max((name for name in times if name != "model"), key=times.__getitem__)
    return [
        f"It stays within {VALID_ERROR} standard deviations for {duration(times['model'], spec)} "
        f"on average, and the {label(rival, spec.is_image)} "
        f"for {times[rival] / spec.frame_gap:,.0f} rows."
    ]


def _of_coverage(shares: Sequence[float]) -> str:
    low, listed = min(shares), ", ".join(f"{one:.0%}" for one in shares)
    found = f"From short forecasts to long, its 90% intervals cover {listed}"
    if low < _NARROW:
        return f"{found}, so they are too narrow."
    return f"{found}, so they are wider than they need be." if low > _WIDE else f"{found}."


def holds_its_own(backtest: Mapping[str, Any], name: str) -> bool:
    """Whether that forecast beats the trivial ones, and is about as good as any baseline."""
    spans = np.diff(backtest["leads"], prepend=0)
    so_far = {key: np.cumsum(spans * errors) + 1e-30 for key, errors in backtest["errors"].items()}
    if name not in so_far:
        return False
    best = np.min([errors for key, errors in so_far.items() if key != "model"], 0)
    trivial = np.minimum(*(so_far[key] for key in TRIVIAL))
    holds = (so_far[name] < _WORSE * best) & (so_far[name] < _LEARNED * trivial)
    return bool(holds[np.array(backtest["leads"]) > backtest["leads"][-1] / 10].any())


def of_free_run(rmse: float, baselines: Mapping[str, Mapping[str, float]], num_rows: int) -> str:
    name = min(baselines, key=lambda name: baselines[name]["rmse"])
    ratio = rmse / (baselines[name]["rmse"] + 1e-300)
    rival = "a linear ARX model" if name == "arx" else "the mean"
    start = f"In a free run of {num_rows:,} rows, the simulation"
    if ratio < _BETTER:
        return f"{start} beats {rival}, with {ratio:.2g} times its RMSE."
    if ratio**2 < _WORSE and name == "arx":
        return f"{start} does not beat {rival}, but matches it: the machine may be linear."
    return (
        f"{start} does not beat {rival}: it has {ratio:.2g} times its RMSE, so try a longer "
        "record, or check that --control_columns names all that pushes the machine."
    )


def caution(
    backtest: Mapping[str, Any] | None, validated_frames: float, lead: float, spec: DataSpec
) -> str:
    """Returns what a forecast `lead` ahead must say of itself, if anything."""
    if backtest and not backtest["learned"]:
        return "In its backtest this run learned nothing, so do not rely on this forecast."
    limit = validated_frames * spec.frame_gap
    if lead <= limit + spec.frame_gap / 2:
        return ""
    return (
        f"This forecast reaches {duration(lead, spec)} ahead, beyond the validated horizon of "
        f"{duration(limit, spec)}. Past that, it and its interval are an extrapolation."
    )


def duration(time: float, spec: DataSpec) -> str:
    unit = " s" if spec.labels.dates else " units of time"
    if spec.labels.dates and time > 2 * 86400:
        unit = " days"
    rows = f"{time / spec.frame_gap:,.0f} {'frames' if spec.is_image else 'rows'}"
    return f"{time / (86400 if unit == ' days' else 1):.4g}{unit} ({rows})"
