"""`nextscreen recommend` on a table: advice for every patient, printed or as a recall list."""

import re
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

import orjson
import polars as pl

from nextscreen.clinical.case import Case
from nextscreen.cohort import processes
from nextscreen.cohort.cases import cases, split, without_cycle_collection
from nextscreen.cohort.reader import CohortFile
from nextscreen.cohort.write import check_destination, write_table
from nextscreen.errors import InputError
from nextscreen.messages import ACTION_WORDS, is_overdue, printable, response_fields, summary
from nextscreen.recommender import Answer, Recommender
from nextscreen.service.cpus import default_workers
from nextscreen.site import Site
from nextscreen.v1 import screening_pb2 as pb

NO_ADVICE = "No advice"
# The order of a recall list, within which the earliest due date comes first.
URGENCY = {
    NO_ADVICE: 0,
    ACTION_WORDS[pb.ACTION_COLONOSCOPY]: 1,
    ACTION_WORDS[pb.ACTION_CLINICIAN_REVIEW]: 2,
    ACTION_WORDS[pb.ACTION_NO_SCREENING]: 4,
}
ROUTINE = 3
SLICE = 250  # patients whose answers exist at once: few enough to stay in the processor's cache
PATIENTS_WORTH_A_PROCESS = 50_000  # starting one takes about as long as advising them
MOST_PROCESSES = 4  # the reader feeds no more
REFUSALS_SHOWN = 10  # on the terminal, when the advice goes elsewhere
RECALL_TYPES = {
    "patient_id": pl.String,
    "action": pl.Categorical,
    "due_date": pl.Date,
    "overdue": pl.Boolean,
    "interval_months": pl.Int16,
    "reason": pl.Categorical,
    "explanation": pl.Categorical,
    "flags": pl.Categorical,
    "decided_by": pl.Categorical,
}
# The rules name a request's fields, and the analyst knows them as columns.
_COLUMN_OF_FIELD = {
    "patient.birth_date": "birth_date",
    "breast.assessments.model": "risk_model",
    "breast.assessments.risks": "risks",
}


class Refusal(NamedTuple):
    """A patient who gets no advice, or a row that names no patient."""

    patient_id: str | None
    column: str
    message: str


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
    start = partial(Adviser, site, programme, as_of, _json_line if as_json else None if out else _text_line, bool(out))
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
            sys.stderr.writelines(map(_text_line, part.refusals[: max(REFUSALS_SHOWN - actions[NO_ADVICE], 0)]))
        recall.append(part.recall)
        actions += part.actions
    if out:
        write_table(_recall_list(pl.concat(recall), adviser.recommender, programme, as_of), out)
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
                listed.append(_recall_row(result))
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
        bad = sorted(_bad_rows(problems), key=itemgetter(0))
        return map(itemgetter(1), merge(numbered, bad, key=itemgetter(0)))

    def _advised(self, asked: Iterator[Case]) -> Iterator[Answer | Refusal]:
        while part := list(islice(asked, SLICE)):
            for case, answer in zip(part, self.recommender.advise(part), strict=True):
                yield _refusal(case.patient_id, answer) if isinstance(answer, InputError) else answer


def _refusal(patient_id: str, error: InputError) -> Refusal:
    field = re.sub(r"\[\d+\]", "", error.field)
    column = _COLUMN_OF_FIELD.get(field, field)
    return Refusal(patient_id, column, f"{column}: {error.problem}")


def _bad_rows(problems: pl.DataFrame) -> Iterator[tuple[int, Refusal]]:
    """Each with its patient's number; a row without a patient comes first."""
    alone = pl.when(pl.col("patient").is_null()).then("row").alias("alone")
    message = pl.format("row {}, {}: {}", "row", "column", "cause").str.join("; ")
    faults = problems.group_by(pl.col("patient").cast(pl.Int64).fill_null(-1), alone, maintain_order=True)
    for patient, _, *refusal in faults.agg(pl.col("patient_id", "column").first(), message=message).iter_rows():
        yield patient, Refusal(*refusal)


def _text_line(result: Answer | Refusal) -> str:
    if isinstance(result, Answer):
        return f"{printable(result.case.patient_id)}: {summary(result)}\n"
    return f"{printable(result.patient_id or '(no id)')}: No advice: {printable(result.message)}.\n"


def _json_line(result: Answer | Refusal) -> str:
    if isinstance(result, Answer):
        fields = response_fields(result)
    else:
        error = {"code": "INVALID_ARGUMENT", "field": result.column, "message": result.message}
        fields = {"error": error, "patient_id": result.patient_id or ""}
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE).decode()


def _recall_row(result: Answer | Refusal) -> tuple[Any, ...]:
    if isinstance(result, Refusal):
        return result.patient_id, NO_ADVICE, None, None, None, "BAD_INPUT", result.message, None, None
    advice = result.advice
    action, months, due = advice.plan
    flags = " ".join(advice.flags) or None
    return (
        result.case.patient_id,
        ACTION_WORDS[action],
        due,
        is_overdue(result),
        months,
        *advice.reason,
        flags,
        advice.decided_by,
    )


def _recall_list(advice: pl.DataFrame, recommender: Recommender, programme: str, as_of: date) -> pl.DataFrame:
    urgency = pl.col("action").replace_strict(URGENCY, default=ROUTINE, return_dtype=pl.Int8)
    return advice.sort(urgency, "due_date", nulls_last=True, maintain_order=True).with_columns(
        pl.col(pl.Categorical).cast(pl.String),
        as_of=as_of,
        evaluation_only=programme not in recommender.live,
        bundle_version=pl.lit(recommender.programmes[programme].bundle.version),
        site_version=pl.lit(recommender.site_version),
    )
