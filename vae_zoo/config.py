"""Every option of a run. Each field is also a flag of `vae_zoo.train`."""

import dataclasses
from typing import Any, Self

from vae_zoo import kinds
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import MAX_SEED, Options, TableOptions, option
from vae_zoo.core.training.options import TrainingOptions

MODELS = tuple(kinds.MODELS)
FLOW_MODELS = tuple(name for name, kind in kinds.MODELS.items() if kind.num_flows)
AUXILIARY_MODELS = tuple(
    name for name, kind in kinds.MODELS.items() if "Auxiliary" in kind.posterior
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions(TableOptions):
    """Where the examples come from."""

    dataset: str = option("", "mnist, pose or celeba. It also selects the preset.")
    data: str = option("", "A table; .npz, .npy, .mat, HDF5 or netCDF; or a folder of images.")
    data_dir: str = option("", "The folder that holds a named dataset's files.")
    data_seed: int = option(0, "Seeds splitting and binarisation.", minimum=0, maximum=MAX_SEED)
    data_key: str = option("", "Which array of the file, if it holds several.")
    categorical_columns: tuple[str, ...] = option((), "Columns whose numbers name categories.")
    label_column: str = option(
        "",
        "The column or array of the classes, of which any may be missing; or folder, for images.",
    )
    num_labels: int | None = option(
        None, "Train with only so many labels, spread evenly over the classes.", minimum=2
    )
    examples_in_columns: bool = option(False, "The array's last axis counts the examples.")
    event_shape: tuple[int, ...] = option((), "Reshape each example, as in 28,20.", minimum=1)
    image_size: tuple[int, ...] = option(
        (), "Resize image files to HEIGHT,WIDTH, or to this longer side.", minimum=1
    )
    grey: bool = option(False, "Read image files without their colour.")
    split_by: str = option(
        "auto",
        "Whether pose holds out people or random frames, whose neighbours are then in training. "
        "auto takes people, if the files name them.",
        choices=("auto", "person", "frame"),
    )
    cache_dir: str = option("", "For decoded images; ~/.cache/vae_zoo if not given.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset and self.data:
            raise InputError("--dataset and --data both name the data. Give one of them.")
        if len(self.image_size) > 2:
            raise InputError(f"--image_size takes one or two numbers, not {len(self.image_size)}.")
        if self.split_by == "person" and self.dataset != "pose":
            raise InputError("--split_by=person needs --dataset=pose.")
        if self.dataset != "pose":  # Other data has one split, so "frame" is no other run.
            object.__setattr__(self, "split_by", "auto")
        if self.wants_labels and self.dataset not in ("", "mnist"):
            raise InputError(f"--dataset={self.dataset} has no labels.")

    @property
    def wants_labels(self) -> bool:
        return bool(self.label_column or self.num_labels)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What a set of weights means."""

    model: str = option("vae", "See docs/zoo.md.", choices=MODELS)
    latent_dim: int = option(16, "Size of z, and of the auxiliary variable.", minimum=1)
    lower_dim: int = option(0, "Size of a second stochastic layer, between z and x.", minimum=0)
    prior: str = option(
        "auto",
        "p(z): N(0, I), or one that is learned. auto is mixture for a table.",
        choices=("auto", "standard", *kinds.PRIORS),
    )
    num_flows: int = option(4, "Steps of a householder, iaf or planar flow.", minimum=1)
    flow_units: tuple[int, ...] = option(
        (128,), "Hidden layers of each step of IAF or the prior.", minimum=1
    )

    network: str = option("dense", "Kind of encoder and decoder.", choices=("dense", "conv"))
    hidden_units: tuple[int, ...] = option(
        (256, 256), "Layers of the dense encoder and, reversed, of the decoder.", minimum=1
    )
    auxiliary_units: tuple[int, ...] = option(
        (128,), "Layers of the networks that link z and the auxiliary variable.", minimum=1
    )
    activation: str = option(
        "silu", "Of the dense networks.", choices=("crelu", "relu", "silu", "softplus", "tanh")
    )
    batch_norm: bool = option(False, "Normalise the dense encoder's and decoder's layers.")
    filters: int = option(16, "Filters in the conv networks' outermost block.", minimum=1)
    kernel_size: int = option(4, "Kernel side in the conv networks.", minimum=1)
    num_components: int = option(
        0,
        "Dense networks model only so many principal components of Gaussian data, beside a linear "
        "path. 0 is every value.",
        minimum=0,
    )

    likelihood: str = option(
        "auto",
        "auto is bernoulli for binary data and for pixels that are uint8 or within [0, 1], "
        "student for your own tables and vectors, and otherwise gaussian.",
        choices=("auto", "bernoulli", "gaussian", "student"),
    )
    degrees_of_freedom: float = option(10.0, "Of the Student-t likelihood.", above=1)
    binarization: str = option(
        "none",
        "Replace each pixel by a Bernoulli draw: anew in every batch, once, or never.",
        choices=("dynamic", "fixed", "none"),
    )
    noise: str = option(
        "decoded",
        "A Gaussian's standard deviation: decoded for each value of each example above "
        "noise_scale, learned above it, learned freely, or fixed at it. ode2vae_tf's decoded "
        "differs: it is one log-variance in (0, 1) for a whole frame.",
        choices=("decoded", "bounded", "learned", "fixed"),
    )
    noise_scale: float = option(0.01, "In units of the data's own spread.", above=0)
    whiten: bool = option(False, "Decorrelate the dense networks' view of Gaussian data.")
    encoder_limit: float = option(
        0.0,
        "The encoder sees an outlier of Gaussian data shrunk to this root mean square, in units "
        "of the data's spread. 0 is no limit.",
        minimum=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.binarization != "none" and self.likelihood in ("gaussian", "student"):
            raise InputError(f"--likelihood={self.likelihood} needs --binarization=none.")
        if self.model == "iaf" and not self.flow_units:
            raise InputError("--flow_units needs a layer, through which the context enters.")

    @property
    def kind(self) -> kinds.Model:
        return kinds.MODELS[self.model]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(TrainingOptions, ModelOptions, DataOptions):
    """A whole run. `vae_zoo.preset` returns the tuned one for a named dataset.

    Examples:
        >>> vae_zoo.Config(model="iaf", bound="iwae").label
        'iaf_T4_iwae_K5'
    """

    batch_size: int = option(128, "Examples in a batch.", minimum=1)
    optimizer: str = option(
        "soap",
        "soap preconditions each dense layer, and needs fewer steps.",
        choices=("adam", "soap"),
    )
    num_validations: int = option(10, "How many times to validate and save.", minimum=1)
    num_epochs: int | None = option(
        None, "Passes over the training examples, unless --num_steps is given too.", minimum=0
    )
    num_samples: int | None = option(
        None, "K, the draws for each example; 5 for the IWAE bound, or else 1.", minimum=1
    )
    bound: str = option(
        "auto",
        "The mean of K log-weights, or their log-mean-exp. auto is iwae for --model=iwae alone.",
        choices=("auto", "elbo", "iwae"),
    )
    gradient: str = option(
        "auto",
        "dreg: doubly reparameterised, for the IWAE bound with a Gaussian posterior. auto takes "
        "it there.",
        choices=("auto", "dreg", "standard"),
    )
    label_weight: float = option(
        50.0, "Of the classifier's cross-entropy on labelled examples, beside the bound.", minimum=0
    )
    test_samples: int = option(50, "Draws for the test figures at the end of training.", minimum=1)
    init_from: str = option("", "Start from this run's best weights, with its model options.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gradient == "dreg" and not self._allows_dreg:
            raise InputError(
                "--gradient=dreg needs --model=iwae, or vae with --bound=iwae, and no --lower_dim."
            )

    @property
    def is_importance_weighted(self) -> bool:
        return self.bound == "iwae" or (self.bound == "auto" and self.kind.importance_weighted)

    @property
    def bound_samples(self) -> int:
        return self.num_samples or (5 if self.is_importance_weighted else 1)

    @property
    def uses_dreg(self) -> bool:
        return self.gradient != "standard" and self._allows_dreg

    @property
    def label(self) -> str:
        """Names the model with its flow length and sample count, as in "iaf_T4_iwae_K5"."""
        parts = [self.model, *[f"T{self.num_flows}"] * (self.model in FLOW_MODELS)]
        if self.is_importance_weighted != self.kind.importance_weighted:
            parts.append(self.bound)
        return "_".join(parts + [f"K{self.bound_samples}"] * (self.bound_samples > 1))

    @property
    def _allows_dreg(self) -> bool:
        return (
            self.is_importance_weighted and self.kind.has_gaussian_posterior and not self.lower_dim
        )

    def replace(self, **changes: Any) -> Self:
        """Returns a changed copy, in which a new `num_steps` wins over any `num_epochs`."""
        return super().replace(**changes | ({"num_epochs": None} if "num_steps" in changes else {}))
