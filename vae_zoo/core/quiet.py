"""Hides the lines that TensorFlow prints at its start although nothing is wrong."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator

_PREAMBLE = rb"(?:WARNING: All log messages before absl::InitializeLog.*\n)?"
# It comes before TensorFlow reads any setting.
ONEDNN = re.compile(_PREAMBLE + rb".*oneDNN custom operations.*\n")
# Error 303 says that there is no driver. A driver that fails gives another.
NO_CUDA = re.compile(
    _PREAMBLE + rb".*failed call to cuInit.*(?:\(303\)|NO_DEVICE).*\n"
    rb"(?:=== Source Location Trace.*\n(?:\S+:\d+\n)*\n?)?"
)
_STDERR = 2


@contextlib.contextmanager
def hiding(lines: re.Pattern[bytes]) -> Iterator[None]:
    """Holds back what is written to the standard error, and then passes on all but `lines`."""
    own = os.dup(_STDERR)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(own, _STDERR)
            os.close(own)
            held.seek(0)
            os.write(_STDERR, lines.sub(b"", held.read()))
