"""A run on a driven table: choose a law, test its free run, then fit it to all the rows."""

from collections.abc import Sequence

from ode2vae_tf.config import Config
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data import timelines, traits
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.data.timelines import Timeline
from ode2vae_tf.identify.machines import widths
from ode2vae_tf.identify.machines.machine import Machine
from ode2vae_tf.identify.machines.search import error_of
from ode2vae_tf.identify.machines.study import FOUND, Study, is_short
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import assess, conclude, fit_law
from ode2vae_tf.reports import console
from ode2vae_tf.scoring import arx
from ode2vae_tf.store import fingerprints, runs, seen, weights
from vae_zoo.core.errors import DivergenceError
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training.checkpoints import Position


def fit(job: jobs.Job, splits: Splits, config: Config) -> Forecaster:
    """It takes a few minutes, and starts again if it is stopped."""
    run, fingerprint = job.run, fingerprints.of(splits, config.data)
    open_options = set(FOUND) - config.given
    guess = traits.interpolation(splits.train)
    config = fit_law.settled(
        job, splits, config, FOUND, control_interpolation=guess, likelihood="gaussian"
    )
    if job.resumed and job.is_finished():
        return conclude.reopened(job, config)
    if "control_interpolation" in open_options:
        config = config.replace(control_interpolation=guess)
    spec = fit_law.spec_of(splits, config)
    whole = timelines.of_splits(splits, spec)
    known = timelines.before_test(whole)
    console.describe_data(job.console, spec, splits)
    job.console.print("Fitting laws of motion to free runs of the machine.")
    study = Study(config.settled(), spec, specs.measure(splits.train, spec, config.scaling))
    members = _chosen(job, study, known, open_options, "Before the test part")
    best = Position(config.num_steps, error_of(study.chosen))
    members = study.polished(members, known)
    model = _built(study, members, known)
    runs.replace_record(run, runs.Record(model.config, spec, fingerprint))
    runs.write_baseline(run, model.network.baseline)
    weights.keep(model.network, run, best)
    figures = {}
    if job.publishes:
        figures = assess.test(model, splits, run.figures, config, seed=config.seed)
    if config.refit and splits.recording is not None:
        if is_short(whole):  # The test part may hold what the others lack.
            members = _chosen(job, study, whole, open_options, "Whole record")
        model = _built(study, study.polished(members, whole), whole)
        fit_law.keep_refit(run, model, fingerprint, best)
        seen.keep(runs.refit_of(run), whole)
    return conclude.publish(job, model, splits, figures, "error", best)


def _chosen(
    job: jobs.Job, study: Study, rows: Sequence[Timeline], open_options: set[str], title: str
) -> list[Machine]:
    members = study.choose(rows, open_options)
    laws = [
        (one[0].trimmed().describe(), int(one[0].is_free.sum()), error_of(one), one is study.chosen)
        for one, *_ in study.found
    ]
    console.print_candidates(job.console, f"{title}, with --stride={study.stride}", laws)
    return members


def _built(study: Study, members: Sequence[Machine], rows: Sequence[Timeline]) -> Forecaster:
    if members[0].error == float("inf"):
        raise DivergenceError("No law gave a finite free run. Check the table for wild values.")
    model = Forecaster(study.model(members, rows))
    widths.calibrate(model.network, model.predictor, rows, study.optimism)
    model.network.baseline = arx.fit(rows, model.network.spec.frame_gap)
    return model
