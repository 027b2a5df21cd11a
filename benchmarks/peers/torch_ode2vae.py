"""ODE2VAE in PyTorch and torchdiffeq, with our networks and our closed-form trace."""

import itertools
import math
from types import SimpleNamespace

import torch
import torchdiffeq
from torch import Tensor, nn
from torch.nn import functional

from benchmarks import contender
from benchmarks.peers import common


def log_normal(value: Tensor, mean: Tensor | float, log_variance: Tensor) -> Tensor:
    square = (value - mean) ** 2 * torch.exp(-log_variance)
    return -0.5 * (square + log_variance + math.log(2 * math.pi)).sum(-1)


class Encoder(nn.Module):
    """Maps `[row, frame, value]` to a mean and a log-variance."""

    def __init__(self, config: SimpleNamespace, num_frames: int, size: int) -> None:
        super().__init__()
        self.num_frames, self.image = num_frames, config.network == "conv" and config.shape[2:4]
        if self.image:
            widths = [num_frames, *(config.encoder_filters * 2**index for index in range(4))]
            kernel = config.encoder_kernel
            blocks = [
                (nn.Conv2d(a, b, kernel, 2, kernel // 2), nn.BatchNorm2d(b), nn.ReLU(inplace=True))
                for a, b in itertools.pairwise(widths)
            ]
            self.trunk = nn.Sequential(*itertools.chain(*blocks), nn.Flatten())
            features = widths[-1] * math.prod(self.image) // 256
        else:
            inputs = num_frames * math.prod(config.shape[2:])
            self.trunk = common.dense([inputs, *config.encoder_units], config.activation)
            features = config.encoder_units[-1]
        self.head = nn.Linear(features, 2 * size)

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames[:, : self.num_frames]
        if self.image:
            frames = frames.unflatten(-1, self.image).contiguous(memory_format=torch.channels_last)
        return self.head(self.trunk(frames)).unflatten(-1, (2, -1))


def make_decoder(config: SimpleNamespace) -> nn.Module:
    """Its last output, with decoded noise, is the log-variance."""
    if config.network != "conv":
        size = math.prod(config.shape[2:]) + (config.noise == "decoded")
        trunk = common.dense([config.latent_dim, *config.decoder_units], config.activation)
        return nn.Sequential(trunk, nn.Linear(config.decoder_units[-1], size))
    seed, kernel = (8, config.shape[2] // 8, config.shape[3] // 8), config.decoder_kernel
    widths = [8, *(config.decoder_filters * factor for factor in (4, 2, 1))]
    blocks = [
        (
            nn.ConvTranspose2d(a, b, kernel, 2, kernel // 2, 1),
            nn.BatchNorm2d(b),
            nn.ReLU(inplace=True),
        )
        for a, b in itertools.pairwise(widths)
    ]
    return nn.Sequential(
        nn.Linear(config.latent_dim, math.prod(seed)),
        nn.Unflatten(1, seed),
        *itertools.chain(*blocks),
        nn.ConvTranspose2d(widths[-1], 1, kernel, 1, kernel // 2),
        nn.Flatten(),
    )


class Field(nn.Module):
    """Two hidden layers with Gaussian weights, drawn once for a whole solve."""

    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.size, self.relu = config.latent_dim, config.field_activation == "relu"
        sizes = [2 * self.size, *config.field_units, self.size]
        layers = [nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
        self.means = nn.ParameterList(weight for layer in layers for weight in layer.parameters())
        shapes = [(1,)] if config.field == "tied" else [mean.shape for mean in self.means]
        start = math.log(config.initial_weight_variance)
        self.log_variances = nn.ParameterList(torch.full(shape, start) for shape in shapes)

    def draw(self) -> Tensor:
        """Fixes the weights, and returns their KL for each one."""
        pairs = list(zip(self.means, itertools.cycle(self.log_variances), strict=False))
        self.drawn = [mean + (0.5 * log).exp() * torch.randn_like(mean) for mean, log in pairs]
        first, second, third = self.drawn[::2]
        self.trace_factor = second * (first[:, : self.size] @ third).T
        kl = sum(0.5 * (mean**2 + log.exp() - 1 - log).sum() for mean, log in pairs)
        return kl / sum(mean.numel() for mean in self.means)

    def forward(self, _: Tensor, state: Tensor) -> Tensor:
        hidden, slopes = state[:, :-1], []
        for index in (0, 2):
            hidden = functional.linear(hidden, *self.drawn[index : index + 2])
            hidden = hidden.relu() if self.relu else hidden.tanh()
            slopes.append((hidden > 0).float() if self.relu else 1 - hidden * hidden)
        trace = ((slopes[1] @ self.trace_factor) * slopes[0]).sum(-1, keepdim=True)
        acceleration = functional.linear(hidden, *self.drawn[4:])
        return torch.cat([acceleration, state[:, : self.size], -trace], -1)


class ODE2VAE(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.config, size, context = config, config.latent_dim, config.context_length
        parts = [(context, 2 * size)] if config.encoder == "joint" else [(context, size), (1, size)]
        self.encoders = nn.ModuleList(Encoder(config, *part) for part in parts)
        self.field, self.decoder = Field(config), make_decoder(config)

    def forward(self, frames: Tensor) -> Tensor:
        """Returns the loss of `[batch, time, value]`. The state is velocity, position, log q."""
        config, (count, length, _) = self.config, frames.shape
        # One pass encodes the context and, for the gamma term, every later window.
        windows = frames.unfold(1, config.context_length, 1)[:, : None if config.gamma else 1]
        windows = windows.transpose(2, 3).flatten(0, 1)
        encoded = torch.cat([encoder(windows) for encoder in self.encoders], -1)
        means, log_variances = encoded.unflatten(0, (count, -1)).permute(2, 1, 0, 3)
        start = means[0] + (0.5 * log_variances[0]).exp() * torch.randn_like(means[0])
        state = torch.cat([start, log_normal(start, means[0], log_variances[0])[:, None]], -1)

        weight_kl = self.field.draw()
        steps = config.steps_per_frame
        grid = torch.arange((length - 1) * steps + 1) * (config.time_per_frame / steps)
        path = torchdiffeq.odeint(self.field, state, grid, method="rk4")[::steps]
        states, log_q = path[..., :-1], path[..., -1]

        outputs = self.decoder(states[..., config.latent_dim :].transpose(0, 1).flatten(0, 1))
        targets = frames.flatten(0, 1)
        if config.noise == "decoded":
            loss = -log_normal(targets, outputs[:, :-1], outputs[:, -1:].sigmoid()).sum()
        else:
            loss = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="sum")
        kl = log_q - log_normal(states, 0.0, torch.zeros(1))
        loss = loss + kl[0].sum() + config.trajectory_kl * kl[1:].sum()
        if config.gamma:
            agreement = log_q[: len(means)] - log_normal(states[: len(means)], means, log_variances)
            loss = loss + config.gamma * agreement.sum()
        return loss / count + config.latent_dim * weight_kl


def main() -> None:
    config = SimpleNamespace(**contender.workload())
    model = ODE2VAE(config).to(memory_format=torch.channels_last)
    frames = torch.rand(config.shape).flatten(2)
    common.serve(model, lambda: model(frames), config.clip_norm)


if __name__ == "__main__":
    main()
