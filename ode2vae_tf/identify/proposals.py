"""Where each candidate law starts, and its priors. Signals have a spread of about 1."""

import numpy as np

from ode2vae_tf.data import spectrum
from ode2vae_tf.fields import modal
from ode2vae_tf.identify.law import OFF, Law
from ode2vae_tf.identify.series import Series

_LOG_SPREAD = 3.0
_LEVEL_SPREAD = 0.5
_LINEAR_SPREAD, _HARMONIC_SPREAD, _TERM_SPREAD = 3.0, 0.3, 0.3
# RK4 is accurate up to so many radians a step.
_LONGEST_STEP = 0.7


def still(series: Series, time_per_frame: float) -> Law:
    """Returns levels that wander, and noise. Its one mode is unseen."""
    law = _modal(1, series, time_per_frame)
    count = len(series.turns)
    change = np.nan_to_num(np.ma.masked_invalid(np.diff(series.values, axis=0)).std(0).filled(1.0))
    law.put("log_noise", ..., np.log(change.clip(1e-3, 1) / 2), _LOG_SPREAD)
    law.put("log_walk", np.s_[-count:], np.log(change.clip(1e-3, 1) / 2), _LOG_SPREAD)
    return law


def num_modes(law: Law) -> int:
    return law.size if law.value["observation"].any() else 0


def with_oscillation(law: Law, series: Series, frequency: float) -> Law:
    """Adds a mode near `frequency`, in radians a frame, as strong as the signals are there."""
    wave = np.concatenate([spectrum.in_band(part, frequency) for part in on_grid(series)])
    shape = np.linalg.svd(wave, full_matrices=False)[2][0]
    main = np.abs(shape).argmax()
    shape *= np.abs(wave @ shape.conj()).max() * np.abs(shape[main]) / shape[main]
    grown, mode = _grown(law, series, frequency, shape.real, main)
    grown.put("observation", mode, shape.imag, _LINEAR_SPREAD)
    grown.put("observation", (mode, main), 0.0)
    grown.put("damping", mode, 0.01, 0.3)
    return grown


def with_drift(law: Law, series: Series) -> Law:
    """Adds a mode so slow that it is a trend."""
    longest = max(on_grid(series), key=len)
    rise = np.polyfit(np.linspace(0, 1, len(longest)), longest, 1)[0]
    main = np.abs(rise).argmax()
    rise[main] = np.copysign(max(abs(rise[main]), 0.1), rise[main])
    grown, mode = _grown(law, series, 1 / len(longest), 2 * rise, main)
    grown.put("log_frequency", mode, np.log(0.3 / len(longest) / law.time_per_frame))
    grown.put("log_start", mode, grown.value["log_frequency"][mode] + np.log(2))
    return grown


def with_nonlinearity(law: Law) -> Law:
    """Frees the newest oscillation's correction, and its harmonics in the signals."""
    law, mode = law.copy(), oscillations(law)[-1]
    law.free("correction", np.s_[:, mode], 0.0, _TERM_SPREAD)
    law.free("observation", np.s_[2 * law.size + mode :: law.size], 0.0, _HARMONIC_SPREAD)
    law.free("log_swing", ..., 0.0, _LOG_SPREAD)
    return law


def with_wandering(law: Law) -> Law:
    """Lets each frequency and damping wander, so that a forecast uses their latest values."""
    law, modes = law.copy(), oscillations(law)
    law.free("log_walk", [*2 * law.size + modes, *3 * law.size + modes], np.log(3e-4), _LOG_SPREAD)
    return law


def may_drift(law: Law) -> bool:
    """Returns whether a level wanders, and no trend explains that yet."""
    wanders = law.spread["log_walk"][4 * law.size :].any()
    return bool(wanders) and num_modes(law) == len(oscillations(law))


def describe(law: Law) -> str:
    if law.dynamics == "linkage":
        return f"a chain of {law.size} link{'s' * (law.size > 1)}"
    count, free = len(oscillations(law)), law.spread
    nonlinear = free["correction"].any() or free["observation"][2 * law.size :].any()
    parts = [
        f"{count} {'non' * bool(nonlinear)}linear oscillator{'s' * (count > 1)}" * (count > 0),
        "wandering rates" * bool(free["log_walk"][2 * law.size : 4 * law.size].any()),
        "a trend" * (num_modes(law) > count),
        "wandering levels" * bool(free["log_walk"][4 * law.size :].any()),
    ]
    return ", ".join(filter(None, parts)) or "constant levels"


def oscillations(law: Law) -> np.ndarray:
    return np.flatnonzero(law.spread.get("log_frequency", ()))


