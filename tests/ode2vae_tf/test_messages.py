"""Bad input gives one message and status 2, and leaves nothing behind."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("keys.npz", frames=np.zeros((4, 5, 1)), masks=np.zeros((4, 5, 1)))
    np.savez("short.npz", observations=np.zeros((4, 3, 1)))
    np.savez("vectors.npz", observations=np.zeros((4, 5, 1)))
    np.savez("empty.npz", observations=np.full((4, 5, 1), np.nan))
    np.savez("pickled.npz", observations=np.array([{}], object))
    Path("text.npz").write_text("not an archive")
    for name, config in (
        ("future", {"package": "ode2vae_tf", "format_version": 99}),
        ("alien", {}),
    ):
        Path(name).mkdir()
        Path(name, "config.json").write_text(json.dumps(config))
    Path("used", "checkpoints").mkdir(parents=True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --dataset=projectil", "Did you mean 'projectile'"),
        ("train --solver=euler", "Choose from: dopri5, rk4"),
        ("train --num_steps=many", "num_steps"),
        ("train --num_steps=-1", "at least 0"),
        ("train --field_units=8,x", "field_units"),
        ("train --latent=3", "latent_dim"),
        ("train projectile", "Unexpected argument"),
        ("train --flagfile=none.flags", "none.flags"),
        ("train --num_sequences=100000000", "the limit is 8 GiB"),
        ("train --dataset=mocap_many --data_dir=nowhere", "mocap35.mat: no such file"),
        ("train --data=none.npz", "none.npz: no such file"),
        ("train --data=text.npz", "cannot be read as an .npz"),
        ("train --data=keys.npz", "observations, but it holds frames"),
        ("train --data=pickled.npz", "allow_pickle=False"),
        ("train --data=short.npz", "has 3 frames, and needs more than the context"),
        ("train --data=empty.npz", "missing"),
        ("train --data=vectors.npz --network=conv", "[height, width, channels]"),
        ("train --data=vectors.npz --augment=flip_x", "needs images"),
        ("train --data=vectors.npz --run_dir=used", "already holds 'checkpoints'"),
        ("train --data=vectors.npz --run_dir=text.npz", "cannot be used as a directory"),
        ("train --init_from=nowhere", "not a run directory"),
        ("train --q 3 --latent_dim=4", "--q=3 conflicts with --latent_dim=4"),
        ("train --task bballs --dataset=projectile", "conflicts with --dataset"),
        ("train --q 3 --dataset=projectile", "conflicts with --dataset"),
        ("train --Hf 30 --field_units=8,8", "--Hf=30 conflicts with --field_units=8,8"),
        ("train --num_epoch 3 --num_steps=3", "conflicts with --num_steps"),
        ("train --content_dim=3", "needs --model=content"),
        ("train --network=blobs --num_objects=3", "--latent_dim must be 6, 9"),
        ("train --task mnist --trajectory_kl=0.1", "Add --objective=corrected"),
        ("train --task walking", "Unknown task"),
        ("evaluate", "--run_dir is required"),
        ("evaluate --run_dir=future", "format version 99"),
        ("export --run_dir=alien", "does not describe a run"),
        ("generate --dataset=projectile --output=a.csv", "must end in .npz"),
        ("generate --dataset=cats --output=a.npz", "Unknown dataset"),
        ("reproduce --datasets=pendulum,cats", "Unknown dataset"),
        ("import_original --checkpoint=model --run_dir=a", "--activation_fn is required"),
        ("import_original --checkpoint=none --activation_fn=relu --run_dir=a", "none.index"),
        ("compare_original --case=used", "no values.npz"),
    ],
)
def test_one_message_and_status_2(command, message, capsys):
    binary, *flags = command.split()
    before = set(Path().rglob("*"))
    assert importlib.import_module(f"ode2vae_tf.{binary}").main(flags) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert printed.out == ""
    assert len(printed.err.splitlines()) <= 2
    assert set(Path().rglob("*")) == before
