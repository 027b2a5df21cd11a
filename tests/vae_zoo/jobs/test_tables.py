"""A table with categories, gaps and a few labels, from its file to scores and filled cells."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import vae_zoo
from tests.helpers import flags_for, run_python, without_xla
from tests.zoo_helpers import SMALL, bars, small_config
from vae_zoo import Examples, InputError, impute, score, train
from vae_zoo.core.errors import Notice
from vae_zoo.data import catalog, categories, examples, labels
from vae_zoo.reports import console

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path", "uncompiled"),
    pytest.mark.filterwarnings("ignore::vae_zoo.core.errors.Notice"),
]


def table(count, seed):
    rng = np.random.default_rng(seed)
    kind, width = rng.integers(3, size=count), rng.normal(size=count)
    columns = {
        "width": (1000 + 10 * (width + 8 * kind)).round(2),
        "height": (np.square(kind - 1) + 0.05 * rng.normal(size=count)).round(4),
        "colour": np.array(["red", "=green", "blue"])[kind],
        "ripe": 1 * (kind > 0),
        "fruit": np.array(["plum", "lime", "$fig$"])[kind],
    }
    return pd.DataFrame(columns)


NEW = table(60, 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("fruit"), table(600, 0)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < [0.1, 0.1, 0.1, 0.1, 0.9])
    frame.assign(note=[f"box {row}" for row in range(600)]).to_csv(folder / "fruit.csv")
    settings = SMALL | {"num_steps": 600, "hidden_units": (32,), "learning_rate": 0.02}
    flags = [f"--data={folder}/fruit.csv", f"--run_dir={folder}/run", "--label_column=fruit"]
    with without_xla():
        assert train.main([*flags, *flags_for(settings | {"batch_size": 32})]) == 0
        return folder / "run", vae_zoo.load(folder / "run")


def test_it_finds_the_columns_beats_the_baselines_and_classifies(run):
    spec, figures = run[1].network.spec, json.loads((run[0] / "metrics.json").read_text())["test"]
    assert (spec.columns, spec.level_counts) == (("width", "height", "colour", "ripe"), [3, 2])
    assert (
        len(figures["baselines"]) == 2 and -figures["nll"] > max(figures["baselines"].values()) + 1
    )
    assert run[1].classify(NEW.iloc[:, ::-1]).tolist() == NEW.fruit.tolist()
    limes = run[1].sample(200, label="lime")
    assert np.median(limes[:, 0]) == pytest.approx(1080, abs=10)
    assert {"codes.png", "class_samples.png"} < {path.name for path in run[0].glob("figures/*")}
    with pytest.raises(InputError, match="'label' must be one of"):
        run[1].sample(label="pear")


def test_score_writes_each_row_in_order_and_an_anomaly_stands_out(run):
    odd = NEW.drop(columns="fruit").iloc[:, ::-1].copy()
    odd.loc[7, "height"] = 0.5
    odd.rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    assert score.main([f"--run_dir={run[0]}", "--data=new.csv", "--output=scores.csv"]) == 0
    found = pd.read_csv("scores.csv")
    assert list(found) == ["example", "nll", "z0", "z1", "class", "class_probability"]
    assert found.nll.idxmax() == 7 and (found["class"] == NEW.fruit).drop(7).all()
    np.testing.assert_allclose(found[["z0", "z1"]], run[1].encode(odd), atol=1e-5)


def test_impute_fills_the_gaps_and_keeps_all_else(run):
    gaps = NEW.assign(height=NEW.height[::2], colour=NEW.colour[NEW.index % 3 > 0])
    filled = run[1].impute(gaps)
    pd.testing.assert_frame_equal(filled, NEW, atol=0.25, rtol=0)
    pd.testing.assert_frame_equal(filled.mask(gaps.isna()), gaps)
    gaps.to_csv("gaps.csv", index=False)
    assert impute.main([f"--run_dir={run[0]}", "--data=gaps.csv", "--output=filled.csv"]) == 0
    written = pd.read_csv("filled.csv")
    pd.testing.assert_frame_equal(written, NEW, atol=0.25, rtol=0)


def test_the_saved_model_classifies_samples_a_class_and_imputes(run):
    served = tf.saved_model.load(run[0] / "saved_model").signatures
    rows, seed = np.float32([[1000, np.nan, 2, 0], [1080, 0, np.nan, 1]]), [0, 0]
    assert served["classify"](observations=rows)["name"].numpy().tolist() == [b"plum", b"lime"]
    filled = served["impute"](observations=rows, num_samples=50, seed=seed)["filled"]
    np.testing.assert_allclose(filled, run[1].impute(rows), atol=1e-5)
    drawn = served["sample_class"](label=np.int32([1, 1]), seed=seed)["mean"]
    np.testing.assert_allclose(drawn, run[1].sample(2, label="lime"), rtol=1e-5)


def test_a_new_category_is_improbable_and_says_nothing_of_the_other_cells(run):
    odd = NEW.assign(colour=NEW.colour.mask(NEW.index == 7, "mauve"))
    with pytest.warns(Notice, match="such as 'mauve'"):
        found = run[1].score(odd, 20).nll
    assert found.argmax() == 7 and run[1].impute(odd).colour[7] == "mauve"
    without = run[1].score(odd.replace("mauve", None), 20).nll
    np.testing.assert_allclose(found - without, (NEW.index == 7) * np.log(1e9), atol=1e-3)


def test_baselines_are_printed_with_the_sign_of_the_nll(run, capsys):
    figures = json.loads((run[0] / "metrics.json").read_text())["test"]
    figures |= {"nll": 3.0, "baselines": {"one_student_t": -4.0}}
    console.print_figures(console.display.make_console(), "Test", figures, run[1].network)
    lines = [line for line in capsys.readouterr().out.splitlines() if "NLL" in line]
    assert [re.findall(r"-?\d+\.00", line)[0] for line in lines] == ["3.00", "4.00"]


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, name: frame.to_csv(f"{name}.csv", sep=";", decimal=",", encoding="utf-16"),
        lambda frame, name: frame.to_parquet(f"{name}.parquet"),
        lambda frame, name: frame.to_json(f"{name}.jsonl", orient="records", lines=True),
        lambda frame, name: Path(name).mkdir() or frame.to_parquet(f"{name}/part-0.parquet"),
        lambda frame, name: frame.to_excel(f"{name}.xlsx", index=False, startrow=2, startcol=1),
        lambda frame, name: Path(f"{name}.tsv").write_text(
            "Harvest of 2024\n\n" + frame.to_csv(sep="\t", index=False) + "\n\n"
        ),
    ],
)
def test_a_table_saved_in_another_way_gives_the_same_examples(save):
    frame = NEW.assign(colour=NEW.colour.str.strip("="), height=NEW.height[:50])
    frame.to_csv("clean.csv", index=False)
    save(frame, "other")
    options = vae_zoo.Config(label_column="fruit")
    clean, other = (catalog.read_examples(path, options) for path in sorted(Path().iterdir()))
    np.testing.assert_array_equal(clean.read(), other.read())
    assert (clean.columns, clean.levels) == (other.columns, other.levels)
    assert other.labels.tolist() == NEW.fruit.tolist()


def test_a_bad_table_is_refused_before_tensorflow_loads(run):
    Path("bad.csv").write_text(NEW.to_csv(index=False).replace(str(NEW.width[3]), "oops"))
    NEW.drop(columns="ripe").to_csv("short.csv", index=False)
    program = f"""
