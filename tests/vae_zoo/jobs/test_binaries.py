"""The zoo's binaries from start to finish, at a small size."""

import csv
import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

import vae_zoo
from tests.helpers import ROOT, flags_for
from tests.zoo_helpers import SMALL, bars, small_config
from vae_zoo import compare, evaluate, export, sample, train
from vae_zoo.core import cli
from vae_zoo.jobs.from_flags import from_flags
from vae_zoo.study.plan import plan

pytestmark = pytest.mark.usefixtures("in_tmp_path", "uncompiled")


def read_metrics(run):
    return json.loads(Path(run, "metrics.json").read_text())


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_folder_of_uint8_images_goes_through_every_binary(capsys):
    Path("bars").mkdir()
    for number, image in enumerate(bars(100)):
        iio.imwrite(f"bars/={number}.png", image)
    settings = SMALL | {"num_steps": 400, "hidden_units": (32,), "learning_rate": 0.02}
    flags = ["--data=bars", *flags_for(settings)]
    assert train.main(flags) == 0
    run = "--run_dir=runs/bars_vae"
    first = read_metrics("runs/bars_vae")["test"]
    # No model can beat the entropy of eight equally likely images by much.
    assert first["baselines"]["independent_pixels"] + 15 < first["elbo"] < -0.8 * np.log(8)
    assert first["bound"] == first["elbo"] < -first["nll"]

    assert evaluate.main([run]) == 0
    assert evaluate.main([run, "--data=bars", "--num_examples=7", "--num_samples=5000"]) == 0
    metrics = read_metrics("runs/bars_vae")
    assert metrics["test"]["num_samples"] == 5000
    assert [figures["num_examples"] for figures in metrics["other"].values()] == [7]
    scores = read_csv("runs/bars_vae/scores.csv")
    assert np.mean([float(row["nll"]) for row in scores]) == pytest.approx(
        metrics["test"]["nll"], 1e-3
    )
    assert all(row["example"].startswith("'=") for row in scores)

    assert sample.main([run, "--num_samples=12", "--output=pictures"]) == 0
    drawn = np.load("pictures/samples.npz")
    assert drawn["samples"].shape == (12, 8, 8, 1)
    assert np.abs(drawn["reconstructions"] - drawn["originals"]).mean() < 10
    np.testing.assert_allclose(
        drawn["interpolations"][:, 0], drawn["reconstructions"][:4], atol=0.01
    )
    assert iio.imread("pictures/interpolations.png").std() > 10
    assert export.main([run, "--output=served"]) == 0
    assert Path("served", "saved_model.pb").is_file()

    capsys.readouterr()
    assert train.main([run]) == 0
    assert "is finished" in capsys.readouterr().out
    assert train.main([*flags, "--latent_dim=3"]) == 2
    assert "latent_dim is 2 there and 3 here" in capsys.readouterr().err


def test_constant_columns_just_work_and_outputs_are_in_the_datas_units():
    rng = np.random.default_rng(0)
    data = np.column_stack([1000 + rng.normal(size=(300, 1)) * [50, -0.01], np.full(300, 7.0)])
    model = vae_zoo.fit(data, small_config(num_steps=400, learning_rate=0.02), verbose=False)
    error = np.abs(model.reconstruct(data) - data).mean(0)
    assert (error < [15, 0.003, 0.05]).all()
    assert np.isfinite(model.log_weights(data, 2)).all()
    np.testing.assert_allclose(model.decode(model.encode(data)), model.reconstruct(data), rtol=1e-5)
    with pytest.raises(vae_zoo.InputError, match=r"shape \[example, 3\], but this is \[300, 2\]"):
        model.encode(data[:, :2])


def test_a_run_without_an_encoder_limit_can_start_one_with_it():
    data = np.random.default_rng(0).normal(size=(100, 3))
    free = vae_zoo.fit(data, small_config(), "free", verbose=False)
    config = small_config(init_from="free", encoder_limit=5, learning_rate=1e-9)
    limited = vae_zoo.fit(data, config, verbose=False)
    np.testing.assert_allclose(limited.encode(data), free.encode(data), atol=1e-5)
    np.testing.assert_allclose(limited.encode(1e6 * data), limited.encode(1e7 * data), atol=1e-4)


def test_a_huge_learning_rate_names_its_cause():
    config = small_config(likelihood="gaussian", learning_rate=1e30, max_skipped_steps=2)
    with pytest.raises(vae_zoo.DivergenceError, match=r"(?s)non-finite values.*--learning_rate"):
        vae_zoo.fit(bars(30), config, verbose=False)


def test_compare_selects_on_validation_and_resumes():
    np.save("bars.npy", bars(60))
    settings = {key: value for key, value in SMALL.items() if key != "num_flows"}
    flags = ["--data=bars.npy", "--models=vae", "--compile=none", *flags_for(settings)]
    assert compare.main([*flags, "--seeds=0"]) == 0
    root = Path("runs", "compare_bars")
    first = root / "vae_seed0" / "checkpoints" / "best.npz"
    written = first.stat().st_mtime_ns
    assert compare.main([*flags, "--seeds=0,1"]) == 0
    assert first.stat().st_mtime_ns == written
    seeds = [read_metrics(root / f"vae_seed{seed}") for seed in (0, 1)]
    best = np.argmin([metrics["training"]["validation_loss"] for metrics in seeds])
    (row,) = read_csv(root / "comparison.csv")
    assert (int(row["seed"]), float(row["bound"])) == (best, seeds[best]["test"]["bound"])
    assert {"encode_ms", "decode_ms", "update_ms"} <= row.keys()
    assert "no binarisation" in (root / "comparison.md").read_text()
    assert iio.imread(root / "comparison.png").std() > 10


def test_the_plan_varies_sample_counts_and_flow_lengths():
    labels = [c.label for c in plan(["vae", "iwae", "sdgm", "iaf"], [1, 5], [2, 8], {})]
    assert labels == ["vae", "vae_K5", "iwae", "iwae_K5", "sdgm", "iaf_T2", "iaf_T8"]
    (config,) = plan(["planar"], [3], [2], {"bound": "iwae"})
    assert config.label == "planar_T2_iwae_K3"


@pytest.mark.parametrize(
    ("dataset", "hidden", "latent", "batch", "epochs", "warmup", "rate", "decay", "count"),
    [
        ("pose", (512,) * 4, 16, 16384, 1000, 200, 1e-4, 3e-3, 351_000),
        ("mnist", (200,) * 2, 50, 4096, 5000, 200, 1e-3, 3e-3, 50_000),
        ("celeba", (512,) * 2, 256, 4096, 1000, 0, 1e-3, 0, 100_000),
    ],
)
def test_the_thesis_flags(dataset, hidden, latent, batch, epochs, warmup, rate, decay, count):
    (given,) = cli.parse([f"--flagfile={ROOT}/flags/thesis/{dataset}.flags"], vae_zoo.Config)
    config = from_flags(given)[0]
    assert (config.hidden_units, config.latent_dim, config.batch_size) == (hidden, latent, batch)
    assert (config.num_epochs, config.kl_warmup * epochs, config.clip_norm) == (epochs, warmup, 4)
    assert (config.activation, config.binarization, config.network) == ("crelu", "none", "dense")
    assert (config.learning_rate, config.decay_steps) == (rate, np.ceil(count / batch))
    assert config.decay_rate == pytest.approx(np.exp(-decay))
