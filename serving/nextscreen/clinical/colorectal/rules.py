"""The colorectal rules that no preference can override, in the order in which they apply (USPSTF 2021)."""

from collections.abc import Sequence
from typing import ClassVar

from nextscreen.bundle import Bundle
from nextscreen.clinical import advice as why
from nextscreen.clinical.advice import REVIEW, Advice, Plan, Question, Reason
from nextscreen.clinical.case import Case, in_order
from nextscreen.clinical.colorectal.features import (
    ACTIONS,
    FEATURES,
    INTERVAL_MONTHS,
    MEMORY_YEARS,
    NEVER,
    RESULTS_SEEN,
    allowed_actions,
    features,
)
from nextscreen.clinical.colorectal.history import Colonoscopy, Fit, History, read_history
from nextscreen.clinical.colorectal.preference import colonoscopy_price, weights
from nextscreen.clinical.colorectal.results import INCONCLUSIVE, POSITIVE, STRADDLES, WITHOUT_VALUE, reader
from nextscreen.clinical.dates import age_on, whole_years
from nextscreen.clinical.programme import CONDITIONS, Programme
from nextscreen.site.programmes import ColorectalSettings
from nextscreen.v1 import screening_pb2 as pb

POSITIVE_FIT = Reason("POSITIVE_FIT", "a positive FIT has had no complete colonoscopy since")
POSITIVE_BUT_EXEMPT = Reason("POSITIVE_FIT_NEEDS_REVIEW", "a FIT was positive, but colonoscopy may not be suitable")
STRADDLES_CUTOFF = Reason("RESULT_STRADDLES_CUTOFF", "a FIT reported as a bound could be above the cutoff")
EARLIER_ADENOMA = Reason("EARLIER_ADENOMA", "an earlier adenoma needs surveillance")
EARLIER_CANCER = Reason("EARLIER_CANCER", "colorectal cancer needs its own follow-up")
INCOMPLETE_COLONOSCOPY = Reason("INCOMPLETE_COLONOSCOPY", "the last colonoscopy was incomplete")
INCONCLUSIVE_FIT = Reason("INCONCLUSIVE_FIT", "the last FIT was inconclusive and must be repeated")
QUALITATIVE_NEGATIVE = Reason("QUALITATIVE_NEGATIVE", "a negative FIT without a value gets the guideline interval")
NORMAL_COLONOSCOPY = Reason("NORMAL_COLONOSCOPY", "screening pauses after a normal colonoscopy")
REVIEW_FINDINGS: dict[int, Reason] = {
    pb.FINDING_CANCER: EARLIER_CANCER,
    pb.FINDING_ADENOMA: EARLIER_ADENOMA,
    pb.FINDING_UNKNOWN: Reason("UNKNOWN_COLONOSCOPY_RESULT", "a colonoscopy's result is not known"),
}


