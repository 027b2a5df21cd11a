"""Our side of a race: the step that `train` takes, on random data of the workload's shape."""

import math
import tempfile
from typing import Any

import numpy as np

import ode2vae_tf
import vae_zoo
from benchmarks import contender
from ode2vae_tf.jobs import task as training
from ode2vae_tf.scoring.evaluator import Evaluator
from ode2vae_tf.store import runs, weights
from vae_zoo.core import seeds
from vae_zoo.core.training.loop import Task
from vae_zoo.core.training.step import TrainingStep
from vae_zoo.jobs import task as zoo_training
from vae_zoo.scoring import metrics as zoo_metrics
from vae_zoo.store import weights as zoo_weights


def make_task(package: str, values: np.ndarray, options: dict[str, Any]) -> tuple[Task, Any]:
    with tempfile.TemporaryDirectory() as empty:
        if package == "vae_zoo":
            examples, zoo_config = vae_zoo.Examples(values), vae_zoo.Config(**options)
            vae = zoo_weights.initial(examples, zoo_config, runs.at(empty))
            parts = vae_zoo.Splits(examples, examples, examples)
            return zoo_training.make_task(vae, parts, zoo_metrics.Evaluator(vae)), zoo_config
        shape = (*values.shape[:2], options.pop("num_controls"))
        controls = np.random.default_rng(1).random(shape) if shape[-1] else None
        data, config = ode2vae_tf.Sequences(values, controls=controls), ode2vae_tf.Config(**options)
        model = weights.initial(data, config, runs.at(empty))
        return training.make_task(
            model, ode2vae_tf.Splits(data, data, data), Evaluator(model)
        ), config


def main() -> None:
    options = contender.workload()
    values = np.random.default_rng(0).random(options.pop("shape"), np.float32)
    task, config = make_task(options.pop("package"), values, options)
    take_step = TrainingStep(task.model, task.loss, config, task.jit_compile)
    batch, seed = task.batch_at(0), seeds.stateless(0, "step")

    def step() -> None:
        applied, terms = take_step(batch, seed, 1e-4)
        assert applied, terms

    contender.serve(step, weights=sum(math.prod(w.shape) for w in task.model.trainable_weights))


if __name__ == "__main__":
    main()
