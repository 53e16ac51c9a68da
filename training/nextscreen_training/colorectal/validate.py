"""`nextscreen validate colorectal`: the simulator's gates and, given a cohort, the site's own."""

import tomllib
from dataclasses import replace

import polars as pl

from nextscreen.bundle import Bundle
from nextscreen.cohort import Cohort
from nextscreen.recommender import Recommender
from nextscreen.site import Site
from nextscreen_training.colorectal import sensitivity
from nextscreen_training.colorectal.at_site import colorectal_settings, learned, site_parameters, site_rules
from nextscreen_training.colorectal.gates import judge
from nextscreen_training.colorectal.local import gates, projection, replay_report
from nextscreen_training.colorectal.local.drift import input_drift
from nextscreen_training.colorectal.local.picture import picture_section
from nextscreen_training.colorectal.local.records import Records, records
from nextscreen_training.colorectal.local.replay import Replay, advised_tests, replay, timed_lesions
from nextscreen_training.release.folds import CHOOSING_SHARE
from nextscreen_training.release.options import ValidateOptions
from nextscreen_training.release.report import About, Cell, OperatingPoint, Report, Section, Table, TradeOff
from nextscreen_training.release.summaries import flow

MOST_PATIENTS_PER_POINT = 2000  # for a point's referral rate; its cancers are always all counted


def validate(options: ValidateOptions) -> Report:
    settings = colorectal_settings(options.site)
    recommender = _recommender(options.site, options.bundle)
    history = options.cohort and records(options.cohort, settings.cutoff_ug_g)
    verdicts, trade_off, simulated = judge(options)
    options.progress("Varying the simulator's uncertain parameters")
    people = min(options.people or sensitivity.PEOPLE, sensitivity.PEOPLE)
    uncertainty = sensitivity.sensitivity_section(
        settings, options.bundle, site_parameters(settings), options.seed, options.workers, options.cluster, people
    )
    report = Report(
        gates=verdicts,
        trade_off=trade_off,
        sections=[picture_section(recommender, settings), *simulated, uncertainty],
        about=_about(options),
    )
    changes = []
    if options.cohort and history:
        replayed = replay(history, recommender, options.progress)
        report = _with_cohort(report, options.cohort, history, replayed, options)
        if options.in_use:
            options.progress("Replaying them with the bundle in use")
            changes = replay_report.change_tables(replay(history, _recommender(options.site, options.in_use)), replayed)
    if options.in_use:
        report = report.model_copy(
            update={"sections": [_change_section(options.in_use, changes, options), *report.sections]}
        )
    return report


def _recommender(site: Site, bundle: Bundle) -> Recommender:
    return Recommender(site, trial={"colorectal": bundle})


def _with_cohort(
    report: Report, cohort: Cohort, history: Records, replayed: Replay, options: ValidateOptions
) -> Report:
    settings = colorectal_settings(options.site)
    options.progress("Resampling patients")
    picture, *simulated = report.sections
    local = [
        picture,
        replay_report.timing_section(replayed),
        replay_report.practice_section(replayed, options.seed),
        replay_report.subgroup_section(cohort, replayed),
    ]
    options.progress("Comparing the cohort with the simulator")
    comparison, parameters = projection.comparison_section(history.tests, options)
    options.progress("Projecting outcomes, and replaying each preference")
    return Report(
        gates=[gates.timing_gate(replayed, options.delayed_margin), gates.referral_gate(replayed), *report.gates],
        flow=flow(cohort, history.exclusions),
        trade_off=report.trade_off and _with_local_outcomes(report.trade_off, history, options),
        sections=[*local, comparison, projection.projection_section(history.tests, parameters, options), *simulated],
        drift=input_drift(history.tests, site_parameters(settings), site_rules(settings), options.seed),
        about=report.about,
    )


def _with_local_outcomes(trade_off: TradeOff, history: Records, options: ValidateOptions) -> TradeOff:
    """Replay each point's own site-file lines over the patients whom no gate uses."""
    choosing = history.rows.filter("choosing")["patient"].unique().sort()
    if choosing.is_empty():
        return trade_off
    sample = history.only(choosing.gather_every(-(-choosing.len() // MOST_PATIENTS_PER_POINT)))
    cancers = replace(history, lesions=history.lesions.filter("choosing", pl.col("kind") == "cancer"))
    settings = colorectal_settings(options.site)

    def replayed(point: OperatingPoint) -> OperatingPoint:
        lines = tomllib.loads(point.site_lines)
        chosen = settings.model_copy(update={"colonoscopies_per_1000": None} | lines.get("colorectal", lines))
        recommender = _recommender(options.site.model_copy(update={"colorectal": chosen}), options.bundle)
        referred = advised_tests(sample, recommender).group_by("patient").agg(replay_report.REFERRED.any())["action"]
        outcomes: dict[str, Cell] = {
            "Here: patients referred at least once, %": gates.share(int(referred.sum()), referred.len()),
            "Here: cancers found later, %": gates.delayed_share(timed_lesions(cancers, recommender)),
        }
        return point.model_copy(update={"outcomes": point.outcomes | outcomes})

    note = (
        f' Figures marked "Here" replay {CHOOSING_SHARE:.0%} of this cohort\'s patients, whom the gate '
        "on cancers leaves out."
    )
    curve = [replayed(point) if point.site_lines else point for point in trade_off.curve]
    return trade_off.model_copy(update={"curve": curve, "note": trade_off.note + note})


def _change_section(in_use: Bundle, on_cohort: list[Table], options: ValidateOptions) -> Section:
    settings = colorectal_settings(options.site)
    strategies = {"Bundle in use": learned(settings, in_use), "Candidate": learned(settings, options.bundle)}
    lifetime, _ = projection.lifetime_table(strategies, site_parameters(settings), options)
    return Section(
        title="The candidate against the bundle in use",
        paragraphs=[f"{options.bundle.version} against {in_use.version}, under the same site file."],
        figures=[*on_cohort, lifetime],
    )


def _about(options: ValidateOptions) -> About:
    settings = colorectal_settings(options.site)
    return About(
        output=f"Colonoscopy, or the interval to the next FIT, of 12 to {settings.longest_interval_months} months.",
        intended_use="To suggest the next step to a clinician after a quantitative FIT in routine screening.",
        population=f"People aged {settings.first_age} to {settings.last_age} at average risk of colorectal cancer.",
        out_of_scope="Symptoms, inflammatory bowel disease, a hereditary syndrome, a strong family history and an "
        "earlier adenoma or cancer, which go to a clinician; guaiac and stool DNA tests.",
        limits="The policy learned from a simulator, and has not been tested prospectively. It screens "
        "some people less "
        "in order to screen others more, so some cancers are found later. FIT devices differ at low concentrations.",
        inputs="Age, sex, the last three haemoglobin results and their gaps, the years since a colonoscopy, and the "
        "site's cutoff, last age, longest interval and pause.",
        training_data=options.bundle.manifest.provenance.description,
        fairness="Age and sex are inputs. Race and income are not, and the simulator does not model them. A cohort's "
        "replay is reported by age, sex and every other column that it has.",
    )
