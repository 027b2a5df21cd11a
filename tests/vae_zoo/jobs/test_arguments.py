"""DataFrames, and calls in the habits of other libraries."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import ode2vae_tf
import vae_zoo
from tests.helpers import oscillators
from tests.zoo_helpers import small_config
from vae_zoo import Examples, InputError, Splits
from vae_zoo.core.errors import Notice

VALUES = np.random.default_rng(0).normal([0, 50, -9], [1, 10, 0.1], (20, 3))
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "c"])
TURNED = FRAME[["c", "a", "b"]]


def test_columns_are_matched_by_name_in_every_part_and_after_loading(tmp_path, uncompiled):
    with (
        mock.patch.object(vae_zoo.Autoencoder, "export"),
        mock.patch("vae_zoo.jobs.assess.test", return_value={}) as test,
    ):
        splits = Splits(FRAME, VALUES, Examples(TURNED)[5:])
        vae_zoo.fit(splits, small_config(num_steps=0), tmp_path, verbose=False)
    np.testing.assert_allclose(test.call_args.args[1].test.read(), VALUES[5:], rtol=1e-6)
    model = vae_zoo.load(tmp_path)
    np.testing.assert_array_equal(model.score(TURNED, 2).nll, model.score(VALUES, 2).nll)
    with pytest.warns(Notice, match="Left out the columns note"):
        np.testing.assert_array_equal(model.encode(TURNED.assign(note="x")), model.encode(VALUES))
    with pytest.raises(InputError, match="a, b, c, but found a, x, c: 'b' is missing"):
        model.reconstruct(FRAME.rename(columns={"b": "x"}))
    with pytest.raises(InputError, match="'a' is repeated"):
        model.score(FRAME[["a", "a", "b", "c"]])


@pytest.mark.parametrize(("package", "data"), [(vae_zoo, VALUES), (ode2vae_tf, oscillators())])
def test_labels_and_missing_parts_are_explained(package, data):
    with pytest.raises(InputError, match=f"{package.__name__}.Config, but it is ndarray.*labels"):
        package.fit(data, np.arange(20))
    with pytest.raises(InputError, match="all three parts, but 'validation' is None"):
        package.fit(package.Splits(data, None, None))
