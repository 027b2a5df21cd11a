"""Turns a checkpoint of the original into a run directory."""

import math
from pathlib import Path

from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.original import checkpoint, flags
from ode2vae_tf.store import runs, weights
from vae_zoo.core.io import files
from vae_zoo.core.options import require_choice
from vae_zoo.core.training.checkpoints import Position


def import_checkpoint(
    prefix: files.PathLike,
    activation_fn: str,
    run_dir: files.PathLike,
    task: str = "",
    subject_id: int = 0,
) -> Forecaster:
    """Writes a new run, with its SavedModel, that holds the checkpoint's weights."""
    require_choice("activation_fn", activation_fn, flags.ACTIVATIONS)
    network = checkpoint.load(Path(prefix), activation_fn, task).model
    network.config = network.config.replace(subject_id=subject_id)
    run = runs.at(run_dir)
    source = str(checkpoint.find_prefix(Path(prefix)).resolve())
    with run.claim():
        runs.create(run, runs.Record(network.config, network.spec, None, imported_from=source))
        weights.keep(network, run, Position(0, math.inf))
        model = Forecaster(network)
        model.export(run.saved_model)
    return model
