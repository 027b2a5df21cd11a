"""How every run ends: the export, the figures in the console, and what its backtest showed."""

from typing import Any

from ode2vae_tf.analysis import character, motion, own_parameters
from ode2vae_tf.config import Config
from ode2vae_tf.data import padding, timelines
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.inference import trials
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import opening
from ode2vae_tf.reports import console, recording
from ode2vae_tf.scoring import published
from vae_zoo.core import waiting
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training.checkpoints import Position


def publish(
    job: jobs.Job,
    model: Forecaster,
    splits: Splits,
    figures: dict[str, Any],
    score: str,
    best: Position,
) -> Forecaster:
    """Takes the final model, and the test figures from before any refit."""
    if not job.publishes:
        return model
    model.export(job.run.saved_model)
    console.print_figures(job.console, "Test", figures, published.for_config(model.config))
    opening.add_test(model, figures, model.network.spec.frame_gap)
    if model.backtest:
        console.print_motion(job.console, _measure_motion(job, model, splits, model.backtest))
    if model.law:
        _describe_law(job, model, splits)
    job.finish(figures, score, best)
    console.print_verdict(job.console, figures)
    return model


def reopened(job: jobs.Job, config: Config) -> Forecaster:
    figures = job.run.read_metrics()["test"]
    console.print_figures(job.console, "Test", figures, published.for_config(config))
    model = opening.final_model(job.run)
    if model.law:
        console.print_law(job.console, model.law)
    console.print_verdict(job.console, figures)
    return model


def _describe_law(job: jobs.Job, model: Forecaster, splits: Splits) -> None:
    own = own_parameters.of(model, timelines.of_splits(splits, model.network.spec))
    job.run.update_metrics({"law": model.law.to_dict() | ({"per_sequence": own} if own else {})})
    console.print_law(job.console, model.law)
    if own:
        console.print_own_parameters(job.console, own)
        own_parameters.write(job.run.path / "per_sequence.csv", own)


@waiting.shown("Simulating")
def _measure_motion(job: jobs.Job, model: Forecaster, splits: Splits, backtest: Any) -> Any:
    """Takes the end of the first recording, or of the longest if that is too short."""
    usable = [
        one
        for one in timelines.of_splits(splits, model.network.spec)
        if padding.observed(one.frames).sum() > model.config.context_length
    ]
    longest = max(usable, key=lambda one: one.size)
    last = [one for one in usable if one.name == usable[0].name][-1]
    timeline = last if 4 * last.size > longest.size else longest
    history = model.network.posterior.history
    belief = trials.infer(model.predictor, [trials.Trial.at_end(timeline)], history)
    duration = sum(one.times[-1] - one.times[0] for one in usable)
    found = motion.measure(model, timeline, belief, backtest, duration)
    recording.write_kinematics(model, timeline, belief, job.run.path, job.run.figures)
    if model.law:
        simulation = None
        if not model.network.spec.is_image:
            simulation = character.simulate(model, timeline, belief)
            recording.draw_simulation(model, timeline, simulation, job.run.figures)
        if backtest["learned"] or (simulation and simulation.is_driven_by_noise):
            found |= character.judge(model, belief, simulation)
    if found.get("kind") == "chaotic":
        found |= dict.fromkeys(motion.NAMES)
    job.run.update_metrics({"motion": found})
    return found
