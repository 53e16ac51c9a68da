"""A table's answers and refusals as lines of text, lines of JSON and a recall list."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

import orjson
import polars as pl

from nextscreen.errors import InputError
from nextscreen.messages import ACTION_WORDS, is_overdue, printable, response_fields, summary
from nextscreen.recommender import Answer, Recommender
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


def refusal(patient_id: str, error: InputError) -> Refusal:
    field = re.sub(r"\[\d+\]", "", error.field)
    column = _COLUMN_OF_FIELD.get(field, field)
    return Refusal(patient_id, column, f"{column}: {error.problem}")


def bad_rows(problems: pl.DataFrame) -> Iterator[tuple[int, Refusal]]:
    """Each with its patient's number; a row without a patient comes first."""
    alone = pl.when(pl.col("patient").is_null()).then("row").alias("alone")
    message = pl.format("row {}, {}: {}", "row", "column", "cause").str.join("; ")
    faults = problems.group_by(pl.col("patient").cast(pl.Int64).fill_null(-1), alone, maintain_order=True)
    for patient, _, *refusal in faults.agg(pl.col("patient_id", "column").first(), message=message).iter_rows():
        yield patient, Refusal(*refusal)


def text_line(result: Answer | Refusal) -> str:
    if isinstance(result, Answer):
        return f"{printable(result.case.patient_id)}: {summary(result)}\n"
    return f"{printable(result.patient_id or '(no id)')}: No advice: {printable(result.message)}.\n"


def json_line(result: Answer | Refusal) -> str:
    if isinstance(result, Answer):
        fields = response_fields(result)
    else:
        error = {"code": "INVALID_ARGUMENT", "field": result.column, "message": result.message}
        fields = {"error": error, "patient_id": result.patient_id or ""}
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE).decode()


def recall_row(result: Answer | Refusal) -> tuple[Any, ...]:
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


def recall_list(advice: pl.DataFrame, recommender: Recommender, programme: str, as_of: date) -> pl.DataFrame:
    urgency = pl.col("action").replace_strict(URGENCY, default=ROUTINE, return_dtype=pl.Int8)
    return advice.sort(urgency, "due_date", nulls_last=True, maintain_order=True).with_columns(
        pl.col(pl.Categorical).cast(pl.String),
        as_of=as_of,
        evaluation_only=programme not in recommender.live,
        bundle_version=pl.lit(recommender.programmes[programme].bundle.version),
        site_version=pl.lit(recommender.site_version),
    )
