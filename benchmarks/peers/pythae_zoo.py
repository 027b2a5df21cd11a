"""pythae's VAE, IWAE and VAE_IAF, around our dense networks."""

import math
from types import SimpleNamespace

import torch
from pythae import models
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from torch import nn

from benchmarks import contender
from benchmarks.peers import common


class Encoder(BaseEncoder):
    def __init__(self, config: SimpleNamespace, size: int) -> None:
        super().__init__()
        self.trunk = common.dense([size, *config.hidden_units], config.activation)
        self.head = nn.Linear(config.hidden_units[-1], 2 * config.latent_dim)

    def forward(self, inputs: torch.Tensor) -> ModelOutput:
        mean, log_variance = self.head(self.trunk(inputs)).chunk(2, -1)
        return ModelOutput(embedding=mean, log_covariance=log_variance)


class Decoder(BaseDecoder):
    def __init__(self, config: SimpleNamespace, size: int) -> None:
        super().__init__()
        self.trunk = common.dense(
            [config.latent_dim, *config.hidden_units[::-1]], config.activation
        )
        self.head = nn.Linear(config.hidden_units[0], size)

    def forward(self, latent: torch.Tensor) -> ModelOutput:
        return ModelOutput(reconstruction=self.head(self.trunk(latent)).sigmoid())


def main() -> None:
    config = SimpleNamespace(**contender.workload())
    size = math.prod(config.shape[1:])
    flow = {
        "n_made_blocks": config.num_flows,
        "n_hidden_in_made": len(config.flow_units),
        "hidden_size": config.flow_units[0],
    }
    kind, settings, own = {
        "vae": (models.VAE, models.VAEConfig, {}),
        "iwae": (models.IWAE, models.IWAEConfig, {"number_samples": config.num_samples}),
        "iaf": (models.VAE_IAF, models.VAE_IAF_Config, flow),
    }[config.model]
    shared = {"input_dim": (size,), "latent_dim": config.latent_dim, "reconstruction_loss": "bce"}
    model = kind(settings(**shared, **own), Encoder(config, size), Decoder(config, size))
    batch = {"data": torch.rand(config.shape[0], size).round()}
    common.serve(model, lambda: model(batch).loss, config.clip_norm)


if __name__ == "__main__":
    main()
