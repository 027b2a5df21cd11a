"""Remembers the rows that only a refit has seen, so that no score of it can include them."""

from collections.abc import Sequence

import numpy as np
import scipy

from ode2vae_tf.data.timelines import Timeline
from vae_zoo.core.io import arrays
from vae_zoo.core.training.run_dir import RunDirectory

_FILE = "test_rows.npz"
_RUN_OF_ROWS = 8
# Of a value's spread. A copy may have been saved with fewer digits.
_SAME = 2e-3


def keep(refit: RunDirectory, timelines: Sequence[Timeline]) -> None:
    rows = [_rows(one)[one.test_from :] for one in timelines]
    arrays.write_npz(refit.path / _FILE, {"rows": np.concatenate(rows)})


def read(refit: RunDirectory) -> np.ndarray | None:
    path = refit.path / _FILE
    return arrays.read_npz(path, ["rows"])["rows"] if path.is_file() else None


def is_new(timelines: Sequence[Timeline], known: np.ndarray | None) -> bool:
    """`known` is what `read` gave. Without it, any row may have been seen."""
    if known is None:
        return False
    rows = np.concatenate([_rows(one) for one in timelines])
    count, spread = min(_RUN_OF_ROWS, len(known), len(rows)), known.std(0) + 1e-300

    def runs(part: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view((part - known[0]) / spread, count, 0)
        return np.unique(windows.reshape(len(windows), -1).clip(-1e30, 1e30), axis=0)

    tree = scipy.spatial.KDTree(runs(known))
    return bool(np.isinf(tree.query(runs(rows), p=np.inf, distance_upper_bound=_SAME)[0]).all())


def _rows(timeline: Timeline) -> np.ndarray:
    values = timeline.frames.reshape(timeline.size, -1)
    return np.nan_to_num(np.hstack([values, timeline.controls]))
