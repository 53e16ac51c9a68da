"""What the tumour evaluator says of a policy: outcomes, controls, the trade-off, subgroups and a change of bundle."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nextscreen.clinical.breast.features import INTERVAL_MONTHS
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.bootstrap import Statistic
from nextscreen_training.breast import rules, tempo, tumours
from nextscreen_training.breast.evaluation import Outcomes, Strategy
from nextscreen_training.breast.natural_history import SLOW_AND_FAINT, USUAL
from nextscreen_training.breast.picture import INTERVAL_NAMES
from nextscreen_training.breast.rollout import first_visits
from nextscreen_training.breast.study import GUIDELINE, LEARNED, Study, served
from nextscreen_training.breast.tempo_report import figure_3, p_cell
from nextscreen_training.breast.trajectories import STEP_YEARS, Ints, Mask, Trajectories
from nextscreen_training.release.report import (
    Cell,
    Chart,
    Estimate,
    OperatingPoint,
    Section,
    Table,
    TradeOff,
)
from nextscreen_training.release.summaries import SMALLEST_CELL, age_band, count_cell, subgroup_table

VOLUME, MONTHS = "Mammograms per woman-year", "Months earlier than the real diagnosis"
CURVE_VOLUMES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.4, 1.7, 2.0)
CURVE_BASELINES = ("six-monthly", "annual", "biennial", "three-yearly", "age-rule", "offset-6")
RISK_BANDS = {"0 to 1.7%": 0.0, "1.7 to 3%": 0.017, "3% or more": 0.03}  # NCCN's and ASCO's limits for high risk
DENSITY_NAMES = {1: "a, fatty", 2: "b, scattered", 3: "c, heterogeneous", 4: "d, extreme"}


def _figures(outcomes: Outcomes) -> dict[str, Statistic]:
    return {
        VOLUME: outcomes.volume,
        MONTHS: outcomes.months_earlier,
        "Delayed a year or more %": outcomes.delayed_a_year,
        "Found by symptoms %": outcomes.symptomatic,
        "False alarms per 1000 woman-years": outcomes.false_positives,
    }


def outcome_table(title: str, policy: Outcomes, others: Mapping[str, Outcomes], note: str = "") -> Table:
    def row(name: str, each: Outcomes) -> list[Cell]:
        gain = policy.months_earlier - each.months_earlier
        against: list[Cell] = [None, None] if each is policy else [gain.estimate(), p_cell(gain.p_value())]
        return [name, *(figure.estimate() for figure in _figures(each).values()), *against]

    rows = [row(name, each) for name, each in {LEARNED: policy, **others}.items()]
    return Table(
        title=title, columns=["Policy", *_figures(policy), "Months the policy gains", "p"], rows=rows, note=note
    )


def controls_table(study: Study) -> Table:
    note = "Each control is a lottery between two strategies of its kind, picked on other women than these."
    return outcome_table("Controls at the policy's volume", study.policy, study.controls, note)


def assumptions_table(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for history in (USUAL, SLOW_AND_FAINT):
        policy, *others = (
            tumours.detection(study.judged.trajectories, study.screens[name], history).months_earlier
            for name in (LEARNED, "annual", GUIDELINE)
        )
        rows.append([history.name, *(study.judged.per_cancer(policy - other).estimate() for other in others)])
    columns = ["Sojourn and sensitivity", "Months gained on annual", "Months gained on the guideline"]
    return Table(title="Under other assumptions about tumours", columns=columns, rows=rows)


def outcome_section(study: Study) -> Section:
    return Section(
        title="Detection, delays and false alarms",
        paragraphs=[
            "Each woman's real exams say when her tumour probably became detectable. A simulated mammogram can miss "
            "it, more often in dense breasts, and a tumour that is not found presents with symptoms. The gates rest on "
            "these figures, which are means over the starting exams that a cancer followed.",
            "A replay knows nothing of tumours that were never diagnosed, of women who do not attend, or of deaths and "
            "overdiagnosis. Where the policy screens between real exams, the risk score is a prediction.",
        ],
        figures=[
            outcome_table("Baselines", study.policy, study.outcomes),
            controls_table(study),
            assumptions_table(study),
        ],
    )


def _curve_settings(study: Study) -> list[BreastSettings]:
    """The site's own settings, and those of a spread of the bundle's other operating points."""
    settings = study.settings
    points = study.bundle.manifest.operating_points
    volumes = [
        each.mammograms_per_woman_year
        for each in points
        if each.longest_interval_months == settings.longest_interval_months
    ]

    def within(limit: float) -> float:
        return max((each for each in volumes if each <= limit), default=min(volumes))

    own = within(settings.mammograms_per_woman_year)
    return [
        settings if each == own else settings.model_copy(update={"mammograms_per_woman_year": each})
        for each in sorted({own, *map(within, CURVE_VOLUMES)})
    ]


def _point(label: str, outcomes: Outcomes, site_lines: str = "", in_site_file: bool = False) -> OperatingPoint:
    figures = {name: each.estimate() or Estimate(value=each.value) for name, each in _figures(outcomes).items()}
    x, y = figures.pop(VOLUME), figures.pop(MONTHS)
    return OperatingPoint(label=label, x=x, y=y, outcomes={**figures}, site_lines=site_lines, in_site_file=in_site_file)


def trade_off(study: Study) -> tuple[TradeOff, Chart]:
    """The curve to choose from, and the same points on the paper's metric."""
    curve = [(each, study.choosing.measure(served(study.bundle, each))) for each in _curve_settings(study)]
    baselines = {name: study.choosing.measure(Strategy(rules.BASELINES[name])) for name in CURVE_BASELINES}
    choice = TradeOff(
        x_label=VOLUME,
        y_label=MONTHS,
        curve=[
            _point(
                f"Setting {settings.mammograms_per_woman_year:g}",
                outcomes,
                f"[breast]\nmammograms_per_woman_year = {settings.mammograms_per_woman_year:g}",
                settings is study.settings,
            )
            for settings, outcomes in curve
        ],
        baselines=[_point(name, outcomes) for name, outcomes in baselines.items()],
        note="The curve comes from other women than those who decide the gates. A setting is the volume on the "
        "bundle's own cohort; the axis shows the volume here.",
    )
    return choice, figure_3([outcomes for _, outcomes in curve], baselines)


