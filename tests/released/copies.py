"""Finds the stored runs, and copies them to where a test may change them."""

import json
import shutil
from pathlib import Path

STORED = Path(__file__).absolute().parents[1] / "stored"


def runs_with(file):
    """Returns names such as "3b7b915/machine"."""
    return sorted(path.parent.relative_to(STORED).as_posix() for path in STORED.glob(f"*/*/{file}"))


def stored_config(run):
    return json.loads(Path(run, "config.json").read_text())


def copied(name):
    """Puts the run in ./run, and beside it its own file and its arrays, if it has them."""
    run = shutil.copytree(STORED / name, Path("run"), copy_function=shutil.copyfile)
    for folder in (STORED / name.removesuffix("_unfinished"), run):
        for file in (stored_config(run)["options"]["data"], "data.npz"):
            if (folder / file).is_file():
                shutil.copyfile(folder / file, file)
    return run


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
