"""Turns `Options` classes into absl flags, and errors into one message and an exit status."""

import atexit
import contextlib
import dataclasses
import gc
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from absl import flags

from vae_zoo.core import compile_cache, display, environment, options, quiet
from vae_zoo.core.errors import DivergenceError, InputError, Notice, Stopped

Given = dict[str, Any]
# A GPU's memory is taken as it is needed. The CPU's is pooled, or every large activation would be
# mapped and paged in again at each step.
_ALLOCATORS = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "TF_CPU_ALLOCATOR_USE_BFC": "true"}
# The two Keras packages spend two seconds loading these, for features that no binary uses.
_UNUSED_EXTRAS = {"keras": ("scipy.signal", "matplotlib.pyplot"), "tf_keras": ("pandas",)}


def run(
    main: Callable[..., int | None],
    description: str | None,
    *option_classes: type[options.Options],
    argv: Sequence[str] | None = None,
) -> int:
    """Runs a binary and returns its exit status: 2 for bad input, 1 for any other failure.

    Args:
        main: Receives one dictionary for each option class, holding only the flags that were
            given, so that it can lay them over a preset.
    """
    silence_tensorflow()
    display.escape_what_stdout_lacks()
    for name, value in _ALLOCATORS.items():
        os.environ.setdefault(name, value)
    # Importing and tracing make millions of lasting objects, which collections would revisit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # Nor need the last one, which would take seconds.
    argv = sys.argv[1:] if argv is None else argv
    if {"-h", "--help", "--helpfull"} & set(argv):
        print(_help(description, option_classes))
        return 0
    try:
        imports = {name: _lean_import(extras) for name, extras in _UNUSED_EXTRAS.items()}
        imports["tensorflow"] = quiet.hiding(quiet.ONEDNN)
        with _plain_notices(), environment.keras_on_tensorflow(), environment.around(imports):
            given = parse(argv, *option_classes)
            with compile_cache.enabled():
                return main(*given) or 0
    except InputError as error:
        return _fail(str(error), 2)
    except (DivergenceError, OSError) as error:
        return _fail(str(error), 1)
    except Stopped as stop:
        return _fail(str(stop), 128 + stop.signal_number)
    except KeyboardInterrupt:
        return _fail("Interrupted. Run the same command to continue.", 130)
    except _memory_errors() as error:
        return _fail(_out_of_memory(error), 1)


def silence_tensorflow() -> None:
    """Hides its start-up notices. This must precede its import, and only a binary may do it."""
    # Only its warnings tell why a GPU did not load.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1" if environment.expects_gpu() else "3")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


def parse(argv: Sequence[str], *option_classes: type[options.Options]) -> list[Given]:
    """Returns the flags given in `argv`, as one dictionary for each class."""
    values = _define(option_classes)
    try:
        _, *positional = values(["", *argv])
    except (flags.Error, UnicodeDecodeError) as error:
        raise InputError(f"{error}\nSee --help for the flags.") from error
    if positional:
        raise InputError(f"Unexpected argument '{positional[0]}'. Write flags as --name=value.")
    return [
        {field.name: values[field.name].value for field in fields if values[field.name].present}
        for fields in _fields(option_classes)
    ]


def require(given: Given, *names: str) -> None:
    for name in names:
        if not given.get(name):
            raise InputError(f"--{name} is required. See --help for the flags.")


class _ListParser(flags.ListParser):
    def __init__(self, kind: type) -> None:
        super().__init__()
        self._kind = kind

    def parse(self, argument: Any) -> list[Any]:
        return [self._kind(item) for item in super().parse(argument)]


class _OptionalParser(flags.ArgumentParser[Any]):
    """Reads a number, or `none`, by which a flag takes back a preset's number."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    def parse(self, argument: str) -> Any:
        return None if argument.lower() == "none" else self._kind(argument)


def _fields(option_classes: Sequence[type[options.Options]]) -> list[list[dataclasses.Field[Any]]]:
    """Returns each class's fields. A name belongs to the first class that has it."""
    return [
        [
            field
            for field in dataclasses.fields(cls)
            if not any(field.name in earlier.names() for earlier in option_classes[:index])
        ]
        for index, cls in enumerate(option_classes)
    ]


def _define(option_classes: Sequence[type[options.Options]]) -> flags.FlagValues:
    # A registry of our own lets several binaries live in one process.
    values = flags.FlagValues()
    definers: dict[type, Callable[..., Any]] = {
        bool: flags.DEFINE_boolean,
        int: flags.DEFINE_integer,
        float: flags.DEFINE_float,
        str: flags.DEFINE_string,
    }
    for fields in _fields(option_classes):
        for field in fields:
            kind = options.scalar_type(field)
            if options.is_tuple(field):
                flags.DEFINE(_ListParser(kind), field.name, None, "", flag_values=values)
            elif field.default is None and kind in (int, float):
                flags.DEFINE(_OptionalParser(kind), field.name, None, "", flag_values=values)
            else:
                definers[kind](field.name, None, "", flag_values=values)
    return values


def _help(description: str | None, option_classes: Sequence[type[options.Options]]) -> str:
    lines = [description or ""]
    for fields in _fields(option_classes):
        for field in fields:
            rule = field.metadata["rule"]
            default = field.default
            if field.type is bool:
                usage = f"--[no]{field.name}"
            else:
                usage = f"--{field.name}={'|'.join(rule.choices) or '...'}"
            if isinstance(default, tuple):
                default = ",".join(map(str, default))
            suffix = "" if default in ("", None) else f" Default: {default}."
            lines += [f"  {usage}", flags.text_wrap(rule.help + suffix, 96, " " * 6)]
    return "\n".join([*lines, "  --flagfile=...", "      Read flags from a file, one a line."])


@contextlib.contextmanager
def _lean_import(extras: Sequence[str]) -> Iterator[None]:
    """What an import makes lasts, so no collection need visit it."""
    with environment.without(*extras):
        yield
    gc.freeze()


@contextlib.contextmanager
def _plain_notices() -> Iterator[None]:
    """Prints each notice once, without the source line that Python adds to a warning."""
    show_other, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, Notice):
            show_other(message, category, *where)
        elif str(message) not in shown:
            shown.add(str(message))
            print(message, file=sys.stderr)

    with warnings.catch_warnings(action="always", category=Notice):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _memory_errors() -> tuple[type[Exception], ...]:
    tensorflow = sys.modules.get("tensorflow")  # Importing it would slow down every other failure.
    return (MemoryError, tensorflow.errors.ResourceExhaustedError) if tensorflow else (MemoryError,)


def _out_of_memory(error: Exception) -> str:
    # TensorFlow puts the cause after the stack of the operation that failed.
    found = re.search(r"(OOM when|Out of memory|Unable to allocate)[^\n]*", str(error))
    cause = f" ({found[0].rstrip('.')})" if found else ""
    return (
        f"Out of memory{cause}.\nWhat was saved before is intact. Lower --batch_size in a new "
        "--run_dir, or --num_samples, or the size of the data. If a GPU is full, end what else "
        "uses it, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
    )


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr)
    return status
