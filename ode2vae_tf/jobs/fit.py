"""A whole run: train or resume, then evaluate and export. `train` is a thin wrapper of `fit`."""

from collections.abc import Sequence

import keras

from ode2vae_tf.config import Config
from ode2vae_tf.data import catalog, spec, splitting
from ode2vae_tf.data.files import readers
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.fields.base import Field
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import opening, recipe, run_data
from ode2vae_tf.store import runs
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io import files
from vae_zoo.core.options import given_or_default
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training import watchers
from vae_zoo.core.training.run_dir import RunDirectory


def fit(
    data: "readers.SequencesOrFrame | Splits | None",
    config: Config | None = None,
    run_dir: files.PathLike | None = None,
    *,
    verbose: bool = True,
    encoder: keras.Layer | None = None,
    decoder: keras.Layer | None = None,
    field: type[Field] | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    loaded: Splits | None = None,
) -> Forecaster:
    """Trains a model, or continues the run in `run_dir`, and returns its best weights.

    Args:
        data: Sequences or a DataFrame, part of which is held out for validation and the test;
            your own three parts; or None for the data that `config` names.
        run_dir: Receives the checkpoints, metrics, figures and SavedModel. None keeps nothing.
        encoder: Your own network from scaled contexts, `[batch, context, *event]`, to features.
        decoder: Your own network from `[batch, latent]` to a frame's logits or scaled means.
            Copies of the two are trained.
        field: Your own subclass of `Field`, in place of the dense acceleration field.
        callbacks: Keras callbacks. An epoch of theirs ends at each validation.
        loaded: The data that `config` names, if it has been read already.

    Examples:
        >>> times = np.linspace(0, 4, 20)
        >>> waves = np.sin(2 * times + np.arange(50)[:, None])[..., None]
        >>> data = ode2vae_tf.Sequences(waves, times)
        >>> config = ode2vae_tf.Config(latent_dim=2)
        >>> model = ode2vae_tf.fit(data, config, "runs/waves", verbose=False)
    """
    config = given_or_default(config, Config)
    if data is not None:
        config = config.replace(dataset="", data="")
    given = {"encoder": encoder, "decoder": decoder}
    layers = {role: layer for role, layer in given.items() if layer is not None}
    with jobs.start(run_dir, runs.at, config.strategy, verbose, callbacks) as job:
        config = runs.continued(job.run, config)
        splits = splitting.prepared(loaded or _as_splits(data, config, job.run), config)
        spec.require_usable(splits.train, config.context_length, "training data")
        was_finished = job.run.is_finished()
        own_parts = [*layers, "field"] if field else list(layers)
        stored = runs.read(job.run).config.method if job.resumed else ""
        chosen = recipe.choose(splits, config, own_parts, stored)
        config = config.replace(method=chosen.method)
        # Each method's own parts take a second to load.
        if chosen.method == "law":
            from ode2vae_tf.jobs import fit_law

            if job.callbacks:
                notice("A law takes no gradient steps, so no callback is called.")
            model = fit_law.fit(job, splits, config, field, str(chosen))
        else:
            from ode2vae_tf.jobs import fit_networks

            model = fit_networks.fit(job, splits, config, layers, field, str(chosen))
        if job.publishes and not was_finished:
            job.run.update_metrics({"method": chosen._asdict()})
        if job.team.is_chief:
            opening.add_earlier_weights(model, job.run)
        model.history = watchers.history_of(job.run)
        return model


def _as_splits(
    data: "readers.SequencesOrFrame | Splits | None", config: Config, run: RunDirectory
) -> Splits:
    if data is None:
        return run_data.to_train_on(config, run) or catalog.load_dataset(config)
    if readers.is_frame(data):
        return splitting.split(readers.open_sequences(data, config), config)
    if isinstance(data, Sequences):
        return splitting.split(data, config)
    if not isinstance(data, Splits):
        raise InputError(
            f"'data' must be Sequences or Splits, but it is {type(data).__name__}. "
            "Wrap arrays as Sequences(observations, times), or give a DataFrame."
        )
    return data.checked()
