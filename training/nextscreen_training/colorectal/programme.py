"""The stepping core: one person's way through a FIT programme.

`enrol`, then `attend_fit` and `act` in turn until `attend_fit` says no. Someone in whom a colonoscopy finds a lesion
leaves for surveillance, which `act` plays to the end of life. So a participant has never had a lesion removed, and
a copy of their record is all that it takes to try another action on the same random draws.
"""

import numpy as np
from numpy.typing import NDArray

from nextscreen.clinical.colorectal import features as clinical
from nextscreen_training.colorectal.compiled import Record, step
from nextscreen_training.colorectal.haemoglobin import fit_result
from nextscreen_training.colorectal.life import (
    COLONOSCOPY_UPTAKE,
    DETECTION,
    EARLY_CANCER,
    FIT_UPTAKE,
    LARGE,
    MAX_LESIONS,
    NEVER,
    OTHER_POLYP,
    REACH,
    cancer_stage,
    death_age,
    lesion_state,
)
from nextscreen_training.colorectal.outcomes import charge_cancer, charge_colonoscopy, charge_fit, charge_referral
from nextscreen_training.random import uniform

COLONOSCOPY = 0  # as `years` in `act`
STOP = 500
NORMAL, LOW_RISK, HIGH_RISK, CANCER = range(4)  # what a colonoscopy finds
_FIRST_REMINDER_YEARS = 2

RULES = np.dtype(
    [
        ("first_age", "i8"),
        ("last_age", "i8"),
        ("cutoff", "f8"),
        ("longest_interval_months", "i8"),
        ("pause_years", "i8"),  # from a normal colonoscopy to the next test
    ]
)
PARTICIPANT = np.dtype(
    [
        ("age", "i8"),  # at the FIT just taken or, after `act`, at the next invitation; STOP or more once out
        ("interval_years", "i8"),  # the last one advised, after which a missed invitation is repeated
        ("uptake", "f8"),  # the chance of answering the next invitation
        ("hb_last", "f8"),
        ("hb_previous", "f8"),
        ("hb_earlier", "f8"),
        ("last_fit_age", "f8"),  # ages are -NEVER where there is no such test
        ("previous_fit_age", "f8"),
        ("earlier_fit_age", "f8"),
        ("colonoscopy_age", "f8"),  # of the last one before any surveillance
        ("finding", "i8"),  # of that colonoscopy
        ("largest_state", "i8"),  # of the lesions that it found; -1 for none
        ("diagnosis_age", "f8"),  # these three hold if there is no further screening
        ("stage", "i8"),  # 0 to 3, where there is a diagnosis
        ("death_age", "f8"),
    ]
)

_features = step(clinical.features)
_allowed_actions = step(clinical.allowed_actions)


@step
def enrol(model: Record, life: Record, rules: Record, person: Record) -> None:
    person.age, person.interval_years, person.uptake = rules.first_age, _FIRST_REMINDER_YEARS, model.uptake_first_fit
    person.colonoscopy_age, person.finding, person.largest_state = -NEVER, NORMAL, -1
    person.diagnosis_age, person.stage, person.death_age = life.diagnosis_age, life.stage, life.death_age
    _forget_results(person)


@step
def _forget_results(person: Record) -> None:
    person.hb_last = person.hb_previous = person.hb_earlier = 0.0
    person.last_fit_age = person.previous_fit_age = person.earlier_fit_age = -NEVER


@step
def is_invited(life: Record, rules: Record, age: int) -> bool:
    return bool(age <= rules.last_age and age < life.diagnosis_age and age < life.other_death_age)


