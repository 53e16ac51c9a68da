"""`nextscreen validate breast`: is this bundle safe and better on this cohort, and at which volume?"""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from nextscreen.bundle import Bundle
from nextscreen.cohort.write import replacing, write_text_table
from nextscreen.errors import ConfigError
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.breast import cohorts, gates, outcome_report, scores, tempo
from nextscreen_training.breast.evaluation import Strategy
from nextscreen_training.breast.generator import invented_rows
from nextscreen_training.breast.learned import risk_model
from nextscreen_training.breast.picture import policy_map
from nextscreen_training.breast.study import LEARNED, Study, served, strategies
from nextscreen_training.breast.tempo_report import tempo_section
from nextscreen_training.breast.trajectories import Ints, Mask, Trajectories, from_table, reweighted
from nextscreen_training.release.folds import first_judging_fold
from nextscreen_training.release.options import ValidateOptions
from nextscreen_training.release.report import About, FlowStep, Gate, Report, Section, TradeOff
from nextscreen_training.release.summaries import SMALLEST_CELL, count_cell, flow

INVENTED_WOMEN = 300_000
TRAJECTORIES_FILE = "trajectories.csv"
USUAL_POLICIES = (LEARNED, "six-monthly", "annual", "biennial", "three-yearly")
CHUNK = 20_000  # trajectories rolled out at once, which bounds the memory


def write_trajectories(
    path: Path, rows: pl.DataFrame, women: Trajectories, policies: Mapping[str, Strategy], cap_months: int
) -> None:
    """Tempo's metric for every start that the paper allows, at any age. Detection is blank without a cancer."""
    starts = women.take(women.in_tempo)
    names, parts = rows.select("patient_id", start_date="exam_date"), []
    for name, strategy in policies.items():
        for first in range(0, max(len(starts), 1), CHUNK):
            chunk = starts.take(slice(first, first + CHUNK))
            screens = strategy.screens(chunk)
            months = np.where(chunk.cancer, tempo.early_detection_months(chunk, screens, cap_months), np.nan)
            parts.append(
                names[chunk.row].with_columns(
                    policy=pl.lit(name, pl.Enum(list(policies))),
                    mammograms_per_year=tempo.mammograms_per_year(chunk, screens).round(6),
                    early_detection_months=pl.Series(months, nan_to_null=True),
                )
            )
    with replacing(path) as draft:
        write_text_table(pl.concat(parts), draft)


def split(folds: Ints, *bundles: Bundle | None) -> tuple[Mask, Mask]:
    """Who chooses the operating point, and who judges it. Women that a bundle may have been trained on do neither."""
    trained = max(cast("int", bundle.manifest.details["training_folds"]) for bundle in bundles if bundle)
    first_judged = first_judging_fold(trained)
    return (folds >= trained) & (folds < first_judged), folds >= first_judged


def _about(bundle: Bundle, settings: BreastSettings) -> About:
    manifest, model = bundle.manifest, risk_model(bundle)
    invented = manifest.provenance.kind != "real"
    return About(
        output=f"The interval to the next screening mammogram, 6 to {settings.longest_interval_months} months.",
        intended_use="To suggest an interval to a clinician, after a negative mammogram and a risk assessment.",
        population=f"Women aged {settings.first_age} to {settings.last_age} in routine screening.",
        out_of_scope="Symptoms, BI-RADS 0 or 3 to 6, a high-risk gene or lesion, chest radiotherapy and earlier breast "
        "cancer, which go to a clinician; MRI and other supplemental imaging.",
        limits=("The policy was trained on invented patients. " if invented else "")
        + "It has not been tested prospectively. It brings detection forward on average by screening high-risk women "
        "more and low-risk women less, so some cancers are found later. Deaths and overdiagnosis are not measured.",
        inputs=f"Age, and calibrated {model.name} risks at {', '.join(map(str, model.horizons_years))} years.",
        training_data=f"Trained on {manifest.provenance.description}.",
        fairness="Race and breast density are not inputs, though a risk score can reflect both. Outcomes are reported "
        "by age, density and every other column of the cohort.",
    )


def _flow(options: ValidateOptions, stages: Mapping[str, int]) -> list[FlowStep]:
    """`stages` counts the women who remain after each reason for exclusion."""
    if options.cohort is None:
        return []
    remaining = [options.cohort.rows["patient"].n_unique(), *stages.values()]
    return flow(options.cohort, dict(zip(stages, (-np.diff(remaining)).tolist(), strict=True)))


