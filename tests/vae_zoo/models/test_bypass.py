import numpy as np
import pytest

from tests.zoo_helpers import small_config
from vae_zoo.data.spec import DataSpec
from vae_zoo.models.bypass import Axes
from vae_zoo.models.vae import VAE

RNG = np.random.default_rng(0)
DATA = np.float32(3 + RNG.normal(size=(200, 64)) * 0.8 ** np.arange(64) @ RNG.normal(size=(64, 64)))


@pytest.mark.parametrize(("rows", "count"), [(200, 5), (200, 100), (4, 10)])
def test_the_axes_project_as_pca_does(rows, count):
    axes, centred = Axes(64, count, "axes"), DATA[:rows] - DATA[:rows].mean(0)
    axes.adapt(DATA[:rows])
    best = np.linalg.svd(centred, full_matrices=False)[2][:count]
    components = axes.components(DATA[:rows]).numpy()
    np.testing.assert_allclose(
        axes.values(components) - axes.mean, centred @ best.T @ best, atol=1e-3
    )
    np.testing.assert_allclose(components[:, :3].std(0), 1, rtol=1e-3)


def test_a_model_with_a_bypass_holds_pca():
    config = small_config(num_components=2, noise="fixed")
    model, images = VAE(config, DataSpec((8, 8), "gaussian")), DATA.reshape(-1, 8, 8)
    model.adapt(images)
    kernel = model.decoder.location.kernel
    kernel.assign(np.eye(kernel.shape[0])[:, -2:])
    found = model.scaler.to_data(model.decoder(model.features(images)[:, -2:])[0])
    centred = DATA - DATA.mean(0)
    best = np.linalg.svd(centred)[2][:2]
    expected = centred @ best.T @ best + DATA.mean(0)
    np.testing.assert_allclose(found, expected, atol=1e-3)
