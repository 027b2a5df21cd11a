"""Every option of a run. Each field is also a flag of `ode2vae_tf.train`."""

import dataclasses
import math
from typing import Any, Self

from ode2vae_tf import kinds
from ode2vae_tf.equations import parsing
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import MAX_SEED, Options, TableOptions, option
from vae_zoo.core.training.options import TrainingOptions

ACTIVATIONS = ("tanh", "relu", "silu", "softplus", "identity")
ORIGINAL_FAULTS = ("density", "window", "likelihood", "weight_count")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReadingOptions(TableOptions):
    """How to read a user's file."""

    time_column: str = option(
        "", "A table's times, by name or by position from 0; none for evenly spaced rows."
    )
    sequence_column: str = option("", "The columns that name each row's sequence, or none.")
    missing_values: tuple[str, ...] = option(
        (), "A table's codes for a missing value, as in -999,OVER, or none; found if not given."
    )
    control_columns: tuple[str, ...] = option(
        (), "Measured inputs that push the system. They are given to a forecast, never predicted."
    )
    date_format: str = option("", "How a table spells its dates, as in %d/%m/%Y.")
    data_key: str = option("", "Which array of the file holds the observations.")
    image_size: tuple[int, ...] = option(
        (), "Resize a video's frames to HEIGHT,WIDTH, or to this longer side.", minimum=1
    )
    crop: tuple[int, ...] = option(
        (), "Keep TOP,LEFT,HEIGHT,WIDTH of each frame, in pixels, before any resizing.", minimum=0
    )
    grey: bool = option(False, "Read a video without its colour.")

    def __post_init__(self) -> None:
        # A position may be given as a number.
        for name in ("time_column", "sequence_column"):
            object.__setattr__(self, name, _as_text(getattr(self, name)))
        for name in ("columns", "control_columns", "drop_columns", "missing_values"):
            if isinstance(getattr(self, name), list | tuple):
                object.__setattr__(self, name, tuple(map(_as_text, getattr(self, name))))
        super().__post_init__()
        if self.crop and (len(self.crop) != 4 or 0 in self.crop[2:]):
            raise InputError("--crop takes TOP,LEFT,HEIGHT,WIDTH, with a height and a width.")
        if len(self.image_size) > 2:
            raise InputError(f"--image_size takes one or two numbers, not {len(self.image_size)}.")


