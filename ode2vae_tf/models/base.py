"""The one model: a posterior says where the state is, a flow moves it, and a sensor shows it."""

from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from ode2vae_tf.config import Config
from ode2vae_tf.data.spec import DataSpec
from ode2vae_tf.models.intervals import Calibration
from ode2vae_tf.networks.scaler import Scaler
from ode2vae_tf.solvers.drive import Drive
from vae_zoo.core import devices

# Of a frame. Times that differ by less are the same.
ROUNDING = 1e-3
# Frames from the context. The longest horizon takes more than its count if it skips days.
REACH = 400_000
Tensors = dict[str, tf.Tensor]
TIMES = tf.TensorSpec([None, None], tf.float64, "times")


class Sampling(NamedTuple):
    """`spreads` multiply the doubts about the weights and the state, and the process noise."""

    count: tf.Tensor
    seed: tf.Tensor
    spreads: tf.Tensor


SAMPLING = Sampling(
    tf.TensorSpec([], tf.int32, "num_samples"),
    tf.TensorSpec([2], tf.int32, "seed"),
    tf.TensorSpec([3], tf.float64),
)


class Posterior(Protocol):
    """Attributes:
    history, memory: The most rows of a context that it uses, and those that are nearly as good.
    reads_history: Whether it takes any number of rows, at any gaps, and gains from more.
    stride: The rows that it averages to one frame.
    """

    history: int
    reads_history: bool
    stride: int

    @property
    def memory(self) -> int: ...

    def used(self, rows: Any) -> Any:
        """Returns the part of `[batch, row, ...]` that it takes."""

    def infer(self, context: tf.Tensor, given: tf.Tensor, drive: Drive | None) -> Tensors:
        """Returns a belief about the state, from which the flow starts."""

    def misfit(self, belief: Tensors) -> tf.Tensor | None:
        """Returns how many times the usual ones each context's errors are, if it can tell."""


class Flow(Protocol):
    """A field with its solver. A path has the sensor's "latents" and "content", by sample.

    Attributes:
        difference: A time that is short against a period.
        compiles_from: The rows ahead from which XLA pays for its compilation.
        traces_itself: Whether it keeps its solver in one graph, and needs none around its methods.
    """

    state_size: int
    difference: float
    compiles_from: float
    traces_itself: bool

    def follow(
        self,
        belief: Tensors,
        times: tf.Tensor,
        drive: Drive | None,
        sampling: Sampling | None,
        described: bool,
        compiled: bool,
    ) -> Tensors:
        """Gives the mean path without `sampling`. If `described`, it adds "position" and so on."""

    def around(self, belief: Tensors, times: tf.Tensor, drive: Drive | None) -> Tensors:
        """Returns the mean path as three samples: a `difference` earlier, then, and later."""


class Sensor(Protocol):
    """`specs` are those of a path's latents and content."""

    @property
    def specs(self) -> tuple[tf.TensorSpec, tf.TensorSpec]: ...

    def show(self, latents: tf.Tensor, content: tf.Tensor, rows_ahead: Any) -> tuple[Any, Any]:
        """Returns `[sample, batch, time, *event]`: frames, and any deviation of scaled noise."""


class Model(keras.Layer):
    """Frames are in the data's units, less the spec's origin.

    Attributes:
        finding: The law and all else that a search found, if it has equations.
        lighting: What carries a clip's changing light on, if it has any.
        baseline: A driven run's linear rival.
        description: One line for people.
    """

    posterior: Posterior
    flow: Flow
    sensor: Sensor

    def __init__(self, config: Config, spec: DataSpec) -> None:
        devices.prepare()
        super().__init__(name="ode2vae")
        self.config, self.spec, self.scaler = config, spec, Scaler(spec)
        self.calibration = Calibration()
        self.finding: Any = None
        self.lighting: Any = None
        self.baseline: Any = None
        self.description = ""

    def drive(self, controls: tf.Tensor, times: tf.Tensor) -> Drive:
        held = self.config.control_interpolation == "hold"
        return Drive(controls, times, held, ROUNDING * self.spec.frame_gap)