class Colorectal(Programme[ColorectalSettings]):
    name = "colorectal"
    test = pb.ACTION_FIT
    choices = tuple((pb.ACTION_FIT if months else pb.ACTION_COLONOSCOPY, months) for months in INTERVAL_MONTHS)
    review_conditions: ClassVar = {
        **why.REVIEW_IN_ANY_PROGRAMME,
        pb.CONDITION_COLORECTAL_CANCER: EARLIER_CANCER,
        pb.CONDITION_INFLAMMATORY_BOWEL_DISEASE: Reason(
            "INFLAMMATORY_BOWEL_DISEASE", "inflammatory bowel disease needs surveillance"
        ),
        pb.CONDITION_EARLIER_ADENOMA: EARLIER_ADENOMA,
        **why.REVIEW_FOR_DOUBT,
    }
    exempting_conditions: ClassVar = {
        pb.CONDITION_TOTAL_COLECTOMY: Reason("TOTAL_COLECTOMY", "the colon has been removed"),
        pb.CONDITION_HOSPICE: why.HOSPICE,
    }

    def __init__(self, settings: ColorectalSettings, bundle: Bundle) -> None:
        bundle.require(self.name, FEATURES, ACTIONS)
        cutoff, longest = settings.cutoff_ug_g, settings.longest_interval_months
        self._read_result = reader(settings)
        self._site = float(cutoff), float(settings.last_age), float(longest), float(settings.pause_years)
        allowed = allowed_actions(0.0, cutoff, longest)  # only negatives are asked
        preference = weights(settings.willingness_to_pay, colonoscopy_price(settings, bundle))
        super().__init__(settings, bundle, allowed, preference)

    def read_history(self, message: pb.ColorectalHistory) -> History:
        return read_history(message, self._read_result)

    def apply_rules(self, case: Case, age: int) -> Advice | Question:
        fits, exams = case.history
        fits = in_order(fits, case)
        if exams:
            exams = in_order(exams, case)
            if settled := [day for day, finding, _ in exams if finding != pb.FINDING_INCOMPLETE]:
                fits = [fit for fit in fits if fit[0] > settled[-1]]  # a sample from that day was taken before it
        worrying = [fit for fit in fits if fit[1][0] >= STRADDLES]
        return (
            (self._positive(case, age, worrying, exams) if worrying else None)
            or self.review_by_condition(case)
            or (_review_by_finding(exams) if exams else None)
            or (Advice(REVIEW, STRADDLES_CUTOFF, [worrying[-1][2]]) if worrying else None)
            or self.exemption(case)
            or self.out_of_age_range(case, age)
            or self._routine(case, fits, exams[-1] if exams else None)
        )

    def _positive(self, case: Case, age: int, worrying: list[Fit], exams: Sequence[Colonoscopy]) -> Advice | None:
        positives = [(day, path) for day, (status, _, _), path in worrying if status == POSITIVE]
        if not positives:
            return None
        day, path = positives[0]
        flags = tuple(reason.code for reason in self.reasons_for_review(case))
        used = [path, *(CONDITIONS if flags else ())]
        if finding := _review_by_finding(exams):
            flags += (finding.reason.code,)
        if exempt := self.exemption(case):
            return Advice(REVIEW, POSITIVE_BUT_EXEMPT, [path, *CONDITIONS], (exempt.reason.code, *flags))
        if out_of_range := self.out_of_age_range(case, age):
            flags += (out_of_range.reason.code,)
        return Advice(Plan(pb.ACTION_COLONOSCOPY, 0, day), POSITIVE_FIT, used, flags)

    def _routine(self, case: Case, fits: list[Fit], normal_exam: Colonoscopy | None) -> Advice | Question:
        if not fits:
            if normal_exam is None:
                return self.test_now(case, why.FIRST_TEST)
            day, _, path = normal_exam
            return self.follow_guideline(case, day, NORMAL_COLONOSCOPY, [path], months=12 * self.settings.pause_years)
        day, (status, _, _), path = fits[-1]
        if status == INCONCLUSIVE:
            return self.test_now(case, INCONCLUSIVE_FIT, [path])
        if status == WITHOUT_VALUE:
            return self.follow_guideline(case, day, QUALITATIVE_NEGATIVE, [path])
        if case.sex == pb.SEX_UNKNOWN:
            return self.follow_guideline(case, day, why.OUTSIDE_TRAINING, ["patient.sex", path])
        return self._question(case, fits, normal_exam)

    def _question(self, case: Case, fits: list[Fit], normal_exam: Colonoscopy | None) -> Question:
        last_day, used, years_since_exam = fits[-1][0], ["patient.birth_date", "patient.sex"], NEVER
        if normal_exam:
            years_since_exam = whole_years(normal_exam[0], last_day)
            used.append(normal_exam[2])
        lows, highs, years_ago = [0.0] * RESULTS_SEEN, [0.0] * RESULTS_SEEN, [NEVER] * RESULTS_SEEN
        seen = -1
        for day, (status, high, low), path in reversed(fits):
            if status == INCONCLUSIVE:
                continue
            years = whole_years(day, last_day)
            if seen >= 0 and years == years_ago[seen]:  # samples from one round count as one result: the highest
                low, high = max(low, lows[seen]), max(high, highs[seen])
            elif (seen := seen + 1) == RESULTS_SEEN or years > MEMORY_YEARS:
                break
            lows[seen], highs[seen], years_ago[seen] = low, high, years
            used.append(path)
        age, male = age_on(last_day, case.birth_date), case.sex == pb.SEX_MALE
        lowest = features(age, male, lows, years_ago, years_since_exam, self._site)
        highest = lowest if lows == highs else features(age, male, highs, years_ago, years_since_exam, self._site)
        return Question(last_day, lowest, highest, used)


def _review_by_finding(exams: Sequence[Colonoscopy]) -> Advice | None:
    for finding, reason in REVIEW_FINDINGS.items():
        if paths := [path for _, found, path in exams if found == finding]:
            return Advice(REVIEW, reason, paths)
    if exams and exams[-1][1] == pb.FINDING_INCOMPLETE:
        return Advice(REVIEW, INCOMPLETE_COLONOSCOPY, [exams[-1][2]])
    return None
