import itertools
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import ode2vae_tf
from ode2vae_tf import InputError, evaluate, import_original, train
from ode2vae_tf.original import checkpoint
from ode2vae_tf.store import runs
from tests.helpers import PARITY


def import_case(case, activation, run_dir):
    flags = [f"--checkpoint={PARITY / case / 'model'}", f"--activation_fn={activation}"]
    return import_original.main([*flags, f"--run_dir={run_dir}"])


def write_checkpoint(prefix, values):
    tensors = [tf.constant(value, tf.float32) for value in values.values()]
    names = list(values)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors
    )
    return prefix


def vector_weights(encoder, decoder, field, features=7, latent=2, context=4):
    """Returns random weights under the original's names, for any hidden layers."""
    shapes = {"f/S": (1,)}
    for scope, sizes, heads in (
        ("enc_s0", [features, *encoder], [latent, latent]),
        ("enc_v0", [context * features, *encoder], [latent, latent]),
        ("dec", [latent, *decoder], [features, 1]),
    ):
        layers = [*itertools.pairwise(sizes), *((sizes[-1], head) for head in heads)]
        for index, shape in enumerate(layers):
            name = f"{scope}/fully_connected" + (f"_{index}" if index else "")
            shapes |= {f"{name}/weights": shape, f"{name}/biases": shape[1:]}
    for index, shape in enumerate(zip([2 * latent, *field], [*field, latent], strict=True)):
        shapes |= {f"f/w{index}": shape, f"f/b{index}": shape[1:]}
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.3, shape) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("case", "activation"), [("mocap", "tanh"), ("balls", "relu"), ("mnist", "relu")]
)
def test_the_saved_model_gives_the_recorded_mean_path(case, activation, tmp_path):
    assert import_case(case, activation, tmp_path) == 0
    values = np.load(PARITY / case / "values.npz")
    serve = tf.saved_model.load(tmp_path / "saved_model").signatures["serving_default"]
    length = runs.read(runs.at(tmp_path)).config.context_length
    shape = length, *serve.structured_input_signature[1]["context"].shape[2:]
    times = np.tile(values["t"].astype(float), (3, 1))
    context = values["x"][:, : shape[0]].reshape(3, *shape)
    outputs = serve(context=context, context_times=times[:, : shape[0]], times=times)
    for ours, theirs in (("mean", "x"), ("position", "s"), ("velocity", "v")):
        expected = values[f"eval/{theirs}_mean_path"]
        np.testing.assert_allclose(np.reshape(outputs[ours], expected.shape), expected, atol=1e-3)


def test_an_imported_run_is_evaluated_and_trained_further_but_never_overwritten(
    tmp_path, capsys, uncompiled
):
    old, new, data = tmp_path / "old", tmp_path / "new", tmp_path / "walks.npz"
    values = np.load(PARITY / "mocap" / "values.npz")
    np.savez(data, observations=values["x"])
    assert import_case("mocap", "tanh", old) == 0
    assert evaluate.main([f"--run_dir={old}", f"--data={data}"]) == 0
    figures = json.loads((old / "metrics.json").read_text())["other"][str(data.resolve())]
    expected = np.mean((values["eval/x_mean_path"] - values["x"]) ** 2)
    assert figures["mse_mean_path"] == pytest.approx(expected, rel=1e-4)

    flags = [f"--data={data}", "--num_steps=2", "--learning_rate=1e-4", "--objective=original"]
    assert train.main([*flags, f"--init_from={old}", f"--run_dir={new}"]) == 0
    before, after = (ode2vae_tf.load(run).network.trainable_variables for run in (old, new))
    assert all(
        0 < np.abs(a.numpy() - b.numpy()).max() < 1e-3 for a, b in zip(before, after, strict=True)
    )

    assert train.main([*flags, f"--run_dir={old}"]) == 2
    assert "holds imported weights" in capsys.readouterr().err
    assert import_case("balls", "relu", old) == 2


@pytest.mark.parametrize("depth", [0, 1, 3, 11])
def test_sizes_come_from_the_shapes(depth, tmp_path):
    weights = vector_weights([5] * depth, [6] * (depth + 1), [9] * depth)
    model = checkpoint.load(write_checkpoint(tmp_path / "model", weights), "tanh").model
    config = model.config
    assert (config.latent_dim, config.context_length, model.spec.event_shape) == (2, 4, (7,))
    assert (config.encoder_units, config.field_units) == ((5,) * depth, (9,) * depth)
    hidden = np.ones((1, 2))
    for index in range(depth + 2):
        name = "dec/fully_connected" + (f"_{index}" if index else "")
        output = hidden @ weights[f"{name}/weights"] + weights[f"{name}/biases"]
        hidden = np.tanh(output)
    np.testing.assert_allclose(model.decoder(tf.ones([1, 2]))[0], output, atol=1e-5)


def test_a_deterministic_field_imports(tmp_path):
    weights = vector_weights([5], [5], [9])
    del weights["f/S"]
    for index, layer in enumerate(["f/fully_connected", "f/fully_connected_1"]):
        weights[f"{layer}/weights"] = weights.pop(f"f/w{index}")
        weights[f"{layer}/biases"] = weights.pop(f"f/b{index}")
    config = checkpoint.load(write_checkpoint(tmp_path / "model", weights), "relu").model.config
    assert (config.field, config.field_units) == ("deterministic", (9,))


@pytest.mark.parametrize("name", ["", "model", "model.index", "model.data-00000-of-00001"])
def test_any_of_a_checkpoints_names_finds_it(name):
    assert checkpoint.find_prefix(PARITY / "mocap" / name) == PARITY / "mocap" / "model"


@pytest.mark.parametrize("ending", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_truncated_checkpoint_is_named(ending, share, tmp_path):
    path = shutil.copytree(PARITY / "mocap", tmp_path / "case") / f"model.{ending}"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        checkpoint.load(path, "tanh")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda _: {"dense/kernel": np.ones((2, 2))},
            "not a checkpoint of the original.*dense/kernel",
        ),
        (lambda w: w | {"f/b0": np.ones(3)}, r"'f/b0' should be \(9,\), but it is \(3,\)"),
        (lambda w: w | {"enc_c/weights": np.ones(3)}, "'enc_c/weights' should be absent"),
        (lambda w: w | {"f/S": [np.nan]}, "diverged"),
    ],
)
def test_another_models_checkpoint_is_named(change, message, tmp_path):
    prefix = write_checkpoint(tmp_path / "model", change(vector_weights([5], [5], [9])))
    with pytest.raises(InputError, match=message):
        checkpoint.load(prefix, "tanh")
