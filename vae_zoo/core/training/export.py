"""The `export` command of both packages."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vae_zoo.core import display
from vae_zoo.core.options import Options, option
from vae_zoo.core.training.run_dir import RunDirectory


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    run_dir: str = option("", "The run to export.")
    output: str = option("", "The SavedModel's directory; the run's saved_model if not given.")


def export_run(
    flags: Flags, open_run: Callable[[str], RunDirectory], load: Callable[[Path], Any]
) -> None:
    """`load` gives a run's model. A wrong --run_dir is refused before it imports TensorFlow."""
    run = open_run(flags.run_dir).require_given()
    with run.writing_to(flags.output, run.saved_model) as output:
        load(run.path).export(output)
    display.make_console().print(f"Wrote {output}")
