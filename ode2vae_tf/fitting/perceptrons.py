"""Small networks in NumPy, with their gradients. Arrays are float32, `[member, row, unit]`.

At this size, TensorFlow would spend longer compiling than NumPy does training.
"""

import itertools
from collections.abc import Sequence

import numpy as np

Tape = list[tuple[np.ndarray, np.ndarray | None]]
_MOMENTUM, _MEMORY, _STEPS_PER_BASIS, _DECAY = 0.9, 0.98, 20, 0.01
_MOST_OVER_USUAL = 4.0


def initial(rng: np.random.Generator, count: int, sizes: Sequence[int], gain: float) -> list:
    """Returns layers that end in a bias. `gain` scales the last."""
    layers = []
    for inputs, outputs in itertools.pairwise(sizes):
        scale = np.append(np.full(inputs, inputs**-0.5), 0.5)[:, None]
        layers.append((scale * rng.normal(size=(count, inputs + 1, outputs))).astype(np.float32))
    layers[-1][:, -1] = 0
    layers[-1] *= gain
    return layers


class Perceptron:
    """Adds up the gradients of many calls, and then takes one step down them."""

    def __init__(self, layers: Sequence[np.ndarray]) -> None:
        self.layers = [layer.astype(np.float32) for layer in layers]
        self._optimisers = [Soap() for _ in layers]
        self._begin()

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, Tape]:
        tape: Tape = []
        gate = None
        for layer in self.layers:
            if tape:
                gate = np.tanh(values)
                gate += 1
                values *= gate
            tape.append((values, gate))
            values = values @ layer[:, :-1]
            values += layer[:, -1:]
        return values, tape

    def pull(self, tape: Tape, gradient: np.ndarray) -> np.ndarray:
        """Takes the gradient by one call's outputs to that by its inputs."""
        for index, (inputs, gate) in reversed(list(enumerate(tape))):
            self._pairs[index].append((inputs, gradient))
            gradient = gradient @ self._transposed[index]
            if gate is not None:
                slope = 2 - gate
                slope *= inputs
                slope += gate
                gradient *= slope
        return gradient

    def gradients(self) -> list[np.ndarray]:
        found = []
        for pairs in self._pairs:
            inputs, pulls = (np.concatenate(part, 1) for part in zip(*pairs, strict=True))
            ones = np.ones((1, pulls.shape[1]), np.float32)
            found.append(np.concatenate([inputs.swapaxes(1, 2) @ pulls, ones @ pulls], 1))
        return found

    def descend(self, rate: float) -> None:
        steps = zip(self.layers, self._optimisers, self.gradients(), strict=True)
        for layer, optimiser, gradient in steps:
            layer -= rate * (optimiser.direction(gradient) + _DECAY * layer)
        self._begin()

    def _begin(self) -> None:
        self._pairs: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in self.layers]
        self._transposed = [layer[:, :-1].swapaxes(1, 2).copy() for layer in self.layers]


class Soap:
    """Adam in the eigenvectors of a matrix's gradients (Vyas et al. 2024)."""

    def __init__(self) -> None:
        self._count = 0
        self._mean = self._square = self._left = self._right = np.zeros((), np.float32)
        self._usual = np.ones(1)
        self._bases: list[np.ndarray] = []

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        gradient = self._limited(np.nan_to_num(gradient, posinf=0, neginf=0))
        self._left = _MEMORY * self._left + gradient @ gradient.mT
        self._right = _MEMORY * self._right + gradient.mT @ gradient
        if self._count < _STEPS_PER_BASIS / 2 or self._count % _STEPS_PER_BASIS == 0:
            self._turn()
        self._count += 1
        left, right = self._bases
        self._mean = _MOMENTUM * self._mean + (1 - _MOMENTUM) * gradient
        self._square = _MEMORY * self._square + (1 - _MEMORY) * (left.mT @ gradient @ right) ** 2
        mean = left.mT @ self._mean @ right / (1 - _MOMENTUM**self._count)
        size = np.sqrt(self._square / (1 - _MEMORY**self._count)) + 1e-12
        return np.asarray(left @ (mean / size) @ right.mT)

    def _limited(self, gradient: np.ndarray) -> np.ndarray:
        """One wild gradient would stay in the running means for hundreds of steps."""
        size = np.linalg.norm(gradient.astype(float), axis=(1, 2), keepdims=True) + 1e-30
        allowed = np.minimum(size, _MOST_OVER_USUAL * self._usual)
        self._usual = _MOMENTUM * self._usual + (1 - _MOMENTUM) * allowed
        return np.asarray(gradient * (allowed / size), np.float32)

    def _turn(self) -> None:
        grams = self._left, self._right
        new = [np.linalg.eigh(gram.astype(float))[1].astype(np.float32) for gram in grams]
        if old := self._bases:
            self._square = (new[0].mT @ old[0]) ** 2 @ self._square @ (old[1].mT @ new[1]) ** 2
        self._bases = new
