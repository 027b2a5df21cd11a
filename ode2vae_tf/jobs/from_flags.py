"""Builds a run's configuration from the flags given. Loads no TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ode2vae_tf import kinds, presets
from ode2vae_tf.config import Config, ModelOptions
from ode2vae_tf.original import flags as original_flags
from ode2vae_tf.store import runs
from vae_zoo.core.errors import InputError

DEFAULT_DATASET = "projectile"
_INHERITED = (*ModelOptions.names(), "beta_position", "beta_velocity", "solver", "steps_per_frame")
_TABLES: dict[str, Mapping[str, Any]] = {
    "network": kinds.NETWORKS,
    "dynamics": kinds.DYNAMICS,
    "objective": kinds.OBJECTIVES,
}
# Each flag would silently do nothing without an option's value, or another that is listed for it.
_NEEDS = [
    ("content_dim", "model", "content"),
    ("content_drives_field", "model", "content"),
    *(
        (name, option, value)
        for option, table in _TABLES.items()
        for value, kind in table.items()
        for name in kind.own_options
    ),
]


def from_flags(
    given: Mapping[str, Any], original: Mapping[str, Any], run_dir: str = ""
) -> tuple[Config, Path]:
    """Returns the configuration and the run directory, for our flags and the original's."""
    parent = runs.read(runs.at(given["init_from"])).config if given.get("init_from") else None
    # With a parent and no task, the original's flags change only what they name.
    selects_original = bool(original) and (parent is None or "task" in original)
    given = original_flags.merge(original, given, selects_original)
    if selects_original:
        base = Config(**original_flags.settings(original_flags.OriginalFlags(**original))).settled()
    else:
        base = _base(given, parent, run_dir)
    if given.get("data"):
        base = base.replace(dataset="")
    if given.get("model", base.model) != base.model:
        base = presets.as_variant(base, given["model"])
    config = _without_idle_flags(base, given)
    if run_dir:
        return config, Path(run_dir)
    if parent is not None:
        return config, Path("runs", f"{Path(given['init_from']).resolve().name}_continued")
    if original:
        return config, original_flags.run_dir(original, config.subject_id)
    return config, Path("runs", config.dataset or Path(config.data).resolve().stem)


def _base(given: Mapping[str, Any], parent: Config | None, run_dir: str) -> Config:
    """Returns what the flags are laid over: the first of these that applies.

    1. The preset of the data that they name, with the model and solver of `parent`, if any.
    2. The configuration of `parent`.
    3. The configuration stored in `run_dir`.
    4. The default dataset's preset.
    """
    if given.get("dataset") or given.get("data"):
        inherited = {name: getattr(parent, name) for name in _INHERITED if parent}
        dataset = given.get("dataset")
        base = presets.base(dataset, inherited | dict(given)) if dataset else Config()
        return base.replace(**inherited)
    if parent is not None:
        return parent
    if run_dir and runs.at(run_dir).exists():
        return runs.read(runs.at(run_dir)).config
    return presets.base(DEFAULT_DATASET, given)


def _without_idle_flags(base: Config, given: Mapping[str, Any]) -> Config:
    """Lays `given` over `base`, but refuses a change that would have no effect."""
    config = base.replace(**given)
    for name in given:
        if not given[name] or getattr(config, name) in (getattr(base, name), getattr(Config, name)):
            continue
        needs = [(option, value) for flag, option, value in _NEEDS if flag == name]
        if needs and all(getattr(config, option) != value for option, value in needs):
            listed = " or ".join(f"--{option}={value}" for option, value in needs)
            raise InputError(f"--{name} needs {listed}.")
    objective = config.objective_kind
    for name, fixed in objective.fixed_options.items():
        if given.get(name, fixed) != fixed:
            raise InputError(
                f"--{name}={given[name]} conflicts with {objective.title}, which has "
                f"{fixed:g}. Add --objective=corrected."
            )
    return config.replace(**objective.fixed_options)
