"""Turns what a caller hands over, an array, a DataFrame or `Examples`, into examples."""

from typing import Any

import pandas as pd

from vae_zoo.config import DataOptions
from vae_zoo.core.errors import InputError
from vae_zoo.data import tables
from vae_zoo.data.examples import BINARY, Examples, by_name
from vae_zoo.data.spec import DataSpec


def as_examples(
    data: Any, options: DataOptions, like: DataSpec | Examples | None = None
) -> Examples:
    """`like` is a trained run's spec or its training part, whose columns go by name."""
    columns, levels = (like.columns, like.levels) if like else ((), ())
    if isinstance(data, pd.DataFrame) and (columns or not like):
        return tables.read(data, options, columns, levels)
    # Named columns are flat, whatever --event_shape made of them in training.
    shape = options.event_shape if (isinstance(data, pd.DataFrame) and columns) or not like else ()
    if isinstance(data, Examples) and data.levels and columns:
        own = dict(zip(data.columns, data.levels, strict=True))
        for name, wanted in zip(columns, levels or [()] * len(columns), strict=True):
            if own.get(name, wanted) != wanted and {own[name], wanted} != {(), BINARY}:
                raise InputError(
                    f"The column {name!r} has the categories {list(own[name])}, but the model "
                    f"has {list(wanted)}."
                )
    is_rows = getattr(data, "ndim", 0) == 2
    return by_name(data, columns, shape, allow_missing=is_rows)
