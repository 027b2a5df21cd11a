"""What a search found, as the arrays of a checkpoint. One of them is JSON."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ode2vae_tf.equations import expressions, storage
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.models.lawful import Finding
from ode2vae_tf.posteriors.filtered import Pace
from ode2vae_tf.posteriors.kalman import Tuning
from ode2vae_tf.search import Candidate
from ode2vae_tf.sensors.objects import Stage
from ode2vae_tf.sensors.readout import Painting
from vae_zoo.core.io import files
from vae_zoo.core.io.arrays import Arrays, read_npz, write_npz
from vae_zoo.core.training.run_dir import RunDirectory

KEY = "finding"
_SEARCH = "candidates_{}.npz"
_RECORDS = {"pace": Pace, "tuning": Tuning, "painting": Painting, "calibration": Calibration}


def to_arrays(finding: Finding) -> Arrays:
    members, arrays = storage.packed(finding.members, KEY)
    content = vars(finding) | {
        "members": members,
        "features": expressions.to_rows(finding.features),
    }
    content |= {name: getattr(finding, name)._asdict() for name in _RECORDS}
    return arrays | {KEY: _as_array(content)}


def from_arrays(arrays: Arrays) -> Finding:
    content = json.loads(arrays[KEY].tobytes())
    rows, places = content["features"]
    formulas = expressions.from_rows(rows)
    parts = {
        "members": storage.unpacked(content["members"], arrays, KEY),
        "features": tuple(formulas[place] for place in places),
        "stage": content.get("stage") and Stage.from_json(*content["stage"]),
        **{name: kind(**content[name]) for name, kind in _RECORDS.items()},
    }
    return Finding(**content | parts)


def _as_array(content: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(content, default=lambda one: one.tolist()).encode(), np.uint8)


def keep_search(run: RunDirectory, stage: str, found: Sequence[Candidate], is_whole: bool) -> None:
    """Stores the candidates that a stage of the search has so far."""
    contents, stored = [], {"is_whole": np.array(is_whole)}
    for index, one in enumerate(found):
        members, own = storage.packed(one.members, str(index))
        contents.append(one._asdict() | {"members": members, "training": ()})
        stored |= own | storage.numbered(f"{index}/training", one.training)
    files.make_directory(run.checkpoints)
    write_npz(run.checkpoints / _SEARCH.format(stage), stored | {KEY: _as_array(contents)})


def read_search(run: RunDirectory, stage: str) -> tuple[list[Candidate], bool]:
    """Also returns whether the stage was finished."""
    if not (path := run.checkpoints / _SEARCH.format(stage)).is_file():
        return [], False
    stored = read_npz(path, [KEY, "is_whole"], None)
    return [
        Candidate(**one)._replace(
            members=storage.unpacked(one["members"], stored, str(index)),
            training=storage.listed(f"{index}/training", stored),
        )
        for index, one in enumerate(json.loads(stored[KEY].tobytes()))
    ], bool(stored["is_whole"])


def forget_searches(run: RunDirectory) -> None:
    for path in run.checkpoints.glob(_SEARCH.format("*")):
        path.unlink()
