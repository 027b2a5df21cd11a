"""Turns files into sequences."""

from pathlib import Path

import numpy as np

from ode2vae_tf.data.sequences import Sequences
from vae_zoo.core import arrays
from vae_zoo.core.errors import InputError, located

ORIGINAL_FRAME_GAP = 0.1
ORIGINAL_URL = "https://github.com/cagatayyildiz/ODE2VAE"


def read_sequences(path: Path) -> Sequences:
    content = arrays.read_npz(path, required=["observations"], optional=["times"])
    with located(path):
        return Sequences(content["observations"], content.get("times"))


def on_original_grid(observations: np.ndarray, path: Path) -> Sequences:
    """The original's files hold no times. It puts their frames 0.1 apart."""
    with located(path):
        return Sequences(observations).with_default_gap(ORIGINAL_FRAME_GAP)


def require_published(path: Path, layout: str) -> None:
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. It should hold {layout}.\nIt is published through the README "
            f"of {ORIGINAL_URL}. Point --data_dir at its folder."
        )
