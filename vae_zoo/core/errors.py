"""The failures that a user can act on. Binaries print them without a traceback."""

import contextlib
import warnings
from collections.abc import Iterator


class InputError(ValueError):
    """A bad option, file or array. The message says what was expected and what was found.

    Examples:
        >>> ode2vae_tf.Config(latent_dim=0)
        Traceback (most recent call last):
        vae_zoo.core.errors.InputError: 'latent_dim' must be at least 1, but it is 0.
    """


class DivergenceError(RuntimeError):
    """A computation stopped giving finite numbers.

    Examples:
        >>> issubclass(vae_zoo.DivergenceError, RuntimeError)
        True
    """


class Stopped(KeyboardInterrupt):
    """A signal ended training, after its state was saved."""

    def __init__(self, signal_number: int, step: int) -> None:
        super().__init__(f"Stopped and saved at step {step}. Run the same command to continue.")
        self.signal_number = signal_number


@contextlib.contextmanager
def located(where: object) -> Iterator[None]:
    """Puts `where`, usually a file's name, in front of an `InputError`'s message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


class Notice(UserWarning):
    """Says what a reader left out, split or assumed."""


def notice(message: str) -> None:
    warnings.warn(message, Notice, stacklevel=2)
