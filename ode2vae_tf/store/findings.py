"""What a search found, as the arrays of a checkpoint. One of them is JSON."""

import json
from typing import Any

import numpy as np

from ode2vae_tf.equations import expressions, storage
from ode2vae_tf.models.lawful import Finding
from ode2vae_tf.posteriors.filtered import Pace
from ode2vae_tf.posteriors.kalman import Tuning
from ode2vae_tf.sensors.readout import Painting
from vae_zoo.core.io.arrays import Arrays

KEY = "finding"


def to_arrays(finding: Finding) -> Arrays:
    members, arrays = storage.packed(finding.members, KEY)
    content = vars(finding) | {"members": members, "features": expressions.to_rows(finding.features)}
    content |= {name: content[name]._asdict() for name in ("pace", "tuning", "painting")}
    return arrays | {KEY: as_array(content)}


def from_arrays(arrays: Arrays) -> Finding:
    content = json.loads(arrays[KEY].tobytes())
    rows, places = content["features"]
    formulas = expressions.from_rows(rows)
    parts = {
        "members": storage.unpacked(content["members"], arrays, KEY),
        "features": tuple(formulas[place] for place in places),
        "pace": Pace(**content["pace"]),
        "tuning": Tuning(**content["tuning"]),
        "painting": Painting(**content["painting"]),
    }
    return Finding(**content | parts)


def as_array(content: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(content, default=np.generic.item).encode(), np.uint8)
