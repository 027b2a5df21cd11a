"""What the PyTorch contenders share."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import contender

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}


def dense(sizes: Sequence[int], activation: str) -> nn.Sequential:
    layers = [(nn.Linear(*pair), ACTIVATIONS[activation]()) for pair in itertools.pairwise(sizes)]
    return nn.Sequential(nn.Flatten(), *itertools.chain(*layers))


def serve(model: nn.Module, loss: Callable[[], torch.Tensor], clip_norm: float) -> None:
    """Also counts the step's operations in matrix products and convolutions."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(model.parameters(), clip_norm, foreach=True)
        optimizer.step()
        assert value.isfinite()

    with FlopCounterMode(display=False) as counter:
        step()
    count = sum(weight.numel() for weight in model.parameters())
    contender.serve(step, weights=count, flops=counter.get_total_flops())
