"""Our model against the values in tests/parity, which the original recorded."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

from ode2vae_tf import compare_original
from ode2vae_tf.config import ORIGINAL_FAULTS
from ode2vae_tf.models import modes, objective
from ode2vae_tf.original import checkpoint, parity
from ode2vae_tf.original import objective as original_objective
from tests.helpers import PARITY, moments, noise_for, normal_kl, random_batch, small_model

CASES = {"mocap": "tanh", "balls": "relu", "mnist": "relu"}


@pytest.mark.parametrize("case", CASES)
def test_every_recorded_quantity_matches_in_both_modes(case):
    activation, differences = parity.compare(PARITY / case)
    assert activation == CASES[case]
    assert [difference for difference in differences if not difference.ok] == []
    recorded = {
        name for name in np.load(PARITY / case / "values.npz") if name.startswith(("eval", "train"))
    }
    assert recorded <= {difference.quantity for difference in differences}


def test_each_gradient_matches_on_its_own_scale():
    recorded = dict(np.load(PARITY / "mocap" / "values.npz"))
    ours = parity.measure(checkpoint.load(PARITY / "mocap", "tanh"), recorded, "train")
    for name in (name for name in recorded if "/grad/" in name):
        assert np.linalg.norm(ours[name] - recorded[name]) < 1e-3 * np.linalg.norm(
            recorded[name]
        ), name


def test_the_command_fails_on_a_difference(tmp_path, capsys):
    case = shutil.copytree(PARITY / "mocap", tmp_path / "case")
    values = dict(np.load(case / "values.npz"))
    values["eval/s"][0, 5, 1] += 1e-3
    np.savez(case / "values.npz", **values)
    assert compare_original.main([f"--case={case}", "--activation_fn=tanh"]) == 1
    (failure,) = (line for line in capsys.readouterr().out.splitlines() if "FAIL" in line)
    assert failure.split()[:3] == ["eval/s", "absolute", "1.0e-03"]


def test_what_each_fault_changes():
    batch = random_batch((4, 4, 1))
    model = small_model((4, 4, 1), "bernoulli", gamma=0.5, trajectory_kl=1, field_units=(5, 5))
    model.decoder.location.bias.assign(np.full(16, -12.0))  # Confidently wrong pixels.
    mode = modes.for_inference(model.config)
    draw = model.draw(batch, noise_for(model, 1, 4), mode)

    def loss(*faults):
        model.config = model.config.replace(faults=faults)
        return original_objective.terms(model, batch, draw, mode)["loss"].numpy()

    terms = objective.terms(model, batch, draw, mode, consistency=True)
    posteriors = [moments(q) for q in draw.posterior[:2]]
    log_q = draw.path.log_density.numpy()[0]
    log_p = objective.log_standard_normal(tf.concat(draw.path[:2], -1)).numpy()[0]
    # Without faults, it differs from ours only by sampling the initial state's KL.
    sampling = log_q[:, 0] - log_p[:, 0] - sum(normal_kl(*q) for q in posteriors)
    np.testing.assert_allclose(loss(), objective.loss(model, terms) + sampling, rtol=1e-5)

    log_scales = sum(np.log(scale).sum(-1) for _, scale in posteriors)
    windows = objective.encode_windows(model, batch, mode, 3)
    last_window = objective.log_encoder_density(draw, windows).numpy()[0, :, -1]
    x, p = batch.observations.numpy(), draw.frames.mean().numpy()[0].astype(float)
    changes = {
        "density": (6 + 0.5 * 4) * log_scales,
        "window": 0.5 * (log_q[:, 4:].sum(-1) + last_window),
        "likelihood": -(x * np.log1p(1e-5 / p) + (1 - x) * np.log1p(1e-5 / (1 - p))).sum(
            (1, 2, 3, 4)
        ),
        "weight_count": terms["weight_kl"] * (2 / (5 * (6 + 10 + 3) + 2) - 2 / 67),
    }
    for fault in ORIGINAL_FAULTS:
        np.testing.assert_allclose(loss(fault) - loss(), changes[fault], rtol=1e-3, atol=2e-3)
