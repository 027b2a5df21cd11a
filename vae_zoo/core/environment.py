"""What must be known or set before TensorFlow and Keras load."""

import contextlib
import os
import shutil
from collections.abc import Iterator


def expects_gpu() -> bool:
    """Whether NVIDIA's driver is installed, and its GPUs are not hidden on purpose."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and shutil.which("nvidia-smi") is not None


@contextlib.contextmanager
def keras_on_tensorflow() -> Iterator[None]:
    """If Keras first loads within this, it ignores the backend of keras.json and of the shell."""
    own = os.environ.get("KERAS_BACKEND")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    try:
        yield
    finally:
        os.environ.pop("KERAS_BACKEND", None)
        if own is not None:
            os.environ["KERAS_BACKEND"] = own
