"""Which method the data and the options get, and what is said."""

import numpy as np
import pytest

from ode2vae_tf import Config, InputError, Sequences
from ode2vae_tf.data import splitting
from ode2vae_tf.jobs import recipe


def chosen(shape, own_parts=(), stored="", **options):
    config = Config(**options)
    data = Sequences(np.random.default_rng(0).random(shape))
    return recipe.choose(splitting.split(data, config), config, own_parts, stored)


@pytest.mark.parametrize(
    ("shape", "method"),
    [
        ((1, 40, 1), "law"),
        ((8, 199, 9), "law"),
        ((5, 100, 50), "law"),
        ((200, 300, 2), "law"),
        ((1, 60, 8, 8, 1), "law"),
        ((200, 20, 2), "networks"),
        ((6, 60, 8, 8, 1), "networks"),
    ],
)
def test_the_data_chooses(shape, method):
    found = chosen(shape)
    assert found.method == method and str(found).startswith(f"Method: {method}, since ")


def test_an_options_value_counts_and_not_its_presence():
    assert chosen((1, 40, 1), **Config().to_dict()).method == "law"
    assert chosen((1, 40, 1), seed=3, compile="none", calibrate=False).method == "law"
    assert chosen((1, 40, 1), latent_dim=2) == ("networks", "--latent_dim=2 asks for them")
    for options in ({"stride": 1}, {"encoder": "filter"}, {"equations": "x' = -x"}):
        assert chosen((200, 20, 2), **options).method == "law"


def test_a_field_suits_either_method_and_a_run_keeps_its_own():
    assert chosen((1, 40, 1), ["field"]).method == "law"
    assert chosen((1, 40, 1), ["field"], latent_dim=1).method == "networks"
    assert chosen((1, 40, 1), ["field"], latent_dim=1, method="law").method == "law"
    assert chosen((1, 40, 1), ["encoder"]).method == "networks"
    assert chosen((1, 40, 1), stored="networks").method == "networks"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "law", "latent_dim": 2}, "--method=law cannot be combined with --latent_dim=2"),
        ({"method": "networks", "stride": 2}, "--stride=2 cannot be combined with --method=net"),
        ({"max_order": 4, "damping": True}, "--max_order=4 cannot be combined with --damping"),
        ({"method": "law", "dataset": "pendulum"}, "has a preset for networks"),
    ],
)
def test_a_clash_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        chosen((8, 20, 1), **options)
