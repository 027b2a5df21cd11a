"""Goes on training networks over a whole recording, once its test figure has been taken."""

import dataclasses

from ode2vae_tf.data import splitting
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.jobs.task import make_task
from ode2vae_tf.models.ode2vae import ODE2VAE
from ode2vae_tf.scoring.evaluator import Evaluator
from ode2vae_tf.store import runs
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training.fingerprints import Fingerprint

_STEPS_SHARE, _RATE_SHARE = 0.25, 0.3


def train(job: jobs.Job, network: ODE2VAE, splits: Splits, fingerprint: Fingerprint | None) -> None:
    """Changes `network`, and keeps its checkpoints apart from those that the test scored."""
    assert splits.recording is not None
    config, run = network.config, runs.refit_of(job.run)
    data = splits.recording.data.with_default_gap(network.spec.frame_gap)
    whole = splitting.prepared(Splits(data, splits.test, splits.test), config)
    if not run.exists():
        runs.create(run, runs.Record(config, network.spec, fingerprint, None, network.blueprints))
    runs.write_calibration(run, network.calibration)
    runs.write_baseline(run, network.baseline)
    options = config.replace(
        num_steps=round(_STEPS_SHARE * config.num_steps),
        learning_rate=_RATE_SHARE * config.learning_rate,
        num_validations=1,
        curriculum=False,
        kl_warmup=0.0,
        selection="last",
    )
    job.console.print("Training goes on over the whole recording. --norefit skips this.")
    task = make_task(network, whole, Evaluator(network), options)
    dataclasses.replace(job, run=run, callbacks=()).train(task, options, fingerprint)
    run.update_metrics({"finished": True})
