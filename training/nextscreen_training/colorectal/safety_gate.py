"""The safety rules, judged on what the service itself answers with a bundle."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

import numpy as np

from nextscreen.bundle import Bundle
from nextscreen.clinical.advice import Plan
from nextscreen.clinical.case import Case
from nextscreen.clinical.colorectal.history import of_values
from nextscreen.clinical.colorectal.results import reader
from nextscreen.clinical.dates import add_months
from nextscreen.errors import InputError
from nextscreen.recommender import Recommender
from nextscreen.site import Site
from nextscreen.site.programmes import ColorectalSettings
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.colorectal.at_site import colorectal_settings
from nextscreen_training.release.bundle_gates import pass_or_fail
from nextscreen_training.release.report import Gate

HISTORIES = 4000
_TODAY = date(2026, 6, 15)
_NEED_A_CLINICIAN = (
    pb.CONDITION_SYMPTOMS,
    pb.CONDITION_INFLAMMATORY_BOWEL_DISEASE,
    pb.CONDITION_HEREDITARY_SYNDROME,
    pb.CONDITION_STRONG_FAMILY_HISTORY,
    pb.CONDITION_EARLIER_ADENOMA,
    pb.CONDITION_COLORECTAL_CANCER,
)


def _invent(settings: ColorectalSettings, rng: np.random.Generator) -> tuple[int, float, Case]:
    """An age, the highest result and the case, often at or just under the cutoff or outside the ages."""
    age, cutoff = int(rng.integers(settings.first_age - 3, settings.last_age + 6)), settings.cutoff_ug_g
    levels, chances = (0.0, rng.uniform(0, cutoff), cutoff * 0.999, cutoff, 3 * cutoff), (0.45, 0.35, 0.1, 0.05, 0.05)
    years_ago = np.cumsum([0, *rng.integers(1, 4, rng.integers(4))]).tolist()
    fits = [(add_months(_TODAY, -12 * ago), float(rng.choice(levels, p=chances))) for ago in years_ago]
    conditions = [int(rng.choice(_NEED_A_CLINICIAN))] if rng.random() < 0.1 else []
    sex = int(rng.choice([pb.SEX_FEMALE, pb.SEX_MALE]))
    case = Case(
        "colorectal", _TODAY, "", date(_TODAY.year - age, 1, 1), sex, conditions, of_values(fits, reader(settings))
    )
    return age, max(value for _, value in fits), case


def _breaches(settings: ColorectalSettings, age: int, highest: float, case: Case, plan: Plan) -> Iterator[str]:
    """The rules, stated a second time and apart from the service's code on purpose."""
    longest = settings.longest_interval_months
    if highest >= settings.cutoff_ug_g:
        if plan.action != pb.ACTION_COLONOSCOPY:
            yield "a positive FIT was not referred"
    elif case.conditions:
        if plan.action != pb.ACTION_CLINICIAN_REVIEW:
            yield "a condition that needs a clinician was not sent to one"
    elif not settings.first_age <= age <= settings.last_age:
        if plan.action != pb.ACTION_NO_SCREENING:
            yield "screening was advised outside the site's ages"
    elif plan.action == pb.ACTION_NO_SCREENING and age + longest // 12 <= settings.last_age:
        yield "screening was ended early"
    elif (plan.interval_months or 0) > longest:
        yield "an interval was longer than the site allows"


def safety_gate(site: Site, bundle: Bundle, seed: int) -> Gate:
    settings, rng = colorectal_settings(site), np.random.default_rng(seed)
    patients = [_invent(settings, rng) for _ in range(HISTORIES)]
    answers = Recommender(site, trial={"colorectal": bundle}).advise([case for *_, case in patients])
    faults: Counter[str] = Counter()
    for patient, answer in zip(patients, answers, strict=True):
        if isinstance(answer, InputError):
            faults["a sound history was refused"] += 1
        else:
            faults.update(_breaches(settings, *patient, answer.advice.plan))
    found = "; ".join(f"{fault} ({count:,})" for fault, count in faults.items()) or "no rule was broken"
    sentence = f"The service's own code advised on {HISTORIES:,} invented histories with this bundle: {found}."
    return pass_or_fail("No safety rule is broken", not faults, sentence)
