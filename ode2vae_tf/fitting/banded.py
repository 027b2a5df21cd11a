"""Least squares in a whole path. Each frame meets only its neighbours, so the cost is linear.

The residuals of frame k, already divided by their noise, are linear in the states x:

    process_k = precision_k * x_k - transition_k x_(k-1)        sensor_k = sensor_k x_k

Arrays end with the axes `[unit, frame]`, and a residual's units are the states, then the signals.
"""

import numpy as np
import scipy


class Banded:
    """Args:
    precision: `[state, frame]`, one over each process noise's deviation.
    transition, sensor: `[state before, state or signal, frame]`.
    """

    def __init__(self, precision: np.ndarray, transition: np.ndarray, sensor: np.ndarray) -> None:
        size, count = precision.shape
        self._size, self._precision = size, precision
        self._transition, self._sensor = (_by_frame(part) for part in (transition, sensor))
        # For each frame and state: its column of the normal equations, from its own block down.
        columns = np.zeros((count, size, 3 * size))
        columns[:, :, :size] = _gram(self._sensor)
        columns[:-1, :, :size] += _gram(self._transition[1:])
        columns[:, range(size), range(size)] += precision.T**2
        columns[:-1, :, size : 2 * size] = -self._transition[1:] * precision.T[1:, None]
        band = np.stack([columns[:, unit, unit : unit + 2 * size] for unit in range(size)], 1)
        self._factor, failed = scipy.linalg.lapack.dpbtrf(
            band.reshape(-1, 2 * size).T, lower=1, overwrite_ab=1
        )
        self.half_log_determinant = np.inf if failed else float(np.log(self._factor[0]).sum())

    def apply(self, path: np.ndarray) -> np.ndarray:
        """Maps changes of the path, `[batch, state, frame]`, to changes of the residuals."""
        rows = _by_frame(path)
        process = self._precision.T[:, None] * rows
        process[1:] -= rows[:-1] @ self._transition[1:]
        return np.concatenate([process, rows @ self._sensor], 2).transpose(1, 2, 0)

    def explained(self, residuals: np.ndarray) -> np.ndarray:
        """Returns `[batch, value]`, whose squared norm is what the best path takes from each."""
        rows = _by_frame(residuals)
        process, sensor = rows[..., : self._size], rows[..., self._size :]
        pull = self._precision.T[:, None] * process + sensor @ self._sensor.swapaxes(1, 2)
        pull[:-1] -= process[1:] @ self._transition[1:].swapaxes(1, 2)
        return self._solved(pull.swapaxes(0, 1).reshape(len(residuals), -1), "N")

    def path_of(self, explained: np.ndarray) -> np.ndarray:
        """Returns the paths, `[batch, state, frame]`, whose residuals come nearest to those."""
        path = self._solved(explained.copy(), "T")
        return path.reshape(len(explained), -1, self._size).swapaxes(1, 2)

    def response(self, forces: np.ndarray) -> np.ndarray:
        """Solves the normal equations for `[batch, state, frame]`."""
        return self.path_of(
            self._solved(forces.swapaxes(1, 2).reshape(len(forces), -1).copy(), "N")
        )

    def _solved(self, rows: np.ndarray, transposed: str) -> np.ndarray:
        found, _ = scipy.linalg.lapack.dtbtrs(
            self._factor, rows.T, uplo="L", trans=transposed, overwrite_b=1
        )
        return np.asarray(found.T)


def _by_frame(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array.transpose(2, 0, 1))


def _gram(matrices: np.ndarray) -> np.ndarray:
    return np.asarray(matrices @ np.ascontiguousarray(matrices.swapaxes(1, 2)))
