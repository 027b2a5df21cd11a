"""An option counts by its value, never by its presence."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies

import ode2vae_tf
import vae_zoo
from ode2vae_tf.data.catalog import LOADERS
from ode2vae_tf.jobs import from_flags as ode2vae_flags
from ode2vae_tf.original.flags import OriginalFlags
from tests.helpers import ROOT
from vae_zoo.core import cli
from vae_zoo.core.options import as_flags
from vae_zoo.data import spec
from vae_zoo.jobs import from_flags as zoo_flags
from vae_zoo.scoring.published import bound_for

PRESETS = [(ode2vae_tf, name, {}) for name in LOADERS]
PRESETS += [(vae_zoo, name, {}) for name in ("mnist", "pose", "celeba")]
# Values that bring others with them, or that a part of the preset gives way to.
PRESETS += [
    (ode2vae_tf, "projectile", {"model": "beta"}),
    (ode2vae_tf, "dsprites", {"model": "ode2vae"}),
    (ode2vae_tf, "balls3", {"network": "blobs"}),
    (ode2vae_tf, "balls3", {"network": "conv", "latent_dim": 8}),
    (ode2vae_tf, "balls3", {"latent_dim": 9}),
    (ode2vae_tf, "balls3", {"context_length": 1}),
    (ode2vae_tf, "balls2", {"dynamics": "lagrangian"}),
    (ode2vae_tf, "balls2", {"damping": True}),
    (vae_zoo, "", {"data": "rows.csv", "model": "householder"}),
    (vae_zoo, "mnist", {"num_labels": 100}),
    (vae_zoo, "mnist", {"likelihood": "gaussian"}),
    (vae_zoo, "pose", {"model": "iwae", "split_by": "frame"}),
    (vae_zoo, "celeba", {"network": "conv"}),
    (vae_zoo, "celeba", {"binarization": "dynamic"}),
    (vae_zoo, "celeba", {"likelihood": "bernoulli"}),
]


def from_argv(package, *argv):
    if package is vae_zoo:
        return zoo_flags.from_flags(*cli.parse(argv, vae_zoo.Config))[0]
    return ode2vae_flags.from_flags(*cli.parse(argv, ode2vae_tf.Config, OriginalFlags))[0]


def from_parsed(package, given):
    if package is vae_zoo:
        return zoo_flags.from_flags(given)[0]
    return ode2vae_flags.from_flags(given, {})[0]


def from_values(package, values):
    argv = [as_flags({name: value}) or f"--{name}=none" for name, value in values.items()]
    return from_argv(package, *argv)


@pytest.mark.parametrize(("package", "dataset", "changes"), PRESETS)
def test_giving_an_option_its_current_value_changes_nothing(package, dataset, changes):
    config = package.preset(dataset, **changes)
    for name, value in config.to_dict().items():
        given = {"dataset": dataset, **changes, name: value}
        assert package.preset(**given) == config, name
        assert from_parsed(package, given) == config, name
    assert from_values(package, config.to_dict()) == config


@hypothesis.given(strategies.sampled_from(PRESETS), strategies.data())
def test_nor_does_giving_any_set_of_options_theirs(preset, data):
    package, dataset, changes = preset
    config = package.preset(dataset, **changes)
    names = data.draw(strategies.sets(strategies.sampled_from(config.names())))
    given = {"dataset": dataset, **changes} | {name: getattr(config, name) for name in names}
    assert package.preset(**given) == from_values(package, given) == config


@pytest.mark.parametrize(
    ("package", "dataset", "change"),
    [
        (ode2vae_tf, "projectile", {"latent_dim": 4}),
        (ode2vae_tf, "projectile", {"optimizer": "adam"}),
        (ode2vae_tf, "projectile", {"weight_kl": None}),
        (ode2vae_tf, "balls3", {"solver": "rk4"}),
        (ode2vae_tf, "balls3", {"field_units": (8,)}),
        (vae_zoo, "pose", {"noise": "learned"}),
        (vae_zoo, "pose", {"split_by": "frame"}),
        (vae_zoo, "celeba", {"noise": "learned"}),
    ],
)
def test_a_new_value_changes_only_its_option(package, dataset, change):
    expected = package.preset(dataset).to_dict() | change
    assert package.preset(dataset, **change).to_dict() == expected
    assert from_values(package, {"dataset": dataset, **change}).to_dict() == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"solver": "leapfrog"}, ("tracks", "pairwise", "leapfrog", ())),
        ({"damping": True}, ("tracks", "pairwise", "rk4", ())),
        ({"dynamics": "dense"}, ("tracks", "dense", "rk4", (128, 128))),
        ({"latent_dim": 9}, ("blobs", "dense", "rk4", (128, 128))),
        ({"network": "conv", "latent_dim": 8}, ("conv", "dense", "rk4", (128, 128))),
    ],
)
def test_parts_of_the_balls_preset_give_way_to_what_they_cannot_work_with(change, expected):
    config = ode2vae_tf.preset("balls3", **change)
    assert (config.network, config.dynamics, config.solver, config.field_units) == expected


@pytest.mark.parametrize("shape", [(3,), (8, 8)])
@pytest.mark.parametrize("high", [1, 5])
def test_what_the_zoo_chooses_from_data_ignores_repeated_values(shape, high):
    values = np.random.default_rng(0).uniform(0, high, (20, *shape))
    config = from_argv(vae_zoo, "--data=a.npy")
    chosen = spec.describe(values, False, config)
    for name, value in [*config.to_dict().items(), ("likelihood", chosen.likelihood)]:
        again = from_parsed(vae_zoo, {"data": "a.npy", name: value})
        assert spec.describe(values, False, again) == chosen, name


@pytest.mark.parametrize("name", ["thesis/pose", "zoo/pose_best", "zoo/pose_frames"])
def test_only_flagfiles_that_split_as_the_thesis_does_are_compared_with_it(name):
    config = from_argv(vae_zoo, f"--flagfile={ROOT}/flags/{name}.flags", "--model=sdgm")
    assert (config.split_by, bound_for(config, "gaussian")) == ("frame", 142.96)
    assert bound_for(vae_zoo.preset("pose", model="sdgm"), "student") is None


def test_the_thesis_flags_take_back_the_presets_weight_of_the_kl():
    thesis = from_argv(ode2vae_tf, f"--flagfile={ROOT}/flags/thesis/projectile.flags")
    assert (thesis.weight_kl, ode2vae_tf.preset("projectile").weight_kl) == (None, 3e-4)
