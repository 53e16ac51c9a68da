"""`nextscreen recommend` on a table: advice for every patient, printed or as a recall list."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from heapq import merge
from itertools import islice, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from nextscreen.clinical.case import Case
from nextscreen.cohort import processes
from nextscreen.cohort.cases import cases, split, without_cycle_collection
from nextscreen.cohort.outputs import (
    NO_ADVICE,
    RECALL_TYPES,
    Refusal,
    bad_rows,
    json_line,
    recall_list,
    recall_row,
    refusal,
    text_line,
)
from nextscreen.cohort.reader import CohortFile
from nextscreen.cohort.write import check_destination, write_table
from nextscreen.errors import InputError
from nextscreen.messages import printable
from nextscreen.recommender import Answer, Recommender
from nextscreen.service.cpus import default_workers
from nextscreen.site import Site

SLICE = 250  # patients whose answers exist at once: few enough to stay in the processor's cache
PATIENTS_WORTH_A_PROCESS = 50_000  # starting one takes about as long as advising them
MOST_PROCESSES = 4  # the reader feeds no more
REFUSALS_SHOWN = 10  # on the terminal, when the advice goes elsewhere


class Part(NamedTuple):
    """What a chunk of patients adds to the output."""

    printed: str
    recall: pl.DataFrame
    refusals: list[Refusal]  # the first few
    actions: Counter[str]


def recommend_table(path: Path, programme: str, site: Site, as_of: date, out: Path | None, as_json: bool) -> int:
    """Advise on every patient of a table, in the file's order. Returns the exit code: 2 if any got no advice."""
    if out:
        check_destination(out)
    start = partial(Adviser, site, programme, as_of, json_line if as_json else None if out else text_line, bool(out))
    adviser, table = start(), CohortFile(path, programme, site, as_of)
    if table.unused:
        print(f"note: these columns were not used: {printable(', '.join(table.unused))}", file=sys.stderr)
    count = min(default_workers(), MOST_PROCESSES, table.patient_ids.len() // PATIENTS_WORTH_A_PROCESS)
    chunks = ((*split(rows), problems) for rows, problems in table.chunks())
    parts = processes.in_order(start, chunks, count) if count > 1 else starmap(adviser, chunks)
    del table  # its memory is free for the recall list once the last chunk is out
    recall: list[pl.DataFrame] = []
    actions: Counter[str] = Counter()
    for part in parts:
        if as_json:  # UTF-8 on any terminal
            sys.stdout.buffer.write(part.printed.encode())
        else:
            sys.stdout.write(part.printed)
        if as_json or out:
            sys.stderr.writelines(map(text_line, part.refusals[: max(REFUSALS_SHOWN - actions[NO_ADVICE], 0)]))
        recall.append(part.recall)
        actions += part.actions
    if out:
        write_table(recall_list(pl.concat(recall), adviser.recommender, programme, as_of), out)
    counts = "; ".join(f"{action}: {count:,}" for action, count in sorted(actions.items()))
    print(f"{counts}.{f' Wrote {out}.' if out else ''}", file=sys.stderr)
    return 2 if actions[NO_ADVICE] else 0


class Adviser:
    """Turns chunks of a table into parts of the output."""

    def __init__(
        self, site: Site, programme: str, as_of: date, line: Callable[[Answer | Refusal], str] | None, recall: bool
    ) -> None:
        self.recommender = Recommender(site)
        self._programme, self._as_of, self._line, self._recall = programme, as_of, line, recall

    def __call__(self, patients: pl.DataFrame, tests: pl.DataFrame, problems: pl.DataFrame) -> Part:
        lines: list[str] = []
        listed: list[tuple[Any, ...]] = []
        refusals: list[Refusal] = []
        with without_cycle_collection():
            for result in self._results(patients, tests, problems):
                listed.append(recall_row(result))
                if self._line:
                    lines.append(self._line(result))
                if isinstance(result, Refusal):
                    refusals.append(result)
            columns = dict(zip(RECALL_TYPES, zip(*listed, strict=True), strict=True))
        recall = pl.DataFrame(columns if self._recall else None, RECALL_TYPES)
        return Part("".join(lines), recall, refusals[:REFUSALS_SHOWN], Counter(columns["action"]))

    def _results(
        self, patients: pl.DataFrame, tests: pl.DataFrame, problems: pl.DataFrame
    ) -> Iterator[Answer | Refusal]:
        results = self._advised(cases(patients, tests, self._programme, self.recommender.site, self._as_of))
        if problems.is_empty():
            return results
        numbered = zip(patients["patient"], results, strict=True)
        bad = sorted(bad_rows(problems), key=itemgetter(0))
        return map(itemgetter(1), merge(numbered, bad, key=itemgetter(0)))

    def _advised(self, asked: Iterator[Case]) -> Iterator[Answer | Refusal]:
        while part := list(islice(asked, SLICE)):
            for case, answer in zip(part, self.recommender.advise(part), strict=True):
                yield refusal(case.patient_id, answer) if isinstance(answer, InputError) else answer
