"""Writes each example's NLL, code and class, in the file's order. A high NLL marks an anomaly.

python -m vae_zoo.score --run_dir=runs/patients_vae --data=new.csv --output=scores.csv
"""

import sys

from vae_zoo.core import cli
from vae_zoo.jobs import each_row


def main(argv: list[str] | None = None) -> int:
    return cli.run(each_row.write_scores, __doc__, each_row.Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
