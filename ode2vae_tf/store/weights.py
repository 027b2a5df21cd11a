"""Where a model's weights come from: a run's checkpoint, another run's, or a fresh start."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import keras

from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.data import spec
from ode2vae_tf.data.sequences import Sequences
from ode2vae_tf.fields import own
from ode2vae_tf.fields.base import Field
from ode2vae_tf.models import lawful
from ode2vae_tf.models.base import Model
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.networks import custom
from ode2vae_tf.store import findings, runs
from vae_zoo.core.errors import InputError
from vae_zoo.core.training import checkpoints
from vae_zoo.core.training.run_dir import RunDirectory

if TYPE_CHECKING:
    from ode2vae_tf.models.ode2vae import ODE2VAE

# These leave the meaning of the weights alone, but for a content code, which is checked apart.
_FREE_TO_CHANGE = ("model", "noise_scale")


def best_of(run: RunDirectory, config: Config | None = None, frame_gap: float | None = None) -> Any:
    """Returns the run's best weights, under its own configuration or a compatible one.

    Args:
        frame_gap: Counts as one frame in place of the run's own gap, for data on another clock.
    """
    record = runs.read(run)
    config = config or record.config
    names = [
        name for name in (*ModelOptions.names(), "content_size") if name not in _FREE_TO_CHANGE
    ]
    if config.network_kind.any_count and config.dynamics_kind.any_count and not record.networks:
        names = [name for name in names if name not in ("num_objects", "latent_dim", "static_dim")]
    run.require_weights_fit(record.config, config, names)
    own_spec = dataclasses.replace(record.spec, frame_gap=frame_gap or record.spec.frame_gap)
    files = checkpoints.Checkpoints(run)
    stored = files.best_arrays()
    if findings.KEY in stored:
        finding = findings.from_arrays(stored)
        if own_spec != record.spec:
            finding = finding.faster(record.spec.frame_gap / own_spec.frame_gap)
        network = lawful.build(config, own_spec, finding)
    else:
        network = _with_networks(config, own_spec, record.networks)
        network.calibration = runs.read_calibration(run)
    network.baseline = runs.read_baseline(run)
    files.assign(files.best, stored, checkpoints.by_path(network.variables))
    return network


def final_of(run: RunDirectory, frame_gap: float | None = None) -> Any:
    """Returns the weights to forecast with: those of the refit, if the run has finished one."""
    return best_of(runs.refit_of(run) if has_refit(run) else run, frame_gap=frame_gap)


def has_refit(run: RunDirectory) -> bool:
    return runs.read(run).config.refit and bool(runs.refit_of(run).read_metrics())


def keep(network: Model, run: RunDirectory, position: checkpoints.Position) -> None:
    files = checkpoints.Checkpoints(run)
    found = findings.to_arrays(network.finding) if network.finding else {}
    files.save(files.best, checkpoints.by_path(network.variables), position, found)


def initial(
    train: Sequences,
    config: Config,
    run: RunDirectory,
    layers: Mapping[str, keras.Layer] | None = None,
    field: type[Field] | None = None,
) -> "ODE2VAE":
    """Returns the model from which `run` starts. `layers` and `field` are the user's own."""
    spec.require_usable(train, config.context_length, "training data")
    networks = custom.blueprints(layers or {}) | (
        {} if field is None else {"field": own.name_of(field)}
    )
    source = run if run.exists() else runs.at(config.init_from) if config.init_from else None
    if source is not None:
        if not runs.has_networks(source):
            raise InputError(
                f"{source.path} holds a law, and has no networks to start from. "
                "Leave out --init_from: such a fit takes a minute or two."
            )
        if networks and not custom.are_same(networks, runs.read(source).networks):
            raise source.refusal("a run with another encoder or decoder, or another field")
        networks = dict(runs.read(source).networks)
    if run.can_resume():
        return _with_networks(config, runs.read(run).spec, networks)
    if not config.init_from:
        described = runs.read(run).spec if run.exists() else spec.describe(train, config)
        network = _with_networks(config, described, networks)
        custom.copy_weights(layers or {}, network.custom_networks)
        network.adapt(spec.measure(train, network.spec, config.scaling))
        return network
    # The weights only make sense with the scaling that they were trained under.
    network = best_of(runs.at(config.init_from), config, train.median_gap if train.timed else None)
    spec.require_fit(train.frames[None], network.spec, "training data")
    known, given = network.spec.labels.columns, train.labels.columns
    if known != given and set(known) == set(given):
        raise InputError(
            f"{config.init_from} has another column order. Add --columns={','.join(known)}."
        )
    network.spec = spec.carried_over(network.spec, train)
    network.calibration = Calibration()
    network.scaler.mean.assign(spec.measure(train, network.spec, "none").mean)
    return network


def _with_networks(config: Config, data: spec.DataSpec, networks: custom.Blueprints) -> "ODE2VAE":
    from ode2vae_tf.models.ode2vae import ODE2VAE  # A law needs no TFP.

    return ODE2VAE(config, data, networks)