def _obstacle(choosing: Trajectories, judged: Trajectories) -> Gate | None:
    """The gate that stands in for the outcome gates when the cohort cannot answer them."""
    found = cohorts.cancers(judged)
    if found < gates.FEWEST_JUDGED_CANCERS or cohorts.cancers(choosing) < SMALLEST_CELL:
        sentence = (
            f"There are too few cancers to tell: {count_cell(found)} among the women who judge the policy, who need "
            f"{gates.FEWEST_JUDGED_CANCERS}, and {count_cell(cohorts.cancers(choosing))} among those who choose its "
            f"operating point, who need {SMALLEST_CELL}."
        )
        return Gate(name=gates.GUIDELINE_GATE, verdict="inconclusive", sentence=sentence)
    if problem := cohorts.scale_problem(judged):
        return Gate(name="Risks are on the bundle's scale", verdict="fail", sentence=f"The cohort {problem}.")
    if problem := cohorts.exam_problem(judged) or cohorts.sampling_problem(judged):
        return Gate(name=gates.GUIDELINE_GATE, verdict="inconclusive", sentence=f"The cohort {problem}.")
    return None


def _judge(options: ValidateOptions, study: Study, rows: pl.DataFrame) -> tuple[list[Gate], TradeOff, list[Section]]:
    options.progress("Replaying the policy, its baselines and its controls")
    must_win = options.cohort is None and risk_model(study.bundle).name == "mirai"
    verdicts = gates.release_gates(study) if must_win else gates.non_inferiority_gates(study)
    sections = [outcome_report.outcome_section(study)]
    if options.in_use:
        if risk_model(options.in_use).name != risk_model(study.bundle).name:
            raise ConfigError("the candidate and the bundle in use take different risk models, so no cohort suits both")
        in_use = served(options.in_use, study.settings)
        outcomes = study.judged.measure(in_use)
        verdicts.append(gates.in_use_gate(study, outcomes))
        sections.append(outcome_report.change_section(study, in_use, outcomes))
    options.progress("Drawing the trade-off curve and the subgroups")
    curve, figure_3 = outcome_report.trade_off(study)
    sections.append(outcome_report.subgroup_section(study, rows, options.cohort.subgroups if options.cohort else ()))
    return verdicts, curve, [*sections, tempo_section(study, [figure_3])]


def validate(options: ValidateOptions) -> Report:
    bundle, settings = options.bundle, options.site.breast
    if settings is None:
        raise ConfigError("the site file has no [breast] section")
    model, policies = risk_model(bundle), strategies(bundle, settings, options.policies or USUAL_POLICIES)
    options.progress("Building trajectories")
    if options.cohort:
        rows = cohorts.routine_women(options.cohort.rows, model)
    else:
        rows = invented_rows(options.people or INVENTED_WOMEN, options.seed, risk_model=model.name)
    everyone = from_table(rows, model.horizons_years)
    if options.cancer_share is not None:
        everyone = reweighted(everyone, options.cancer_share)
    options.progress(f"Writing {TRAJECTORIES_FILE}")
    write_trajectories(options.out / TRAJECTORIES_FILE, rows, everyone, policies, options.cap_months)

    women = everyone.aged(settings.first_age, settings.last_age)
    chooses, judges = split(cohorts.folds(rows, women), bundle, options.in_use)
    choosing, judged, unseen = women.take(chooses), women.take(judges), women.take(chooses | judges)
    stages = {
        "Male, or with a condition that routine screening does not cover": rows["patient"].n_unique(),
        "No scored exam six months or more before the diagnosis or the end of follow-up": cohorts.women(everyone),
        f"No such exam between ages {settings.first_age} and {settings.last_age}": cohorts.women(women),
        "Set aside because a bundle may have been trained on them": cohorts.women(unseen),
        "Set aside to draw the trade-off curve and to tune the controls": cohorts.women(judged),
    }
    curve, sections, enough = None, [], cohorts.cancers(unseen) >= SMALLEST_CELL
    if obstacle := _obstacle(choosing, judged):
        verdicts = [obstacle]
        if enough:  # nothing is chosen or judged, so the paper's tables can use everyone
            sections.append(
                tempo_section(Study(bundle, settings, unseen, unseen, options.cap_months, options.policies))
            )
    else:
        study = Study(bundle, settings, choosing, judged, options.cap_months, options.policies)
        verdicts, curve, sections = _judge(options, study, rows)
    if enough:
        options.progress("Checking the risk score")
        sections.append(scores.accuracy_section(women, model.horizons_years))
    return Report(
        gates=[*verdicts, *gates.bundle_gates(bundle, settings)],
        flow=_flow(options, stages),
        trade_off=curve,
        sections=[Section(title="The policy", figures=[policy_map(bundle, settings)]), *sections],
        drift=scores.input_drift(women, bundle),
        about=_about(bundle, settings),
    )
