"""Turns a TensorFlow 1 checkpoint of cagatayyildiz/ODE2VAE into a run with a SavedModel.

python -m ode2vae_tf.import_original --checkpoint=PREFIX --activation_fn=tanh --run_dir=runs/old
"""

import dataclasses
import sys

from ode2vae_tf.original.flags import ACTIVATIONS, DATASETS
from vae_zoo.core import cli
from vae_zoo.core.options import Options, option


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    checkpoint: str = option("", "The checkpoint's prefix: its .index file without that ending.")
    activation_fn: str | None = option(
        None,
        "As it was trained, which a checkpoint does not record. The original's scripts use tanh "
        "for mocap and relu for images.",
        choices=ACTIVATIONS,
    )
    run_dir: str = option("", "The new run directory.")
    task: str | None = option(
        None,
        "The data that evaluate uses; taken from the shapes if not given.",
        choices=tuple(DATASETS),
    )
    subject_id: int = option(0, "The walk that it was trained on, for mocap_single.", minimum=0)


def _import(given: cli.Given) -> None:
    cli.require(given, "checkpoint", "activation_fn", "run_dir")
    flags = Flags(**given)
    from ode2vae_tf.original import importing

    model = importing.import_checkpoint(
        flags.checkpoint, given["activation_fn"], flags.run_dir, flags.task or "", flags.subject_id
    )
    config = model.config
    print(
        f"Wrote {flags.run_dir}: frames {list(model.network.spec.event_shape)}, 0.1 apart, "
        f"context {config.context_length}, latent size {config.latent_dim}, {config.network} "
        f"networks, field {list(config.field_units)}, dataset {config.dataset or 'unknown'}."
    )


def main(argv: list[str] | None = None) -> int:
    return cli.run(_import, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
