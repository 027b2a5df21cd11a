"""Writes a table again, with each missing cell filled from the rest of its row.

python -m vae_zoo.impute --run_dir=runs/patients_vae --data=new.csv --output=filled.csv
"""

import sys

from vae_zoo.core import cli
from vae_zoo.jobs import each_row


def main(argv: list[str] | None = None) -> int:
    return cli.run(each_row.write_filled, __doc__, each_row.Flags, argv=argv)


if __name__ == "__main__":
    sys.exit(main())
