"""Brings what a run stores to the current format as it is read. The files stay as they are."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

Content = dict[str, Any]
Weights = dict[str, np.ndarray]
# In config.json, and in each checkpoint: a resumed run writes newer ones than its config.json.
VERSION_KEY = "format_version"


class Migration(NamedTuple):
    """Pure functions from one format to the next. A package's first one starts from format 1.

    Attributes:
        config: Maps the content of config.json.
        weights: Maps the arrays of a checkpoint, given that content in the same format.
    """

    config: Callable[[Content], Content]
    weights: Callable[[Weights, Content], Weights] = lambda weights, content: weights


def current_version(migrations: Sequence[Migration]) -> int:
    return len(migrations) + 1


def migrated_config(content: Content, migrations: Sequence[Migration]) -> Content:
    for migration in migrations[content[VERSION_KEY] - 1 :]:
        content = migration.config(content) | {VERSION_KEY: content[VERSION_KEY] + 1}
    return content


def migrated_weights(
    weights: Weights, content: Content, migrations: Sequence[Migration]
) -> Weights:
    """`content` is config.json as it is stored. Weights that name no format have that one."""
    first = int(weights[VERSION_KEY] if VERSION_KEY in weights else content[VERSION_KEY])
    for version in range(first, current_version(migrations)):
        content = migrated_config(content, migrations[: version - 1])
        weights = migrations[version - 1].weights(weights, content)
    return weights