def linkage(series: Series, time_per_frame: float, relative: bool) -> Law:
    """Returns a chain with a link for each angle, which may be measured from the link before."""
    angles, count = np.flatnonzero(series.turns), len(series.turns)
    size, others = len(angles), np.flatnonzero(np.array(series.turns) == 0)
    law = Law("linkage", size, time_per_frame)
    for name, spread in (
        ("log_inertia", 2.0),
        ("phase", 1.0),
        ("gravity", 3.0),
        ("side_gravity", 1.0),
    ):
        law.add(name, size)
        law.put(name, np.s_[name in ("log_inertia", "phase") :], None, spread)
    for name, start, spread in (("coupling", 0.0, 2.0), ("friction", 0.03, 0.3)):
        law.add(name, (size, size), start * np.eye(size))
        law.put(name, np.tril_indices(size, -(name == "coupling")), None, spread)
    _add_sensor(law, 4 * size, 2 * size + count, count)
    law.value["observation"][size : 2 * size, angles] = np.eye(size) - relative * np.eye(size, k=1)
    law.put("observation", np.s_[:size, others], None, _LINEAR_SPREAD)
    law.put("observation", np.s_[2 * size :, others], None, _LINEAR_SPREAD)
    law.put("log_start", np.s_[:], np.log([*[2] * 2 * size, *np.where(series.turns, 1e-9, 1)]))
    law.put("log_walk", np.s_[: 2 * size], np.log([0.5, 0.01]).repeat(size), _LOG_SPREAD)
    law.put("log_noise", ..., np.log(np.where(series.turns, 0.02, 0.5)), _LOG_SPREAD)
    return law


def on_grid(series: Series, values: np.ndarray | None = None) -> list[np.ndarray]:
    values = series.values if values is None else values
    return list(map(spectrum.on_grid, series.pieces(values), series.pieces(series.times)))


def _modal(size: int, series: Series, time_per_frame: float) -> Law:
    law, count = Law("modal", size, time_per_frame), len(series.turns)
    law.add("log_frequency", size, np.log(0.1 / time_per_frame))
    law.add("damping", size)
    law.add("correction", (len(modal.TERMS), size))
    _add_sensor(law, (2 + modal.NUM_HARMONICS) * size, 4 * size + count, count)
    law.put("log_start", np.s_[-count:], np.log(_LEVEL_SPREAD))
    law.put("log_start", np.s_[: 2 * size], np.log(1e-3))
    return law


def _add_sensor(law: Law, num_features: int, num_units: int, num_signals: int) -> None:
    law.add("observation", (num_features, num_signals))
    law.add("log_noise", num_signals)
    law.add("log_start", num_units, OFF)
    law.add("log_walk", num_units, OFF)
    law.add("log_swing", 2, OFF)


def _grown(
    law: Law, series: Series, frequency: float, seen_as: np.ndarray, main: int
) -> tuple[Law, int]:
    """Adds a mode whose position shows in the signals. Its share in one of them sets its scale."""
    mode, count = num_modes(law), len(series.turns)
    grown = _modal(mode + 1, series, law.time_per_frame)
    for part in ("value", "centre", "spread"):
        old, new = getattr(law, part), getattr(grown, part)
        for name in ("log_noise", "log_swing"):
            new[name][:] = old[name]
        new["log_walk"][-count:] = old["log_walk"][-count:]
        for name in ("log_frequency", "damping", "correction"):
            new[name][..., :mode] = old[name][..., :mode]
        for name, end in (("observation", None), ("log_start", -count), ("log_walk", -count)):
            before = old[name][:end].reshape(-1, law.size, *old[name].shape[1:])
            new[name][:end].reshape(-1, mode + 1, *old[name].shape[1:])[:, :mode] = before[:, :mode]
    size, log_frequency = grown.size, np.log(frequency / law.time_per_frame)
    grown.num_steps = max(law.num_steps, int(np.ceil(frequency / _LONGEST_STEP)))
    grown.put("log_frequency", mode, log_frequency, 1.0)
    grown.put("observation", size + mode, seen_as, _LINEAR_SPREAD)
    grown.put("observation", (size + mode, main))
    grown.put("log_start", [mode, size + mode], [log_frequency, 0.0])
    walks = np.log(0.03) + log_frequency / 2 + np.array([log_frequency, -1])
    grown.put("log_walk", [mode, size + mode], walks, _LOG_SPREAD)
    if not mode:  # The levels' walk stood in for the motion.
        grown.put("log_walk", np.s_[-count:], np.log(3e-3), _LOG_SPREAD)
        grown.put("log_noise", ..., grown.centre["log_noise"], _LOG_SPREAD)
    return grown, mode
