"""A run that finds a law: choose it on the held-out rows, test it, then fit it to all the rows."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from ode2vae_tf import search
from ode2vae_tf.config import Config
from ode2vae_tf.data import spec as specs
from ode2vae_tf.data import timelines, traits
from ode2vae_tf.data.splits import Splits
from ode2vae_tf.fields import choice, own
from ode2vae_tf.fields.base import Field
from ode2vae_tf.inference.forecaster import Forecaster
from ode2vae_tf.jobs import assess, conclude, filming
from ode2vae_tf.jobs.object_study import ObjectStudy
from ode2vae_tf.jobs.study import Study
from ode2vae_tf.reports import console, objects
from ode2vae_tf.search import Candidate, Request
from ode2vae_tf.store import findings, fingerprints, runs, seen, weights
from vae_zoo.core.training import job as jobs
from vae_zoo.core.training.checkpoints import Position
from vae_zoo.core.training.run_dir import RunDirectory

Stage = Callable[[Request], list[Candidate]]
# An object's law says more than a swing's, which must forecast the frames clearly better.
_SWING_WINS = 0.85


def fit(
    job: jobs.Job, splits: Splits, config: Config, field: type[Field] | None, reason: str
) -> Forecaster:
    run, config = job.run, _settled(job, splits, config)
    networks = {"field": own.name_of(field)} if field else {}
    if job.resumed:
        runs.require_same(run, config, splits)
        if networks not in ({}, runs.read(run).networks):
            raise run.refusal("a run with another field")
        if job.is_finished():
            return conclude.reopened(job, config)
        networks = dict(runs.read(run).networks)
    else:
        run.require_unused()
    spec, own_field = _spec_of(splits, config), networks.get("field", "")
    record = runs.Record(config, spec, fingerprints.of(splits, config.data), None, networks)
    whole = timelines.of_splits(splits, spec)
    known = timelines.before_test(whole)
    job.console.print(reason)
    console.describe_data(job.console, spec, splits)
    film = filming.tracked(job.console, whole, config, spec)
    given = splits.train, known, config, spec, own_field
    if film:
        objects.describe(job.console, film, config.pixels_per_unit)

    def searched(name: str, stage: Stage) -> list[Candidate]:
        return _checkpointed(run, record, name, stage, _request(job, config, study, own_field))

    def first_search(name: str) -> list[Candidate]:
        console.describe_signals(job.console, study.signals, study.stride)
        found = searched(name, functools.partial(search.find, study.series(known)))
        console.print_candidates(job.console, found, search.choose(found))
        return found

    study = ObjectStudy(film, *given) if film else Study(*given)
    found = first_search("search_of_objects" if film else "search")
    if isinstance(study, ObjectStudy) and study.is_doubtful:
        error, kept = study.frame_error(search.choose(found), known), (study, found)
        study = Study(*given, is_filmed=True)
        found = first_search("search")
        rival = study.frame_error(search.choose(found), known)
        if not rival < _SWING_WINS * min(error, 1):
            study, found = kept
        objects.print_choice(job.console, error, rival, study is kept[0])
    best = Position(config.num_steps, search.choose(found).error)
    series = study.series(timelines.all_fitted(known))
    found = searched("before_test", functools.partial(search.refitted, found, series))
    model = study.model(search.choose(found), known)
    _keep(run, model, best)
    figures = {}
    if job.publishes:
        figures = assess.test(model, splits, run.figures, config, seed=config.seed)
        if film:
            run.update_metrics({"objects": objects.write(film, model, run.path, run.figures)})
    if config.refit and splits.recording is not None:
        job.console.print(
            "The final equation is fitted to the whole recording; --norefit skips this. Scores "
            "and forecast figures are from the fit that did not see the test part."
        )
        series = study.series(timelines.all_fitted(whole))
        found = searched("refit", functools.partial(search.refitted, found, series))
        tested, model, refit = model, study.model(search.choose(found), whole), runs.refit_of(run)
        runs.replace(refit, record)
        _keep(refit, model, best)
        if model.runs_free:
            seen.keep(refit, whole)
        refit.update_metrics({"finished": True})
        model.before_refit, model.refitted_rows = tested, seen.read(refit)
    model = conclude.publish(job, model, splits, figures, "error", best)
    findings.forget_searches(run)
    return model


def _settled(job: jobs.Job, splits: Splits, config: Config) -> Config:
    """Fills in the open options. A run, once begun, keeps those that it has."""
    chosen: dict[str, Any] = {"calibrate": True, "refit": splits.recording is not None}
    if splits.train.control_names:
        chosen["control_interpolation"] = traits.interpolation(splits.train)
        chosen["likelihood"] = "gaussian"
    if job.resumed:
        chosen = {name: getattr(runs.read(job.run).config, name) for name in [*chosen, "stride"]}
    chosen = {name: value for name, value in chosen.items() if name not in config.given}
    return config.replace(**chosen, encoder=Config.encoder).settled()


def _spec_of(splits: Splits, config: Config) -> specs.DataSpec:
    spec = specs.for_filter(splits.train, config)
    for name in ("validation", "test"):
        specs.require_fit(getattr(splits, name).frames[None], spec, f"{name} data")
        specs.require_controls(getattr(splits, name), spec, f"{name} data")
    return spec


def _request(job: jobs.Job, config: Config, study: Study, own_field: str) -> Request:
    @functools.cache
    def field(size: int) -> Any:
        return own.as_call(choice.for_law(config, own_field, size))

    return Request(
        equations=config.equations,
        per_sequence=config.per_sequence,
        field=field if own_field else None,
        components=study.signals.are_components,
        painted=study.is_painted,
        bodies=study.bodies,
        max_steps=min(config.num_steps, Request.max_steps),
        max_order=config.max_order,
        num_members=config.num_members,
        seed=config.seed,
        progress=job.console.print,
    )


def _checkpointed(
    run: RunDirectory, record: runs.Record, name: str, stage: Stage, request: Request
) -> list[Candidate]:
    """Runs a stage of the search, or as much of it as an earlier process left undone.

    The run begins with the first candidate, so a mistake in its equations leaves nothing behind.
    """

    def keep(found: Sequence[Candidate], is_whole: bool = False) -> None:
        if not run.exists():
            runs.create(run, record)
        findings.keep_search(run, name, found, is_whole)

    found, is_whole = findings.read_search(run, name)
    found = [_with_field(one, request) for one in found]
    if not is_whole:
        found = stage(dataclasses.replace(request, keep=keep, resume=tuple(found)))
        keep(found, is_whole=True)
    return found


def _with_field(found: Candidate, request: Request) -> Candidate:
    """A field's function is not stored."""
    if not found.law.field or not request.field:
        return found
    function = request.field(len(found.law.field.outputs))[0].function
    call = found.law.field._replace(function=function)
    return found._replace(members=tuple(law.replace(field=call) for law in found.members))


def _keep(run: RunDirectory, model: Forecaster, best: Position) -> None:
    runs.write_baseline(run, model.network.baseline)
    weights.keep(model.network, run, best)
