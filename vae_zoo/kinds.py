"""What --model can name. A new model is one row here, of a posterior and a prior.

Code is named as "module:name", so that options are checked before TensorFlow loads.
"""

import dataclasses

_POSTERIORS = "vae_zoo.models.posteriors"
_PRIORS = "vae_zoo.models.priors"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """Attributes:
    posterior, prior: Each takes (options, rng) and gives a layer.
    importance_weighted: Whether it trains on the IWAE bound unless --bound says otherwise.
    num_flows: The preset's length of its flow, if it has one.
    """

    posterior: str = f"{_POSTERIORS}:gaussian"
    prior: str = f"{_PRIORS}:standard"
    importance_weighted: bool = False
    num_flows: int = 0

    def shares_weights_with(self, other: "Model") -> bool:
        return (self.posterior, self.prior) == (other.posterior, other.prior)

    @property
    def has_gaussian_posterior(self) -> bool:
        return self.posterior == Model.posterior


MODELS = {
    "vae": Model(),
    "iwae": Model(importance_weighted=True),
    "adgm": Model(posterior=f"{_POSTERIORS}:AuxiliaryPosterior", prior=f"{_PRIORS}:AuxiliaryPrior"),
    "sdgm": Model(posterior=f"{_POSTERIORS}:AuxiliaryPosterior", prior=f"{_PRIORS}:SkipPrior"),
    "householder": Model(posterior=f"{_POSTERIORS}:householder", num_flows=10),
    "iaf": Model(posterior=f"{_POSTERIORS}:inverse_autoregressive", num_flows=4),
    "planar": Model(posterior=f"{_POSTERIORS}:planar", num_flows=8),
}

# What --prior can name. Each takes (options, rng), and gives a layer with `log_prob` and `sample`.
PRIORS = {
    "mixture": "vae_zoo.models.learned_priors:Mixture",
    "flow": "vae_zoo.models.learned_priors:Couplings",
}
