"""Tables that later rules read differently, and what a release made of them.

Run this file with a release on PYTHONPATH to write tests/stored/format_1_tables.json.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np

from ode2vae_tf import InputError, read_sequences

TESTS = Path(__file__).parents[1]
ANSWERS = TESTS / "stored" / "format_1_tables.json"
TABLES = {
    "total.csv": "trial,t,x\na,0,1\na,1,2\nTotal,1,3\n",
    "quoted_mark.csv": 'trial,t,x\n"#1",0,1\n"#1",1,2\n#2,0,3\n',
    "tracks.csv": "track_id,t,x\n1,0,1\n1,1,2\n2,2,3\n2,3,4\n",
    "offsets.csv": "t,x\n2024-03-01T00:00:00.123457+02:00,1\n2024-03-01T00:00:01.765433+02:00,2\n",
    "yearly.csv": "date,x\n01/01/20,1\n01/01/21,2\n",
    "serial.csv": "date,x\n45322,1\n45323,2\n",
    "twins.csv": "t,x,t,x\n0,1,0,3\n1,2,1,4\n",
}


def describe(name, folder, **options):
    """Returns the names, and a digest of what a run's fingerprint is made from."""
    path = TESTS / "cases" / name
    if name in TABLES:
        path = Path(folder, name)
        path.write_text(TABLES[name])
    data = read_sequences(path, **options)
    labels, arrays = data.labels, np.float32(data.observations).tobytes() + data.times.tobytes()
    named = [list(data.names), list(labels.columns), labels.time_column, labels.sequence_column]
    return [*named, labels.dates, hashlib.sha256(arrays).hexdigest()[:12]]


def _record(folder):
    cases = (path for path in (TESTS / "cases").iterdir() if path.suffix in (".csv", ".xvg"))
    for name in [*sorted(path.name for path in cases), *TABLES]:
        for time_column in ("", "0", "none"):
            try:
                answer = describe(name, folder, time_column=time_column)
            except InputError:
                continue
            yield json.dumps([name, time_column, answer])
            break


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ANSWERS.write_text("[\n" + ",\n".join(_record(scratch)) + "\n]\n")
