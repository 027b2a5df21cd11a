"""Finds the linear mode that best explains what a machine still gets wrong."""

from typing import NamedTuple

import numpy as np

from ode2vae_tf.identify.machines.windows import Windows

_DAMPING_RATIOS = (0.05, 0.25, 0.7, 1.5, 5.0)
_NUM_FREQUENCIES = 20
_ORDERS = (2, 4, 6, 12, 24)
_MAX_FRAMES = 4096
# In radians a step of RK4, which is unstable past 2.8.
_FASTEST = 1.2


class Mode(NamedTuple):
    """s'' = -stiffness s - friction s' + drive . u, seen as [s' / speed, s] @ seen_as.

    s has a spread of 1, and s' one of `speed`.
    """

    stiffness: float
    friction: float
    drive: np.ndarray
    seen_as: np.ndarray
    speed: float


@np.errstate(all="ignore")
def find(errors: np.ndarray, windows: Windows, num_steps: int) -> Mode:
    """Tries a grid of modes, and the poles of autoregressions, by least squares."""
    kept = np.argsort(-windows.fitted.sum((0, 2)))[: max(1, _MAX_FRAMES // len(errors))]
    fitted = np.asarray(windows.fitted[:, kept].all(-1))
    errors = np.where(fitted[..., None], np.nan_to_num(errors[:, kept]), 0)
    controls, gaps = windows.controls[:, kept], windows.gaps[:, kept]
    gap = float(np.median(gaps[gaps > 0]))
    poles = np.concatenate([_grid(len(errors)), _of_autoregressions(errors, controls)])
    poles = poles * np.minimum(1, _FASTEST * num_steps / np.abs(poles)) / gap
    poles[:, 1] *= 1 + 1e-3 * (np.abs(poles[:, 0] / poles[:, 1] - 1) < 1e-3)
    tried = zip(poles, _responses(poles, controls, gaps) * fitted[..., None, None], strict=True)
    direct = np.concatenate([controls, 1 + 0 * controls[..., :1]], -1) * fitted[..., None]
    return min((_regressed(*pair, direct, errors) for pair in tried), key=lambda found: found[0])[1]


def _grid(length: int) -> np.ndarray:
    """Returns pairs of poles, in radians a frame."""
    ratios = np.array(_DAMPING_RATIOS, complex)[:, None]
    unit = -ratios + np.sqrt(ratios**2 - 1) * [1, -1]
    return (np.geomspace(1 / length, 2, _NUM_FREQUENCIES)[:, None, None] * unit).reshape(-1, 2)


def _of_autoregressions(errors: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """A grid would miss a sharp resonance."""
    found = [np.zeros(0, complex)]
    for order in (order for order in _ORDERS if 8 * order < len(errors)):
        for signal in np.moveaxis(errors, -1, 0):
            both = np.concatenate([signal[..., None], controls], -1)
            lagged = np.lib.stride_tricks.sliding_window_view(both, order + 1, 0)
            lagged = lagged[(lagged[:, :, 0] != 0).all(-1)].reshape(
                -1, both.shape[-1] * (order + 1)
            )
            weights = np.linalg.lstsq(np.delete(lagged, order, 1), lagged[:, order], None)[0]
            roots = np.roots([1, *-weights[:order][::-1]])
            found.append(np.log(roots[(roots.imag > 0) & (np.abs(roots) > 0.7)] + 0j))
    poles = np.concatenate(found)
    poles = -np.abs(poles.real) - 1e-3 * poles.imag + 1j * poles.imag
    return np.stack([poles, poles.conj()], -1)


def _responses(poles: np.ndarray, controls: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Returns [s', s] by control, constant and kick: `[mode, frame, window, input, 2]`."""
    middle = (controls + np.roll(controls, -1, 0)) / 2
    pushes = (
        np.concatenate([middle, 1 + 0 * middle[..., :1], 0 * middle[..., :1]], -1) * gaps[..., None]
    )
    parts = np.zeros((*pushes.shape, *poles.shape), np.complex64)
    parts[0, :, -1] = 1
    for index in range(len(gaps) - 1):
        decay = np.exp(gaps[index, :, None, None, None] * poles / 2)
        parts[index + 1] = decay * (decay * parts[index] + pushes[index, ..., None, None])
    first, second = np.moveaxis(parts, [-1, -2], [0, 1])
    fast, slow = poles.T[..., None, None, None].astype(np.complex64)
    return np.stack(
        [
            ((fast * first - slow * second) / (fast - slow)).real,
            ((first - second) / (fast - slow)).real,
        ],
        -1,
    )


def _regressed(
    poles: np.ndarray, responses: np.ndarray, direct: np.ndarray, errors: np.ndarray
) -> tuple[float, Mode]:
    length, count, inputs, _ = responses.shape
    num_controls = inputs - 2
    columns = np.concatenate(
        [responses[:, :, :-1].reshape(length, count, -1), direct, errors], -1
    ).swapaxes(0, 1)
    # Each window starts from a state of its own.
    free = np.linalg.qr(responses[:, :, -1].swapaxes(0, 1).astype(float))[0]
    columns = (columns - free @ (free.swapaxes(1, 2) @ columns)).reshape(length * count, -1)
    design, target = np.split(columns, [-errors.shape[-1]], 1)
    scale = np.sqrt(np.square(design).mean(0)) + 1e-12
    gram = (design / scale).T @ (design / scale) + 1e-6 * len(design) * np.eye(len(scale))
    weights = np.linalg.solve(gram, (design / scale).T @ target) / scale[:, None]
    misfit = np.log(np.square(target - design @ weights).mean(0) + 1e-20).sum()

    sizes = np.linalg.norm(scale[: 2 * num_controls].reshape(-1, 2), axis=0)
    effects = weights[: 2 * num_controls].reshape(num_controls, 2, -1)
    drive = np.linalg.svd((effects * sizes[:, None]).reshape(num_controls, -1))[0][:, 0]
    speed, size = (
        np.tensordot(responses[:, :, :num_controls], drive, (2, 0)).std((0, 1)) + 1e-12
    ).tolist()
    seen_as = np.tensordot(drive, effects, 1) * [[speed], [size]]
    mode = Mode(poles.prod().real, -poles.sum().real, drive / size, seen_as, speed / size)
    return float(np.nan_to_num(misfit, nan=np.inf)), mode
