"""What `fit` does around the training loop, in both packages."""

import contextlib
import dataclasses
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import keras
from rich.console import Console

from vae_zoo.core import devices, display, waiting
from vae_zoo.core.errors import InputError
from vae_zoo.core.io import files
from vae_zoo.core.training import loop, watchers
from vae_zoo.core.training import team as teams
from vae_zoo.core.training.checkpoints import Checkpoints, Position
from vae_zoo.core.training.fingerprints import Fingerprint
from vae_zoo.core.training.options import TrainingOptions
from vae_zoo.core.training.run_dir import RunDirectory, identity

Layer = TypeVar("Layer", bound=keras.Layer)


@dataclasses.dataclass(frozen=True)
class Job:
    """One process's part in a run.

    Attributes:
        run: Is this process's alone. It is a temporary one unless `publishes`.
        publishes: Whether to evaluate and export at the end.
        resumed: Whether the run had begun before.
    """

    run: RunDirectory
    team: teams.Team
    console: Console
    publishes: bool
    resumed: bool
    started: float
    callbacks: Sequence[keras.callbacks.Callback] = ()

    def is_finished(self) -> bool:
        """A team goes through the loop once more, in which the chief hands out the weights."""
        has_weights = all(Checkpoints(stage).has_best() for stage in self.run.stages())
        if not self.run.is_finished() or not has_weights:
            return False
        self.console.print(f"{self.run.path} is finished. Choose another --run_dir to train again.")
        return not self.team.is_networked

    def train(
        self, task: loop.Task, options: TrainingOptions, fingerprint: Fingerprint | None
    ) -> Position:
        checksum = zlib.crc32(
            repr((identity(options), fingerprint and fingerprint.values)).encode()
        )
        if self.team.largest(self.team.from_chief(checksum) != checksum):
            raise InputError("The workers' options or data differ. Give each the same command.")
        best = loop.train(task, options, self.run, self.console, self.team, self.callbacks)
        self.console.print(
            f"Keeping step {best.step}, with validation {task.score} {best.score:.4g}."
        )
        return best

    def describe_devices(self) -> str:
        replicas = f", {self.team.size} replicas" if self.team.strategy else ""
        return devices.describe() + replicas

    def finish(self, figures: dict[str, Any], score: str, best: Position) -> None:
        summary = {
            "best_step": best.step,
            f"validation_{score}": best.score,
            "seconds": None if self.resumed else round(time.monotonic() - self.started),
            "device": self.describe_devices(),
        }
        self.run.update_metrics({"test": figures, "training": summary})
        self.console.print(
            f"Done. Metrics, figures, logs and the SavedModel are in {self.run.path}"
        )


@contextlib.contextmanager
def start(
    run_dir: files.PathLike | None,
    open_run: Callable[[files.PathLike], RunDirectory],
    strategy: str,
    verbose: bool,
    callbacks: Any = None,
) -> Iterator[Job]:
    """Claims `run_dir`. Without one, or on a worker that is not the chief, nothing is kept."""
    started, callbacks = time.monotonic(), watchers.checked(callbacks)
    team = teams.assemble(strategy)
    console = display.make_console(verbose and team.is_chief)
    if reason := devices.why_gpu_is_unused():
        console.print(reason)
    with contextlib.ExitStack() as stack:
        kept = run_dir if team.is_chief else None
        path = stack.enter_context(tempfile.TemporaryDirectory()) if kept is None else kept
        run = open_run(path)
        stack.enter_context(run.claim())
        stack.enter_context(waiting.hidden(console.quiet))
        yield Job(run, team, console, kept is not None, run.exists(), started, callbacks)


def undistributed(trained: keras.Layer, blank: Layer) -> Layer:
    """Copies weights out of a strategy, so that evaluation and export need no other worker."""
    blank.set_weights(trained.get_weights())
    return blank