import sys
from vae_zoo import score, train
assert train.main(["--data=bad.csv"]) == train.main(["--data=short.csv", "--label_column=y"]) == 2
assert score.main(["--run_dir={run[0]}", "--data=short.csv", "--output=scores.csv"]) == 2
assert "tensorflow" not in sys.modules
"""
    result = run_python("-c", program)
    assert result.returncode == 0, result.stderr
    for message in ("'oops' is not a number", "no column is called 'y'", "'ripe' is missing"):
        assert message in result.stderr


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([0, -1, 2], ["0", "-1", "2"]),
        (np.array([-1.0, np.nan, 0, 1]), ["-1", "", "0", "1"]),
        (np.ma.masked_equal([0, -1, 2], -1), ["0", "", "2"]),
        (["None", None, "NA", "-", "", "a"], ["None", "", "NA", "-", "", "a"]),
        (np.array(["a", np.nan, "b"]), ["a", "", "b"]),
        (["1", "NA", "2.0"], ["1", "", "2"]),
        ([True, None, False], ["True", "", "False"]),
        (np.array([1.0, np.nan, 0]), ["1", "", "0"]),
        (["a", None, "b"], ["a", "", "b"]),
        ([-1, 1, 1], ["-1", "1", "1"]),
        (pd.Series(["b", None, "a"], [5, 3, 1], "category"), ["b", "", "a"]),
    ],
)
def test_unknown_labels(given, words):
    assert categories.as_labels(given).tolist() == words


def test_num_labels_is_even_over_the_classes_and_leaves_none_to_validate():
    splits = examples.split(Examples(np.zeros((200, 1))).with_labels(np.arange(200) % 7 > 0), 0)
    first, second = (labels.thinned(splits, vae_zoo.Config(num_labels=10, seed=n)) for n in (0, 1))
    assert np.unique(first.train.labels, return_counts=True)[1].tolist() == [150, 5, 5]
    assert (first.train.labels != second.train.labels).any() and set(first.validation.labels) == {
        ""
    }


def test_sdgm_learns_from_one_label_a_class():
    images = bars(200, side=4)
    rows = images[:, :, 0].argmax(1)
    config = small_config(model="sdgm", num_labels=4, num_steps=100, learning_rate=0.02)
    model = vae_zoo.fit(images, config, labels=rows, verbose=False)
    assert model.classify(images).tolist() == rows.tolist()


def test_the_run_says_when_it_loses_to_a_baseline(capsys):
    for nll in (3.0, 0.5):
        figures = {"nll": nll, "baselines": {"one_student_t": -1.0, "other": -9.0}}
        console.print_verdict(console.display.make_console(), figures)
    assert capsys.readouterr().out.count("loses to a baseline, one Student-t, by 2 nats") == 1
