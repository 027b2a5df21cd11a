"""The parameters of a law that each sequence has its own value of."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ode2vae_tf.data import padding
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.equations.expressions import ZERO
from ode2vae_tf.inference import trials
from ode2vae_tf.inference.forecaster import Forecaster
from vae_zoo.core.io import files

_AT_ONCE = 64
# By sequence and then by parameter: its "value" and its "std".
Table = dict[str, dict[str, dict[str, float]]]


def of(model: Forecaster, timelines: Sequence[Timeline]) -> Table:
    """They are states that never change. The filter finds them, as for any new sequence."""
    posterior: Any = model.network.posterior
    states = model.network.finding.law.states
    own = {
        name: at
        for at, (name, one) in enumerate(states.items())
        if one.rate is one.diffusion is ZERO
    }
    by_size = sorted(timelines, key=lambda one: one.size)
    longest = {one.name: one for one in by_size if padding.observed(one.frames).sum() > 2}
    if not own or len(longest) < 2:
        return {}
    table: Table = {}
    ends = [
        trials.Trial.at_end(longest[name]) for name in sorted(longest, key=lambda a: (len(a), a))
    ]
    for group in (ends[at : at + _AT_ONCE] for at in range(0, len(ends), _AT_ONCE)):
        belief = trials.infer(model.predictor, group, posterior.history).tensors
        deviations = np.linalg.norm(belief["factor"][0], axis=-1)[:, np.argsort(posterior.order)]
        for one, mean, std in zip(
            group, belief["means"][:, -1, 0].numpy(), deviations, strict=True
        ):
            table[one.timeline.name] = {
                name: {"value": float(mean[at]), "std": float(std[at])} for name, at in own.items()
            }
    return table


def write(path: Path, table: Table) -> None:
    names = list(next(iter(table.values())))
    header = ["sequence", *(name + suffix for name in names for suffix in ("", "_std"))]
    rows = (
        [sequence, *(number for one in own.values() for number in one.values())]
        for sequence, own in table.items()
    )
    files.write_csv(path, header, rows)
