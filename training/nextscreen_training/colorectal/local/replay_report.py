"""The replay as sections of the report."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextscreen.cohort import Cohort
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.bootstrap import Bootstrap
from nextscreen_training.colorectal.local.gates import delayed_share, share
from nextscreen_training.colorectal.local.records import DAY, FINDING, days_between
from nextscreen_training.colorectal.local.replay import EARLIER, IS_DELAYED, LATER, NEVER, NO_LATER, UNAFFECTED, Replay
from nextscreen_training.release.folds import CHOOSING_SHARE
from nextscreen_training.release.report import Cell, Chart, Section, Series, Table
from nextscreen_training.release.summaries import SMALLEST_CELL, age_band, count_cell, subgroup_table

KINDS = {"cancer": "Cancers", "advanced_adenoma": "Advanced adenomas"}
REFERRED = pl.col("action") == pb.ACTION_COLONOSCOPY
RECALLED = (pl.col("action") == pb.ACTION_FIT) & (pl.col("months") > 0)
ADVICE_NAMES = (
    "Colonoscopy",
    "FIT in 1 year",
    "FIT in 2 years",
    "FIT in 3 years",
    "Clinician review",
    "No screening",
    "Repeat FIT",
)
ADVICE = (
    pl.when(pl.col("action") == pb.ACTION_CLINICIAN_REVIEW)
    .then(4)
    .when(pl.col("action") == pb.ACTION_NO_SCREENING)
    .then(5)
    .when(RECALLED | REFERRED)
    .then(pl.col("months") // 12)
    .otherwise(6)
    .alias("advice")
)  # indexes ADVICE_NAMES
LIMITS = (
    "A replay cannot know what was never looked for. People below the cutoff were mostly not examined, so it cannot "
    "show what the policy's extra referrals or shorter intervals would have found, nor whether a colonoscopy years "
    "earlier would have seen the lesion. It takes everyone to attend when the policy asks, and a later FIT to be "
    "positive again. It does not measure stage, survival or harm."
)


def timing_section(replay: Replay) -> Section:
    by_kind = [replay.lesions.filter(pl.col("kind") == kind) for kind in KINDS]
    rows: list[list[Cell]] = [["On record", *(lesions.height for lesions in by_kind)]]
    for timing in (UNAFFECTED, NO_LATER, EARLIER, LATER, NEVER):
        rows.append([timing, *(int((lesions["timing"] == timing).sum()) for lesions in by_kind)])
    rows.append(["Found later or not by screening, %", *(delayed_share(replay.lesions, kind) for kind in KINDS)])
    rows.append(
        ["Mean delay of those found later, months", *(each.select(pl.mean("delay_months")).item() for each in by_kind)]
    )
    note = (
        "The policy's schedule is followed through each real history, without the FITs that it would have skipped. "
        "Later means that it would not have referred on the FIT that found the lesion, or would have "
        "asked for that FIT "
        "over six months after the site did. Not found by screening means that screening would have ended first. "
        f"The table counts all patients; the gate leaves out the {CHOOSING_SHARE:.0%} who inform the trade-off curve."
    )
    table = Table(title="Had the site followed the policy", columns=["", *KINDS.values()], rows=rows, note=note)
    return Section(title="What would have been found later", paragraphs=[LIMITS], figures=[table])


def practice_section(replay: Replay, seed: int) -> Section:
    tests = replay.tests
    resample = Bootstrap(tests["patient"].to_numpy(), seed=seed)
    figures = [_against_practice(tests, resample), _yields(tests), _by_advice(tests, resample)]
    paragraph = (
        f"The service's own rules and policy answered on the day of each of {tests.height:,} FITs, seeing "
        "the history up "
        "to that day. Intervals come from 5,000 resamples of patients."
    )
    return Section(
        title="The policy against what the site did", paragraphs=[paragraph], figures=[*figures, _advice_chart(tests)]
    )


def _values(tests: pl.DataFrame, expression: pl.Expr) -> NDArray[np.float64]:
    return tests.select(expression.cast(pl.Float64).fill_null(0)).to_series().to_numpy()


def _against_practice(tests: pl.DataFrame, resample: Bootstrap) -> Table:
    policy = resample.mean(_values(tests, REFERRED)) * 1000
    both = _values(tests, RECALLED & ~pl.col("scoped") & pl.col("gap_months").is_not_null())
    pairs = {
        "Referrals per 1000 FITs, against positive results": (
            resample.mean(_values(tests, pl.col("positive"))) * 1000,
            policy,
        ),
        "Referrals per 1000 FITs, against colonoscopies done": (
            resample.mean(_values(tests, pl.col("scoped"))) * 1000,
            policy,
        ),
        "Months to the next FIT, where both had one": tuple(
            resample.mean(_values(tests, pl.col(name)), both) for name in ("gap_months", "months")
        ),
    }
    firsts = _values(tests, pl.col("first"))
    pairs["Patients referred at least once, against those examined, %"] = tuple(
        resample.mean(_values(tests, event.any().over("patient")), firsts) for event in (pl.col("scoped"), REFERRED)
    )
    return Table(
        title="Referrals and intervals",
        columns=["", "The site", "The policy", "Difference"],
        rows=[[name, site.estimate(), own.estimate(), (own - site).estimate()] for name, (site, own) in pairs.items()],
        note="Per 1000 FITs, a patient whom the policy refers and the site did not counts again at each later FIT.",
    )


def _yields(tests: pl.DataFrame) -> Table:
    groups = {
        "Positive": pl.col("positive"),
        "Not positive, referred by the policy": ~pl.col("positive") & REFERRED,
        "Not referred": ~pl.col("positive") & ~REFERRED,
    }
    rows: list[list[Cell]] = []
    for name, group in groups.items():
        findings = tests.filter(group & ~FINDING.is_in(["incomplete", "unknown"]))["colonoscopy_finding"]
        cancers, advanced = (int((findings == kind).sum()) for kind in KINDS)
        values = share(cancers, findings.len()), share(cancers + advanced, findings.len())
        per_1000 = 1000 * (cancers + advanced) / tests.height
        rows.append([name, tests.filter(group).height, findings.len(), cancers, advanced, per_1000, *values])
    columns = ["FIT", "Number", "With a colonoscopy result", *KINDS.values(), "Yield of both per 1000 of all FITs"]
    return Table(
        title="Yield and positive predictive value",
        columns=[*columns, "Predictive value, cancer, %", "Predictive value, either, %"],
        rows=rows,
        note="Those who were examined after a FIT that was not positive usually had a reason, and are not typical.",
    )


def _by_advice(tests: pl.DataFrame, resample: Bootstrap) -> Table:
    """Whether the policy's more intensive advice goes to those who turn out to need it."""
    cancer = _values(tests, days_between(DAY, pl.col("cancer_date")) <= 3 * 365)
    rows: list[list[Cell]] = []
    for index, name in enumerate(ADVICE_NAMES):
        group = _values(tests, ~pl.col("positive") & (index == ADVICE))
        if group.any():
            rows.append([name, int(group.sum()), int(cancer @ group), (resample.mean(cancer, group) * 1000).estimate()])
    return Table(
        title="After a FIT that was not positive: cancers within three years, by the policy's advice",
        columns=["Advice", "FITs", "Followed by cancer", "Per 1000"],
        rows=rows,
        note="Follow-up is shorter than three years for the latest FITs.",
    )


