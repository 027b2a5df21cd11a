import json

import numpy as np
import pytest
import scipy.ndimage

from ode2vae_tf import Forecaster, reproduce
from ode2vae_tf.analysis import kinds, latents
from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.simulators import simulated
from tests.helpers import small_model


def simulate(dataset):
    return simulated.simulate(DataOptions(dataset=dataset, num_sequences=90), "train")


@pytest.mark.parametrize("dataset", ["balls_mixed", "balls_radii", "dsprites"])
def test_the_static_feature_is_read_from_pixels_and_lost_objects_count_as_wrong(dataset):
    sequences, _, labels = simulate(dataset)
    frames, possible = sequences.observations[:, -1], simulated.SIMULATORS[dataset].kinds
    np.testing.assert_array_equal(kinds.classify(frames, possible), labels)
    for spoiled in (0.3 * frames, scipy.ndimage.gaussian_filter(frames, (0, 7, 7, 0))):
        assert np.mean(kinds.classify(spoiled, possible) == labels) < 0.2


def test_the_probe_finds_a_linear_code_and_nothing_in_noise():
    motion, rng = simulate("balls_mixed").motion, np.random.default_rng(0)
    code = np.nanmean(motion.positions, 2) @ rng.normal(size=(2, 5)) + 3
    scores = latents.probe(code, rng.normal(size=code.shape), motion)
    assert scores["position"] == pytest.approx(1)
    assert scores["velocity"] < 0.02


def test_units_are_sorted_into_moving_static_and_unused():
    position = np.random.default_rng(0).normal(size=(50, 10, 3)) * [1, 0.01, 0.01]
    position[:, :, 2] += np.arange(50)[:, None] % 2
    units = latents.units(position)
    assert (units["moving"], units["unused"], units["static"]) == ([0], [1], [2])


def test_event_statistics():
    events = latents.widen(np.array([[0, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]], bool), 3)
    assert events.astype(int).tolist() == [[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0]]
    found = latents.by_event(np.array([[1.0, 1, 5, 5], [1, 1, 3, 3], [2, 2, 2, 2]]), events)
    expected = {"event": 3, "event_std": 2, "other": 2, "other_std": 0.5**0.5, "share_higher": 0.5}
    assert found == pytest.approx(expected)
    samples = np.array([[3.0, 4], [0, 1]]).reshape(2, 1, 1, 2)
    norms = latents.norms(samples, 2 * samples)
    assert (norms["speed"], norms["acceleration_uncertainty"]) == (3, 4)


def test_a_swap_takes_the_content_of_one_and_the_motion_of_the_other():
    network = small_model(model="content", context_length=2)
    model, times = Forecaster(network), np.arange(4.0)
    mover, donor = np.float32(np.random.default_rng(0).normal(size=(2, 3, 2, 3)))
    position = model.mean_path(mover, times[:2], times)["position"]
    content = network.content_encoder(donor, None)[0].numpy()
    inputs = np.concatenate([position, content[:, None].repeat(4, 1)], -1)
    expected = network.decoder(inputs.reshape(12, -1))[0].numpy().reshape(3, 4, 3)
    np.testing.assert_allclose(
        model.swap_content(mover, times[:2], times, donor), expected, atol=1e-5
    )


def test_reproduce_trains_resumes_and_tabulates(tmp_path, uncompiled):
    flags = ["--datasets=balls_radii", "--novariants", "--num_steps=2", "--num_sequences=60"]
    assert reproduce.main([*flags, f"--run_dir={tmp_path}"]) == 0
    path = tmp_path / "balls_radii_content_num_sequences60_num_steps2" / "metrics.json"
    metrics, written = json.loads(path.read_text()), path.stat().st_mtime_ns
    assert reproduce.main([*flags, f"--run_dir={tmp_path}", f"--output={tmp_path / 'docs'}"]) == 0
    assert path.stat().st_mtime_ns == written
    text = (tmp_path / "docs" / "results.md").read_text()
    assert f"| `balls_radii` | {metrics['test']['mse']:.5f} (0.0172) |" in text
    assert (tmp_path / "docs" / "balls_radii_content_swap.png").exists()
    assert len(metrics["test"]["analysis"]["extrapolation"]["over_time"]["mse"]) == 30