@step
def attend_fit(model: Record, life: Record, rules: Record, person: Record, tally: Record) -> bool:
    """Go on to the next FIT that the person takes and record its result. False if there is none."""
    while is_invited(life, rules, person.age):
        if person.uptake == 1 or uniform(life.key, FIT_UPTAKE, person.age) < person.uptake:
            person.hb_earlier, person.earlier_fit_age = person.hb_previous, person.previous_fit_age
            person.hb_previous, person.previous_fit_age = person.hb_last, person.last_fit_age
            person.hb_last, person.last_fit_age = fit_result(model, life, person.age), person.age
            person.uptake = model.uptake_after_attending
            charge_fit(model, life, person.age, tally)
            return True
        person.uptake = model.uptake_after_missing
        person.age += person.interval_years
    return False


@step
def observe(
    life: Record, rules: Record, person: Record, features: NDArray[np.float32], allowed: NDArray[np.bool_]
) -> None:
    """Write what a policy is given after `attend_fit` into one row of each array."""
    values = _features(
        float(person.age),
        float(life.male),
        (person.hb_last, person.hb_previous, person.hb_earlier),
        (0.0, person.age - person.previous_fit_age, person.age - person.earlier_fit_age),
        person.age - person.colonoscopy_age,
        (rules.cutoff, float(rules.last_age), float(rules.longest_interval_months), float(rules.pause_years)),
    )
    for column in range(len(values)):
        features[column] = values[column]
    mask = _allowed_actions(person.hb_last, rules.cutoff, float(rules.longest_interval_months))
    for column in range(len(mask)):
        allowed[column] = mask[column]


@step
def act(model: Record, life: Record, rules: Record, person: Record, years: int, tally: Record) -> None:
    """Follow a FIT with COLONOSCOPY, another FIT in `years`, or STOP."""
    if years != COLONOSCOPY:
        person.age += years
        person.interval_years = years
        return
    charge_referral(model, life, person.age, tally)
    offer_colonoscopy(model, life, rules, person, tally)


@step
def refer_in_year(
    model: Record, life: Record, rules: Record, year: int, person: Record, test: Record, referral: Record
) -> float:
    """A first FIT `year` years after the first age and then a referral, each tallied afresh on its own.

    Returns the result, or -1 if no FIT is taken. With full adherence, earlier actions would change neither.
    """
    for tally in (test, referral):
        tally.qalys_gained = tally.net_cost = tally.colonoscopies = 0.0
    enrol(model, life, rules, person)
    person.age += year
    if not attend_fit(model, life, rules, person, test):
        return -1.0
    result: float = person.hb_last
    act(model, life, rules, person, COLONOSCOPY, referral)
    return result


@step
def offer_colonoscopy(model: Record, life: Record, rules: Record, person: Record, tally: Record) -> None:
    """As in the service, a referral stands until it is taken up: it is offered again each year."""
    uptake = model.uptake_colonoscopy
    while is_invited(life, rules, person.age):
        if uniform(life.key, COLONOSCOPY_UPTAKE, person.age) < uptake:
            colonoscopy(model, life, person, tally)
            person.age += rules.pause_years if person.finding == NORMAL else STOP
            _forget_results(person)
            return
        uptake = model.uptake_after_missing
        person.age += 1


@step
def is_seen(model: Record, life: Record, number: int, age: int) -> bool:
    """Whether an endoscope that gets as far as lesion `number` finds it."""
    lesion = life.lesions[number]
    if lesion.onset_age > age:
        return False
    return bool(uniform(life.key, DETECTION, age * MAX_LESIONS + number) < model.sensitivity[lesion_state(lesion, age)])


@step
def _examine(model: Record, life: Record, age: int, removed: int, tally: Record) -> tuple[int, int, int]:
    """One procedure. Returns the lesions found as a bit mask, their class, and the worst state among them."""
    depth = uniform(life.key, REACH, age)
    found, count, worst = 0, 0, -1
    for number in range(life.lesion_count):
        lesion = life.lesions[number]
        if not removed >> number & 1 and depth < model.reach[lesion.site] and is_seen(model, life, number, age):
            found |= 1 << number
            count += 1
            worst = max(worst, lesion_state(lesion, age))
    charge_colonoscopy(model, life, age, count > 0 or uniform(life.key, OTHER_POLYP, age) > model.specificity, tally)
    return found, classify(count, worst), worst