def _advice_chart(tests: pl.DataFrame) -> Chart:
    years = (pl.col("gap_months") / 12).round().clip(1, 3)
    known = tests.filter(pl.col("scoped") | pl.col("gap_months").is_not_null())
    steps = {"The site": pl.when("scoped").then(0).otherwise(years), "The policy": ADVICE}
    places = range(len(ADVICE_NAMES) - 1)
    return Chart(
        title="The next step after a FIT",
        x_label="",
        y_label="Share of FITs, %",
        categories=ADVICE_NAMES[:-1],
        series=[
            Series(
                name=name,
                x=places,
                y=[known.select((step == index).mean()).item() or 0 for index in places],
                style="bars",
            )
            for name, step in steps.items()
        ],
        note="For FITs whose next step is on record. The site's 3 years includes longer gaps.",
    )


def _age_and_sex(tests: pl.DataFrame) -> pl.DataFrame:
    return tests.select(Age=age_band(pl.col("age")), Sex="sex")


def subgroup_section(cohort: Cohort, replay: Replay) -> Section:
    tests = replay.tests
    rows = tests.select("row").join(cohort.rows, on="row", maintain_order="left")
    # Should the file have an "Age" of its own, the age at each FIT takes its place.
    groups = {name: rows[name] for name in cohort.subgroups} | _age_and_sex(tests).to_dict()
    cancers = replay.lesions.filter(pl.col("kind") == "cancer").select("patient", delayed=IS_DELAYED)
    # A cancer counts once, with the patient's last FIT.
    is_last = pl.col("gap_months").is_null()
    marked = tests.join(cancers, on="patient", how="left", maintain_order="left").select(
        "positive",
        referred=REFERRED,
        months=pl.when(RECALLED).then("months"),
        cancer=is_last & pl.col("delayed").is_not_null(),
        delayed=is_last & pl.col("delayed"),
    )

    def measure(mask: NDArray[np.bool_]) -> list[Cell]:
        group = marked.filter(mask)
        positive, referred, cancer, delayed = group.drop("months").sum().row(0)
        months = group.select(pl.mean("months")).item() if group["months"].count() >= SMALLEST_CELL else None
        rates = [count / group.height if count_cell(count) == count else None for count in (positive, referred)]
        return [*rates, months, count_cell(cancer), count_cell(delayed)]

    columns = [
        "Positive, %",
        "Referred by the policy, %",
        "Mean interval, months",
        "Cancers",
        "Found later",
    ]
    table = subgroup_table(pl.DataFrame(groups), tests["patient"].to_numpy(), columns, measure)
    return Section(title="Subgroups", figures=[table.model_copy(update={"title": "The replay, by subgroup"})])


