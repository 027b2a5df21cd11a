"""Turns what a caller hands over, an array, a DataFrame or `Examples`, into examples."""

from typing import Any

import numpy as np
import pandas as pd

from vae_zoo.config import DataOptions
from vae_zoo.data import tables
from vae_zoo.data.examples import Examples, by_name
from vae_zoo.data.spec import DataSpec


def as_examples(
    data: Any, options: DataOptions, like: DataSpec | Examples | None = None
) -> Examples:
    """`like` is a trained run's spec or its training part, whose columns go by name."""
    columns, levels = (like.columns, like.levels) if like else ((), ())
    if isinstance(data, pd.DataFrame) and options.reader_version > 1 and (columns or not like):
        return tables.read(data, options, columns, levels)
    # Named columns are flat, whatever --event_shape made of them in training.
    shape = options.event_shape if (isinstance(data, pd.DataFrame) and columns) or not like else ()
    is_rows = isinstance(data, np.ndarray) and data.ndim == 2
    return by_name(data, columns, shape, allow_missing=is_rows)