def _first_actions(strategy: Strategy, women: Trajectories) -> Ints:
    return strategy.rule(first_visits(women, strategy.progression)) - 1


def subgroup_section(study: Study, rows: pl.DataFrame, columns: Sequence[str]) -> Section:
    women, bootstrap, screens = study.judged.trajectories, study.judged.bootstrap, study.screens[LEARNED]
    groups = rows[women.row, ["density", *columns]].with_columns(pl.col("density").replace_strict(DENSITY_NAMES))
    groups = pl.DataFrame({"age (from birth_date)": women.age}).select(age_band(pl.first())).hstack(groups)
    found, guideline = (tumours.detection(women, each) for each in (screens, study.screens[GUIDELINE]))
    years = women.censor * STEP_YEARS
    rate, tempo_rate = tumours.mammograms(women, screens) / years, tempo.mammograms_per_year(women, screens)
    per_cancer = {
        "Months gained on the guideline": found.months_earlier - guideline.months_earlier,
        "Delayed a year or more %": found.delayed_a_year,
        "Tempo: months earlier": tempo.early_detection_months(women, screens, study.judged.cap_months),
    }

    def measure(mask: Mask) -> list[Cell]:
        weight, cancers = women.weight * mask, len(np.unique(women.patient[mask & women.cancer]))
        detection = (
            bootstrap.mean(values, weight * women.cancer).estimate() if cancers >= SMALLEST_CELL else None
            for values in per_cancer.values()
        )
        volumes = (bootstrap.mean(rate, weight * years), bootstrap.mean(tempo_rate, weight * women.in_tempo))
        return [count_cell(cancers), volumes[0].estimate(), *detection, volumes[1].estimate()]

    return Section(
        title="Subgroups",
        paragraphs=[
            "A policy that screens by risk screens low-risk groups less, and finds their cancers later. Counts are of "
            "the women analysed, who in a large cohort are a sample that keeps the cancers; the figures undo that."
        ],
        figures=[
            subgroup_table(groups, women.patient, ["Cancers", VOLUME, *per_cancer, "Tempo: mammograms a year"], measure)
        ],
    )


def change_section(study: Study, in_use: Strategy, outcomes: Outcomes) -> Section:
    women, size = study.judged.trajectories, len(INTERVAL_MONTHS)
    old, new = _first_actions(in_use, women), _first_actions(study.strategies[LEARNED], women)
    moves = np.bincount(old * size + new, women.weight, size * size).reshape(size, size) / women.weight.sum()
    advice = Table(
        title="Advice at the real exams",
        columns=["In use", *(f"Candidate: {name} %" for name in INTERVAL_NAMES)],
        rows=[[name, *row] for name, row in zip(INTERVAL_NAMES, moves.tolist(), strict=True)],
    )

    def shifts(mask: Mask) -> list[Cell]:
        return [float(np.average(moved[mask], weights=women.weight[mask])) for moved in (new < old, new > old)]

    bands = pl.Series(list(RISK_BANDS)).gather(np.digitize(women.risks[:, -1], list(RISK_BANDS.values())) - 1)
    groups = pl.DataFrame({"age": women.age, "five-year risk": bands}).with_columns(age=age_band(pl.col("age")))
    whose = subgroup_table(groups, women.patient, ["Sooner %", "Later %"], shifts)
    return Section(
        title="The candidate against the bundle in use",
        paragraphs=[
            f"The candidate recalls sooner after {np.tril(moves, -1).sum():.1%} of exams, "
            f"and later after {np.triu(moves, 1).sum():.1%}."
        ],
        figures=[
            advice,
            whose.model_copy(update={"title": "Whose advice changes"}),
            outcome_table("Outcomes", study.policy, {"in use": outcomes}),
        ],
    )