def change_tables(in_use: Replay, candidate: Replay) -> list[Table]:
    """Whose advice a candidate bundle changes, at each patient's last FIT, and what becomes of the lesions."""
    both = candidate.tests.with_columns(now=in_use.tests.select(ADVICE).to_series(), then=ADVICE)
    last = both.filter(pl.col("gap_months").is_null())
    moves = last.filter(pl.col("now") != pl.col("then")).group_by("now", "then").len().sort("now", "then")
    changed = (last["now"] != last["then"]).to_numpy()
    groups = _age_and_sex(last)
    who = subgroup_table(
        groups, last["patient"].to_numpy(), ["Advice changes"], lambda mask: [count_cell(changed[mask].sum())]
    )
    return [
        Table(
            title=f"The advice at their last FIT changes for {changed.sum():,} of {last.height:,} patients",
            columns=["Bundle in use", "Candidate", "Patients"],
            rows=[[ADVICE_NAMES[now], ADVICE_NAMES[then], count] for now, then, count in moves.iter_rows()],
        ),
        who.model_copy(update={"title": "Whose advice changes"}),
        Table(
            title="On this cohort",
            columns=["", "Bundle in use", "Candidate"],
            rows=[
                [
                    "Referrals per 1000 FITs",
                    *(1000 * _values(each.tests, REFERRED).mean() for each in (in_use, candidate)),
                ],
                *(
                    [f"{name} found later, %", *(delayed_share(each.lesions, kind) for each in (in_use, candidate))]
                    for kind, name in KINDS.items()
                ),
            ],
        ),
    ]
