"""Stacks runs that stand side by side, each with its own time column."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ode2vae_tf.config import DataOptions
from ode2vae_tf.data.files import column_names as naming
from ode2vae_tf.data.files import table_time
from vae_zoo.core.errors import InputError, notice
from vae_zoo.core.io.tables.table import TEXT, Table, as_text, fold, is_missing

_TOKEN = re.compile(r"[(\[].*?[)\]]|[^\W\d_]+|\d+|.")
Block = list[int]


def stacked(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """Returns a table with a row for each observation, and the options in its terms."""
    blocks = _blocks(table, options)
    if not blocks or options.sequence_column not in ("", table_time.NONE):
        return table, options
    names = _own_names(table, blocks[0])[0]
    offsets = {index: offset for block in blocks for offset, index in enumerate(block)}

    def hits(name: str) -> list[int]:
        """A name that the runs share is all of theirs."""
        shared = [b[i] for i, own in enumerate(names) if fold(own) == fold(name) for b in blocks]
        return [i for i in shared or _written(table, name) or table.called(name) if i in offsets]

    def reaching(flags: Sequence[str]) -> list[Block]:
        found = {index for name in flags for index in hits(name)}
        return [block for block in blocks if not found or found.intersection(block)]

    by_time, by_value = reaching([options.time_column]), reaching(options.columns)
    if len(by_time) == 1 and options.columns and by_value not in (by_time, blocks):
        return table, options
    dropped = {index for pattern in options.drop_columns for index in table.matching(pattern)}
    chosen = [block for block in by_time if block in by_value and not dropped.issuperset(block)]
    if not chosen:
        return table, options
    # Patterns for whole runs have done their work.
    kept = {index for block in chosen for index in block}
    patterns = [p for p in options.drop_columns if kept.intersection(table.matching(p) or kept)]
    marks = [_own_names(table, block)[1] for block in blocks]
    if len(set(marks) - {""}) < len(marks):
        marks = [str(place + 1) for place in range(len(blocks))]
    marks = [mark for mark, block in zip(marks, blocks, strict=True) if block in chosen]
    notice(f"Read {len(chosen)} of the {len(blocks)} runs that stand side by side as sequences.")
    if beside := [
        repr(n) for i, n in enumerate(table.names) if i not in offsets and table.header[i]
    ]:
        notice(f"Left out {', '.join(beside)}: in none of the runs.")

    columns = []
    for offset in range(len(names)):
        parts = [table.columns[block[offset]] for block in chosen]
        mixed = len({part.dtype.kind.replace("i", "f") for part in parts}) > 1
        columns.append(pd.concat(list(map(as_text, parts)) if mixed else parts))
    runs = pd.Series(np.repeat(marks, len(table.columns[0])), columns[0].index, TEXT)
    long = Table.named([*columns, runs], [[*names, "run"]], 0, table.separator)

    def renamed(flags: Sequence[str]) -> tuple[str, ...]:
        found = ([long.names[offsets[i]] for i in hits(name)] or [name] for name in flags)
        return tuple(dict.fromkeys(name for some in found for name in some))

    return dataclasses.replace(long, epoch=table.epoch), options.replace(
        time_column=",".join(renamed([options.time_column])),
        sequence_column=long.names[-1],
        columns=renamed(options.columns),
        drop_columns=renamed(patterns),
    )


def _blocks(table: Table, options: DataOptions) -> list[Block]:
    """Returns each run's columns, if the header repeats itself with a time column in each."""
    if options.time_column == table_time.NONE or not any(table.header):
        return []
    used = [
        i for i, name in enumerate(table.header) if name or not is_missing(table.columns[i]).all()
    ]
    named = _written(table, options.time_column)
    clocks = [p for p, i in enumerate(used) if i in named or naming.hints_at_clock(table.header[i])]
    if len(named) > 1:
        clocks = [place for place, index in enumerate(used) if index in named]
    for period in (place - clocks[0] for place in clocks[1:4]):
        count = 1
        while clocks[0] + count * period in clocks:
            count += 1
        start = min(clocks[0], len(used) - count * period)
        if period < 2 or start < 0:
            continue
        blocks = [used[start + i * period :][:period] for i in range(count)]
        # Numbers may tell the runs' values apart, as in "t, run 1, t, run 2".
        kinds = {
            tuple(re.sub(r"\d", "", fold(name)) for name in _own_names(table, block)[0])
            for block in blocks
        }
        clock_outside = any(
            naming.is_clock(table.header[index]) for index in used[start + count * period :]
        )
        if (len(kinds) == 1 and not clock_outside) or len(named) > 1:
            return blocks
    if not options.time_column:
        _refuse_unlike_runs(table, [used[place] for place in clocks])
    return []


def _refuse_unlike_runs(table: Table, clocks: Sequence[int]) -> None:
    twins = [index for index in clocks if table.header[index] == table.header[clocks[0]]]
    if len(twins) > 1 and naming.is_clock(name := table.header[twins[0]]):
        first = table.columns[twins[0]]
        if not all(first.equals(table.columns[index]) for index in twins):
            raise InputError(
                f"{len(twins)} columns are called {name!r}, but the columns beside them differ. "
                f"If they are runs of one kind and width, give --time_column={name}. To read one, "
                f"give --time_column and --columns by position. {table.listing()}"
            )


def _written(table: Table, name: str) -> list[int]:
    return [index for index, own in enumerate(table.header) if own and fold(own) == fold(name)]


def _own_names(table: Table, block: Block) -> tuple[list[str], str]:
    """Parts a run's names from the mark that they share, such as "Run #2"."""
    written = [table.header[index] for index in block]
    if table.header.count(written[0]) > 1 and len(table.aliases[block[0]]) == 1:
        return written, ""
    tokens = [_TOKEN.findall(table.names[index]) for index in block]
    shared = [t for t in tokens[0] if t[0] not in "([" and all(t in other for other in tokens)]
    if not any(map(str.isalnum, shared)):
        return written, ""
    names = []
    for own in tokens:
        for token in (token for token in shared if token.isalnum() and token in own):
            own[len(own) - 1 - own[::-1].index(token)] = ""
        names.append(" ".join("".join(own).strip(" #:._-").split()))
    if table.header.count(written[0]) > 1:
        names = written
    return names, " ".join(filter(str.isalnum, shared))
