"""The options of the training loop, and the schedules that they define."""

import dataclasses
import math

from vae_zoo.core.options import MAX_SEED, Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingOptions(Options):
    seed: int = option(0, "Seeds weights, batches and noise.", minimum=0, maximum=MAX_SEED)
    num_steps: int = option(2000, "Gradient steps in the whole run.", minimum=0)
    batch_size: int = option(32, "Examples in a batch.", minimum=1)
    optimizer: str = option(
        "adam",
        "soap preconditions each dense layer: a dearer step, but far fewer are needed.",
        choices=("adam", "soap"),
    )
    learning_rate: float = option(3e-3, "The peak learning rate.", above=0)
    schedule: str = option(
        "cosine",
        "cosine: a short warm-up, then a cosine to zero. staircase: multiply by decay_rate "
        "every decay_steps.",
        choices=("cosine", "staircase"),
    )
    decay_rate: float = option(0.995, "The staircase's factor.", above=0, maximum=1)
    decay_steps: int = option(200, "Steps on each stair of the staircase.", minimum=1)
    clip_norm: float = option(100.0, "Largest global gradient norm; 0 for no limit.", minimum=0)
    kl_warmup: float = option(
        0.2, "Share of the run over which the latent KL terms fade in.", minimum=0, maximum=1
    )
    num_validations: int = option(
        20, "How many times to validate and save a checkpoint.", minimum=1
    )
    max_skipped_steps: int = option(
        20, "Stop after this many non-finite steps in a row.", minimum=1
    )
    strategy: str = option(
        "single",
        "mirrored splits each batch over this machine's GPUs, or else its logical CPUs. "
        "multi_worker splits it over the workers in TF_CONFIG.",
        choices=("single", "mirrored", "multi_worker"),
    )
    compile: str = option(
        "auto",
        "What XLA compiles: the whole step, or nothing. auto leaves out convolutions on a CPU, "
        "which it slows.",
        choices=("auto", "step", "none"),
    )


_LEARNING_RATE_WARMUP = 0.03


def ramp(step: int, length: float) -> float:
    """Rises linearly to 1, which it reaches on the last of `length` steps."""
    return min(1.0, (step + 1) / length) if length > 0 else 1.0


def learning_rate_at(step: int, options: TrainingOptions) -> float:
    if options.schedule == "staircase":
        return options.learning_rate * options.decay_rate ** (step // options.decay_steps)
    cosine = 0.5 * (1 + math.cos(math.pi * step / options.num_steps))
    return options.learning_rate * cosine * ramp(step, _LEARNING_RATE_WARMUP * options.num_steps)


def kl_weight_at(step: int, options: TrainingOptions) -> float:
    return ramp(step, options.kl_warmup * options.num_steps)


def steps_per_epoch(options: TrainingOptions, num_examples: int) -> int:
    return math.ceil(num_examples / options.batch_size)