@step
def classify(lesions: int, worst_state: int) -> int:
    if worst_state >= EARLY_CANCER:
        return CANCER
    return HIGH_RISK if worst_state == LARGE or lesions >= 3 else min(lesions, LOW_RISK)


@step
def colonoscopy(model: Record, life: Record, person: Record, tally: Record) -> None:
    """A colonoscopy now and, if it finds a lesion, all that follows: surveillance, any cancer and death."""
    age = person.age
    found, finding, person.largest_state = _examine(model, life, age, 0, tally)
    person.colonoscopy_age, person.finding = age, finding
    if finding == NORMAL:
        return
    removed = found
    while finding != CANCER:
        next_cancer = _next_to_surface(life, removed)
        end_age = life.other_death_age if next_cancer < 0 else life.lesions[next_cancer].symptom_age
        age = _next_surveillance(model, life, age, finding)
        if age > model.surveillance_last_age or age >= end_age:
            live_on(model, life, person, removed, tally)
            return
        found, finding, _ = _examine(model, life, age, removed, tally)
        removed |= found
    _treat_found_cancer(model, life, person, age, found, tally)


@step
def live_on(model: Record, life: Record, person: Record, removed: int, tally: Record) -> None:
    """The rest of a life without further screening, less the lesions in the bit mask `removed`."""
    _take_back_unscreened_cancer(model, life, person, tally)
    next_cancer = _next_to_surface(life, removed)
    if next_cancer >= 0:
        lesion = life.lesions[next_cancer]
        _diagnose(model, life, person, lesion, np.float64(lesion.symptom_age), int(lesion.symptom_stage), tally)


@step
def _take_back_unscreened_cancer(model: Record, life: Record, person: Record, tally: Record) -> None:
    person.diagnosis_age, person.death_age = NEVER, life.other_death_age
    if life.diagnosed_lesion >= 0:
        charge_cancer(model, life, life.diagnosis_age, life.stage, life.death_age, -1.0, tally)


@step
def _next_to_surface(life: Record, removed: int) -> int:
    first, first_age = -1, life.other_death_age
    for number in range(life.lesion_count):
        if not removed >> number & 1 and life.lesions[number].symptom_age < first_age:
            first, first_age = number, life.lesions[number].symptom_age
    return first


@step
def _next_surveillance(model: Record, life: Record, age: int, finding: int) -> int:
    """The age at the next visit that the person keeps."""
    waits = model.surveillance_clear_years, model.surveillance_low_risk_years, model.surveillance_high_risk_years
    years: int = waits[finding]
    age += years
    while age <= model.surveillance_last_age and uniform(life.key, COLONOSCOPY_UPTAKE, age) >= model.uptake_colonoscopy:
        age += years
    return age


@step
def _treat_found_cancer(model: Record, life: Record, person: Record, age: int, found: int, tally: Record) -> None:
    """Of several cancers found together, the most advanced decides."""
    worst, worst_stage = 0, -1
    for number in range(life.lesion_count):
        if found >> number & 1 and life.lesions[number].cancer_age <= age:
            stage = cancer_stage(model, life.lesions[number], float(age))
            if stage > worst_stage:
                worst, worst_stage = number, stage
    _take_back_unscreened_cancer(model, life, person, tally)
    tally.screen_detected_cancers += life.weight
    _diagnose(model, life, person, life.lesions[worst], float(age), worst_stage, tally)


@step
def _diagnose(
    model: Record, life: Record, person: Record, lesion: Record, age: float, stage: int, tally: Record
) -> None:
    person.diagnosis_age, person.stage = age, stage
    person.death_age = max(death_age(model, life, lesion, stage), life.death_age)  # never sooner than unscreened
    charge_cancer(model, life, age, stage, person.death_age, 1.0, tally)