def _as_text(column: object) -> object:
    return str(column) if type(column) in (int, float) else column


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataOptions(ReadingOptions):
    """Where the sequences come from."""

    dataset: str = option("", "A named dataset, which also selects its preset.")
    data: str = option("", "Your own arrays, table, GIF, video or folder of frames.")
    data_dir: str = option("data", "The folder that holds a named dataset's files.")
    data_seed: int = option(0, "Seeds simulation and splitting.", minimum=0, maximum=MAX_SEED)
    split_by: str = option(
        "auto",
        "Hold out whole sequences of your data, or the end of each. auto takes the end if there "
        "are fewer than three.",
        choices=("auto", "sequence", "time"),
    )
    num_sequences: int | None = option(
        None, "Training sequences to simulate, if not the dataset's own number.", minimum=1
    )
    sequence_length: int = option(10, "Frames in a simulated sequence.", minimum=2)
    resolution: int = option(32, "Side of a simulated frame, in pixels.", minimum=4)
    subject_id: int = option(0, "Which walk of mocap_single.", minimum=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset and self.data:
            raise InputError("--dataset and --data both name the data. Give one of them.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What a set of weights means. `--init_from` carries these over."""

    model: str = option(
        "ode2vae",
        "beta frees beta_position and beta_velocity; content adds a static code.",
        choices=("ode2vae", "beta", "content"),
    )
    latent_dim: int = option(6, "Size of the position, and of the velocity.", minimum=1)
    content_dim: int = option(2, "Size of the static code of --model=content.", minimum=1)
    content_drives_field: bool = option(False, "Give the static code to the field too.")
    static_dim: int = option(
        0,
        "Units that are inferred from the whole context and never move, such as a rod's length. "
        "The field and the decoder see them.",
        minimum=0,
    )
    context_length: int = option(3, "Frames that the encoder sees.", minimum=1)

    network: str = option(
        "dense",
        "Kind of encoder and decoder. blobs suits grey frames of a few bright, round objects. "
        "tracks needs exactly num_objects of them, and is more precise.",
        choices=tuple(kinds.NETWORKS),
    )
    num_objects: int = option(
        1, "Objects in a frame, for blobs, tracks and --dynamics=pairwise.", minimum=1
    )
    encoder: str = option(
        "joint",
        "joint: one network on the context. separate: one for the position, on the first frame, "
        "and one for the velocity, on the context. filter: the same as --method=law.",
        choices=("joint", "separate", "filter"),
    )
    encoder_units: tuple[int, ...] = option((128, 128), "Dense encoder's layers.", minimum=1)
    encoder_pooling: int = option(
        1, "The encoder sees images averaged over squares of this side.", minimum=1
    )
    decoder_units: tuple[int, ...] = option((128, 256), "Dense decoder's layers.", minimum=1)
    activation: str = option("silu", "Of the dense encoder and decoder.", choices=ACTIVATIONS)
    encoder_filters: int = option(16, "Filters in the conv encoder's first layer.", minimum=1)
    decoder_filters: int = option(32, "Filters in the conv decoder's last block.", minimum=1)
    encoder_kernel: int = option(5, "Kernel side in the conv encoder.", minimum=1)
    decoder_kernel: int = option(5, "Kernel side in the conv decoder.", minimum=1)

    dynamics: str = option(
        "dense",
        "The form of the acceleration. dense: a network. linear: a stable linear system with a "
        "bounded correction. potential, pairwise and lagrangian conserve an energy.",
        choices=tuple(kinds.DYNAMICS),
    )
    damping: bool = option(False, "Add a learned friction, which only takes energy away.")
    field: str = option(
        "bayesian",
        "Weights of the acceleration field. bayesian: a variance for each. tied: one variance "
        "for all. deterministic: none.",
        choices=("bayesian", "tied", "deterministic"),
    )
    field_units: tuple[int, ...] = option((64, 64), "The field's hidden layers.", minimum=1)
    field_activation: str = option("tanh", "Of the field.", choices=ACTIVATIONS)
    control_interpolation: str = option(
        "linear",
        "Between their samples, controls go in a straight line or hold their value. It is chosen "
        "from the data if not given.",
        choices=("linear", "hold"),
    )
    time_per_frame: float = option(0.5, "Model time in the data's median gap.", above=0)

    likelihood: str = option(
        "auto",
        "auto is bernoulli for images that are uint8 or within [0, 1], and otherwise gaussian.",
        choices=("auto", "bernoulli", "gaussian"),
    )
    scaling: str = option(
        "feature",
        "A Gaussian model's values are centred and divided by each feature's spread, by one "
        "shared spread, or left as they are.",
        choices=("feature", "shared", "none"),
    )
    noise: str = option(
        "bounded",
        "Gaussian observation noise: fixed at noise_scale, learned above it, learned freely, or "
        "decoded: one log-variance in (0, 1) for each whole frame, as in the original. That is "
        "not vae_zoo's decoded, which gives each value a scale of its own above noise_scale.",
        choices=("fixed", "bounded", "learned", "decoded"),
    )
    noise_scale: float = option(0.1, "Standard deviation of the noise, after scaling.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise == "decoded" and not self.network_kind.flat:
            raise InputError("--noise=decoded needs --network=dense.")
        self.network_kind.check(self)
        shared_out = "num_objects" in self.dynamics_kind.own_options + self.network_kind.own_options
        for name in ("latent_dim", "static_dim"):
            if shared_out and getattr(self, name) % self.num_objects:
                raise InputError(
                    f"--{name} is split among {self.num_objects} objects, so it must be a multiple "
                    f"of that, but it is {getattr(self, name)}."
                )

    @property
    def dynamics_kind(self) -> kinds.Dynamics:
        return kinds.DYNAMICS[self.dynamics]

    @property
    def network_kind(self) -> kinds.Network:
        return kinds.NETWORKS[self.network]

    @property
    def content_size(self) -> int:
        return self.content_dim if self.model == "content" else 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class LawOptions(Options):
    """What only the search for a law takes."""

    equations: str = option(
        "", "Your own equations, whose unknown constants are fitted: x'' = -k*x - c*x'."
    )
    per_sequence: tuple[str, ...] = option(
        (), "Parameters of --equations that each sequence has its own value of."
    )
    angle_columns: tuple[str, ...] = option((), "Values that are angles, in radians or degrees.")
    stride: int | None = option(
        None, "Rows averaged into one before fitting; from the spectrum if not given.", minimum=1
    )
    objects: int | None = option(
        None,
        "How many moving things to track in a video; found if not given. With 0, its strongest "
        "periodic motion is followed instead.",
        minimum=0,
        maximum=6,
    )
    pixels_per_unit: float | None = option(
        None, "The video file's pixels in a unit of length, for tracks and equations.", above=0
    )
    max_order: int = option(8, "The most states of a driven table's law.", minimum=2)
    num_members: int = option(
        8, "The most networks that the forecast of a law may average.", minimum=1
    )

    def __post_init__(self) -> None:
        if isinstance(self.angle_columns, list | tuple):
            object.__setattr__(self, "angle_columns", tuple(map(_as_text, self.angle_columns)))
        super().__post_init__()
        if self.equations:
            parsing.parse(self.equations)
        elif self.per_sequence:
            raise InputError(
                "--per_sequence names parameters of --equations, which is not given. Without "
                "both, the search decides which constants differ between sequences."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SolverOptions(Options):
    solver: str = option(
        "dopri5",
        "dopri5: TFP's adaptive Dormand-Prince, with adjoint gradients. rk4: fixed steps. "
        "leapfrog: cheaper fixed steps that keep the energy, for potential and pairwise.",
        choices=("dopri5", "rk4", "leapfrog"),
    )
    tolerance: float = option(1e-3, "dopri5's error tolerance in training.", minimum=1e-7)
    max_solver_steps: int = option(
        100, "dopri5's budget between two frames in training.", minimum=1, maximum=10**6
    )
    steps_per_frame: int = option(1, "Fixed steps in the data's median gap.", minimum=1)
    max_gradient_growth: float = option(
        0.0,
        "With fixed steps, how many times a sequence's gradient may grow on its way back through "
        "time; 0 for no limit. It keeps chaotic sequences from ruling long windows.",
        minimum=0,
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectiveOptions(Options):
    objective: str = option(
        "corrected",
        "original is the loss of cagatayyildiz/ODE2VAE. It has trajectory_kl=1 and no warm-up.",
        choices=tuple(kinds.OBJECTIVES),
    )
    faults: tuple[str, ...] = option(
        ORIGINAL_FAULTS, "Which faults --objective=original keeps.", choices=ORIGINAL_FAULTS
    )
    beta_position: float = option(1.0, "Weight of the initial position's KL.", minimum=0)
    beta_velocity: float = option(1.0, "Weight of the initial velocity's KL.", minimum=0)
    trajectory_kl: float = option(
        0.02, "Weight of the KL at later frames; the thesis uses 1.", minimum=0
    )
    gamma: float = option(0.0, "Weight of agreement with the encoder at later frames.", minimum=0)
    weight_kl: float | None = option(
        None, "Weight of the field's KL; latent_dim / number of weights if none.", minimum=0
    )

    @property
    def objective_kind(self) -> kinds.Objective:
        return kinds.OBJECTIVES[self.objective]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(
    TrainingOptions, ObjectiveOptions, SolverOptions, ModelOptions, LawOptions, DataOptions
):
    """A whole run. `ode2vae_tf.preset` returns the tuned one for a named dataset.

    On your own data, `fit` chooses some of the options that were not given: see `jobs.from_data`.

    Examples:
        >>> ode2vae_tf.Config(dynamics="potential").replace(latent_dim=2).latent_dim
        2
    """

    method: str = option(
        "auto",
        "law: find differential equations, and forecast with them. networks: train an encoder, a "
        "field and a decoder. auto reads the data and the other options, and says why.",
        choices=("auto", "law", "networks"),
    )
    init_from: str = option("", "Start from this run's best weights, with its model options.")
    num_epochs: int | None = option(
        None, "Passes over the training sequences, unless --num_steps is given too.", minimum=0
    )
    selection: str = option(
        "mse",
        "The best weights have the mean path's lowest validation error, have its highest "
        "validation likelihood, or are the last.",
        choices=("mse", "likelihood", "last"),
    )
    initialization: str = option(
        "quiet",
        "quiet starts with narrow posteriors, a weak field and the data's mean as output. "
        "glorot is plain Glorot throughout.",
        choices=("quiet", "glorot"),
    )
    initial_weight_variance: float = option(1e-5, "Of the field's posterior.", above=0)
    curriculum: bool = option(True, "Train on short sequences first.")
    curriculum_kind: str = option(
        "ramp",
        "ramp grows sequences over curriculum_share of the run. original starts at a fifth of "
        "their length and adds a frame every second epoch.",
        choices=("ramp", "original"),
    )
    curriculum_share: float = option(
        0.2, "Share of the run over which sequences grow.", minimum=0, maximum=1
    )
    window_length: int | None = option(
        None, "Train on random windows of this many frames, not on whole sequences.", minimum=2
    )
    late_starts: bool = option(
        False, "Let half of the windows start anywhere, even if they then run past the end."
    )
    test_length: int | None = option(
        None, "Validate and test on windows of this many frames, not whole sequences.", minimum=2
    )
    refit: bool = option(
        False,
        "After the test figure is taken, go on training on the whole recording. It is the default "
        "for your own data when that is split in time.",
    )
    calibrate: bool = option(False, "Fit the width of a Gaussian's intervals on validation data.")
    augment: tuple[str, ...] = option(
        (),
        "Symmetries of the data, each applied to a random half of every batch.",
        choices=("flip_x", "flip_y", "transpose", "reverse"),
    )
    slow_down: float = option(
        0.0, "Play training sequences slower, by a random share up to this.", minimum=0, maximum=0.9
    )
    speed_up: float = option(
        0.0, "Play training sequences faster, by a random share up to this.", minimum=0, maximum=9
    )
    compile: str = option(
        "auto",
        "What XLA compiles: the whole step, the solver alone, or nothing. auto takes the solver "
        "alone for convolutions on a CPU, where XLA slows them down.",
        choices=("auto", "step", "solver", "none"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model != "beta" and (self.beta_position, self.beta_velocity) != (1, 1):
            raise InputError("--beta_position and --beta_velocity need --model=beta.")
        if self.model not in (self.objective_kind.models or [self.model]):
            raise InputError(f"--objective={self.objective} has no terms for --model={self.model}.")
        if self.solver == "leapfrog" and (self.damping or not self.dynamics_kind.ignores_velocity):
            raise InputError(
                "--solver=leapfrog needs --dynamics=potential or pairwise, without --damping. "
                "Use --solver=rk4."
            )
        if self.static_dim and self.objective == "original":
            raise InputError("--objective=original has no terms for --static_dim.")
        for name in ("window_length", "test_length"):
            if (getattr(self, name) or math.inf) <= self.context_length:
                raise InputError(
                    f"--{name} must exceed --context_length ({self.context_length}), "
                    f"but it is {getattr(self, name)}."
                )

    def __new__(cls, **options: Any) -> Self:
        config = super().__new__(cls)
        object.__setattr__(config, "_given", frozenset(options))
        return config

    @property
    def given(self) -> frozenset[str]:
        """The options that were set, even if to their defaults."""
        return frozenset(vars(self)["_given"])

    def settled(self) -> Self:
        """Returns a copy in which every option counts as given."""
        return self.from_dict(self.to_dict())

    def replace(self, **changes: Any) -> Self:
        """Returns a changed copy, in which a new `num_steps` wins over any `num_epochs`."""
        kept = {name: getattr(self, name) for name in self.given}
        return self.from_dict(
            kept | changes | ({"num_epochs": None} if "num_steps" in changes else {})
        )
