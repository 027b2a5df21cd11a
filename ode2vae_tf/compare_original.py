"""Compares this implementation with values recorded from cagatayyildiz/ODE2VAE.

python -m ode2vae_tf.compare_original

The exit status is 1 if any quantity is out of tolerance.
"""

import dataclasses
import sys
from pathlib import Path

from ode2vae_tf.original.flags import ACTIVATIONS
from vae_zoo.core import cli, display
from vae_zoo.core.errors import InputError
from vae_zoo.core.options import Options, option

_RECORDED = Path(__file__).parents[1] / "tests" / "parity"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(Options):
    case: str = option(
        "",
        "A folder with a checkpoint and values.npz, or a folder of such folders. The repository's "
        "tests/parity if not given.",
    )
    activation_fn: str | None = option(
        None, "Found from the recorded mean path if not given.", choices=ACTIVATIONS
    )


def _compare(given: cli.Given) -> int:
    flags = Flags(**given)
    root = Path(flags.case or _RECORDED)
    recordings = [*root.glob("values.npz")] or sorted(root.glob("*/values.npz"))
    if not recordings:
        raise InputError(
            f"{root}: found no values.npz. Give --case, such as tests/parity of a checkout."
        )
    from ode2vae_tf.original import parity

    console, failures, total = display.make_console(), 0, 0
    for recording in recordings:
        activation, differences = parity.compare(recording.parent, flags.activation_fn or "")
        display.print_table(
            console,
            [f"{recording.parent.name} ({activation})", "Measure", "Difference", "Tolerance", ""],
            (
                [
                    d.quantity,
                    d.measure,
                    f"{d.value:.1e}",
                    f"{d.tolerance:.0e}",
                    "ok" if d.ok else "FAIL",
                ]
                for d in differences
            ),
        )
        failures += sum(not difference.ok for difference in differences)
        total += len(differences)
    console.print(f"{total - failures} of {total} quantities are within tolerance.")
    return 1 if failures else 0


def main(argv: list[str] | None = None) -> int:
    return cli.run(_compare, __doc__, Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
