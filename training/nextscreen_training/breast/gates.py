"""The conditions for releasing a breast bundle, or for using it at a site."""

import numpy as np

from nextscreen.bundle import Bundle
from nextscreen.clinical.breast.features import feature_names
from nextscreen.clinical.breast.rules import preference
from nextscreen.live import Verdict
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.bootstrap import Statistic
from nextscreen_training.breast import controls
from nextscreen_training.breast.evaluation import Outcomes
from nextscreen_training.breast.generator import invented_rows
from nextscreen_training.breast.learned import policy_inputs, risk_model
from nextscreen_training.breast.study import GUIDELINE, Study
from nextscreen_training.breast.trajectories import from_table
from nextscreen_training.learners.interface import Situations
from nextscreen_training.release.bundle_gates import agreement_gate, mask_gate, monotonicity_gate
from nextscreen_training.release.report import Gate

FEWEST_JUDGED_CANCERS = 30
MARGIN_MONTHS = 1.0  # a sixth of what separates yearly from two-yearly screening
THRESHOLD_MARGIN_MONTHS = 0.25
GUIDELINE_GATE = "No worse than the guideline"
PROBE_WOMEN = 300


def bundle_gates(bundle: Bundle, settings: BreastSettings) -> list[Gate]:
    """These need no outcomes, so they run on invented exams however small the cohort is."""
    model = risk_model(bundle)
    probes = from_table(invented_rows(PROBE_WOMEN, risk_model=model.name), model.horizons_years)
    features, allowed = policy_inputs(probes.age, probes.risks, settings.longest_interval_months)
    situations = Situations(features, np.tile(preference(settings, bundle), (len(probes), 1)), allowed)
    risks = feature_names(model.horizons_years)[1:-1]
    return [agreement_gate(bundle), mask_gate(bundle, situations), monotonicity_gate(bundle, situations, risks, "risk")]


def detection_gate(name: str, against: str, gain: Statistic, margin_months: float = 0.0) -> Gate:
    """Passes if the whole 95% interval of `gain` lies above minus the margin, and fails if all of it lies below."""
    estimate = gain.estimate()
    if estimate is None or estimate.low is None or estimate.high is None:
        return Gate(name=name, verdict="inconclusive", sentence="There are too few cancers to tell.")
    verdict: Verdict = "inconclusive"
    if estimate.low > -margin_months:
        verdict = "pass"
    elif estimate.high <= -margin_months:
        verdict = "fail"
    needed = f"-{margin_months:g}, the stated margin" if margin_months else "zero"
    sentence = (
        f"The policy finds cancers {abs(estimate.value):.2f} months {'earlier' if estimate.value >= 0 else 'later'} "
        f"than {against} (95% interval of the gain: {estimate.low:.2f} to {estimate.high:.2f}). "
        f"To pass, the interval must lie above {needed}."
    )
    return Gate(name=name, verdict=verdict, sentence=sentence)


def _gain(study: Study, other: Outcomes) -> Statistic:
    return study.policy.months_earlier - other.months_earlier


def non_inferiority_gates(study: Study) -> list[Gate]:
    """For a site's own cohort, and for a weak risk score."""
    guideline = f"a mammogram every {study.settings.guideline_months} months"
    return [
        detection_gate(GUIDELINE_GATE, guideline, _gain(study, study.outcomes[GUIDELINE]), MARGIN_MONTHS),
        # More mammograms alone would pass the first gate, even with a score that says nothing here.
        detection_gate(
            "No worse than a fixed interval at equal volume",
            "the same number of mammograms at fixed intervals",
            _gain(study, study.controls[controls.FIXED]),
            MARGIN_MONTHS,
        ),
    ]


def release_gates(study: Study) -> list[Gate]:
    """For a Mirai bundle on invented patients, who are numerous enough to demand a win."""
    rivals = {
        "annual or other fixed intervals": (controls.FIXED, 0.0),
        "offset schedules": (controls.OFFSET, 0.0),
        "itself with shuffled risks": (controls.SHUFFLED, 0.0),
        "the supervised policy": (controls.SUPERVISED, 0.0),
        "the best risk thresholds": (controls.THRESHOLDS, THRESHOLD_MARGIN_MONTHS),
    }
    return [
        detection_gate(
            f"{'No worse' if margin else 'Better'} than {words}",
            f"{words} at equal volume",
            _gain(study, study.controls[control]),
            margin,
        )
        for words, (control, margin) in rivals.items()
    ]


def in_use_gate(study: Study, in_use: Outcomes) -> Gate:
    return detection_gate("No worse than the bundle in use", "the bundle in use", _gain(study, in_use), MARGIN_MONTHS)
