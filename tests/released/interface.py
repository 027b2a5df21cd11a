"""Describes what a release's manual promises: its names with their arguments, and its flags.

With that release installed, in its folder of tests/stored: python -m tests.released.interface
"""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import pkgutil
import re
from pathlib import Path

# Each owner, and the members that the manual shows.
DOCUMENTED = {
    "ode2vae_tf": "fit load read_sequences load_dataset preset Config Sequences Splits Forecaster "
    "Forecast Prediction Field InputError DivergenceError",
    "ode2vae_tf:Config": "replace",
    "ode2vae_tf:Sequences": "of_unequal_length observations times controls event_shape",
    "ode2vae_tf:Forecaster": "forecast extend simulate rates fill_gaps filled_rows mean_path "
    "sample swap_content evaluate export config",
    "ode2vae_tf:Forecast": "to_frame plot",
    "ode2vae_tf:Prediction": "times mean lower upper source to_frame plot",
    "ode2vae_tf:Field": "create_weights add_bayesian_weight acceleration acceleration_and_trace",
    "vae_zoo": "fit load load_dataset preset run_comparison Config Examples Splits Autoencoder "
    "MODELS InputError DivergenceError",
    "vae_zoo:Config": "replace label",
    "vae_zoo:Examples": "with_labels read labels",
    "vae_zoo:Autoencoder": "encode decode reconstruct sample interpolate score evaluate "
    "log_weights classify class_probabilities impute export config classes",
}
BINARIES = {
    "ode2vae_tf": "train evaluate forecast export generate reproduce import_original "
    "compare_original",
    "vae_zoo": "train evaluate sample score impute export compare",
}
# Callers get these from the library, and never build them.
_RESULTS = ("Forecaster", "Autoencoder", "Field", "Prediction")


def arguments_of(owner, name):
    """As in "a b= :c *d": plain, with a default, by keyword only, and any number."""
    value = getattr(pkgutil.resolve_name(owner), name)
    is_built = inspect.isclass(value) and not issubclass(value, Exception) and name not in _RESULTS
    if dataclasses.is_dataclass(value):
        value = value.__init__
    elif not is_built and not inspect.isroutine(value):
        return ""
    return " ".join(map(_parameter, inspect.signature(value).parameters.values()))


def _parameter(parameter):
    marks = {
        parameter.KEYWORD_ONLY: ":",
        parameter.VAR_POSITIONAL: "*",
        parameter.VAR_KEYWORD: "**",
    }
    optional = "" if parameter.default is parameter.empty else "="
    return marks.get(parameter.kind, "") + parameter.name + optional


def flags_of(binary):
    """As in "--name=a|b", with any choices."""
    with contextlib.redirect_stdout(io.StringIO()) as text:
        importlib.import_module(binary).main(["--help"])
    return " ".join(re.findall(r"^  (--\S+)$", text.getvalue(), re.MULTILINE))


if __name__ == "__main__":
    names = {
        owner: {name: arguments_of(owner, name) for name in members.split()}
        for owner, members in DOCUMENTED.items()
    }
    flags = {
        f"{package}.{name}": flags_of(f"{package}.{name}")
        for package, listed in BINARIES.items()
        for name in listed.split()
    }
    Path("interface.json").write_text(json.dumps({"names": names, "flags": flags}, indent=1) + "\n")
