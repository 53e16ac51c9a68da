"""Asks the service's own Recommender what it would have advised over the site's real histories."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from nextscreen.clinical.advice import Advice
from nextscreen.clinical.case import Case
from nextscreen.clinical.colorectal.history import Colonoscopy, Fit, History
from nextscreen.cohort.cases import cases, split, without_cycle_collection
from nextscreen.errors import InputError
from nextscreen.recommender import Answer, Recommender
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.colorectal.local.records import DAYS_PER_MONTH, Records

CHUNK_PATIENTS, CHUNKS_PER_NOTICE = 5000, 20
# Nobody is tested on the very day. A real FIT this near to the policy's due date stands in for it.
SAME_ROUND = timedelta(days=183)
ADVICE_TYPES = {"action": pl.Int8, "months": pl.Int16, "by_policy": pl.Boolean}
UNAFFECTED, NO_LATER, EARLIER, LATER, NEVER = (
    "Not found through a FIT",
    "Found no later",
    "Referred at an earlier FIT",
    "Found later",
    "Not found by screening",
)
IS_DELAYED = pl.col("timing").is_in([LATER, NEVER])


@dataclass(frozen=True)
class Replay:
    tests: pl.DataFrame  # the records' tests with ADVICE_TYPES
    lesions: pl.DataFrame  # the records' lesions with `timing` and `delay_months`


def replay(records: Records, recommender: Recommender, progress: Callable[[str], None] | None = None) -> Replay:
    return Replay(advised_tests(records, recommender, progress), timed_lesions(records, recommender))


def advised_tests(
    records: Records, recommender: Recommender, progress: Callable[[str], None] | None = None
) -> pl.DataFrame:
    """The advice on the day of each FIT, given everything on record up to that day."""
    parts: list[pl.DataFrame] = []
    with without_cycle_collection():
        for whole in _whole_histories(records.rows, recommender):
            if progress and len(parts) % CHUNKS_PER_NOTICE == 0:
                progress(f"Replayed {sum(map(len, parts)):,} of {records.tests.height:,} FITs")
            answers = recommender.advise([known for case in whole for known in _at_each_test(case)])
            advice = list(map(_advice, answers))
            columns = (
                [each.plan.action for each in advice],
                [each.plan.interval_months for each in advice],
                [each.decided_by == "policy" for each in advice],
            )
            parts.append(pl.DataFrame(dict(zip(ADVICE_TYPES, columns, strict=True)), ADVICE_TYPES))
    return records.tests.hstack(pl.concat(parts))


def _whole_histories(rows: pl.DataFrame, recommender: Recommender) -> Iterator[Iterator[Case]]:
    starts = rows["patient"].is_first_distinct().arg_true().gather_every(CHUNK_PATIENTS).to_list()
    for start, end in zip(starts, [*starts[1:], rows.height], strict=False):
        yield cases(*split(rows[start:end]), "colorectal", recommender.site, date.max)


def _at_each_test(case: Case) -> Iterator[Case]:
    fits, exams = case.history
    for count, fit in enumerate(fits, start=1):
        day = fit[0]
        if count == len(fits) or fits[count][0] != day:
            yield _on(case, day, fits[:count], exams and [exam for exam in exams if exam[0] < day])


def _on(case: Case, day: date, fits: Sequence[Fit], exams: Sequence[Colonoscopy]) -> Case:
    return Case(case.programme, day, *case[2:6], History(fits, exams))


def _advice(answer: Answer | InputError) -> Advice:
    if isinstance(answer, InputError):
        raise InputError("--cohort", f"holds a history that the service refuses ({answer})")
    return answer.advice


def timed_lesions(records: Records, recommender: Recommender) -> pl.DataFrame:
    """When each lesion would have come to light, had the site followed the policy."""
    patients = records.lesions.drop_nulls("trigger")["patient"].unique().sort()
    rows = records.rows.filter(pl.col("patient").is_in(patients.implode()))
    whole = (case for chunk in _whole_histories(rows, recommender) for case in chunk)
    by_patient = dict(zip(patients.to_list(), whole, strict=True))
    timings = [
        _timing(by_patient[patient], trigger, recommender) if trigger else (UNAFFECTED, None)
        for patient, trigger in records.lesions.select("patient", "trigger").iter_rows()
    ]
    return records.lesions.hstack(
        pl.DataFrame(timings, {"timing": pl.String, "delay_months": pl.Float64}, orient="row")
    )


def _timing(case: Case, trigger: date, recommender: Recommender) -> tuple[str, float | None]:
    """Follow the policy's schedule from the last colonoscopy, or the first FIT, to the FIT that found the lesion.

    The policy is not shown the FITs that it would have skipped.
    """
    fits, exams = case.history
    exams = [exam for exam in exams if exam[0] < trigger]
    day = max(exam[0] for exam in exams) if exams else fits[0][0]
    seen = [fit for fit in fits if fit[0] <= day]
    while True:
        action, _, due = _advice(recommender.advise([_on(case, day, seen, exams)])[0]).plan
        if action == pb.ACTION_CLINICIAN_REVIEW:
            return NO_LATER, None
        if action == pb.ACTION_COLONOSCOPY:
            return (NO_LATER if day == trigger else EARLIER), None
        if due is None:
            return NEVER, None
        if day == trigger or due > trigger + SAME_ROUND:
            return LATER, (due - trigger).days / DAYS_PER_MONTH
        day = min(fit[0] for fit in fits if fit[0] > day and fit[0] >= due - SAME_ROUND)
        seen += [fit for fit in fits if fit[0] == day]
