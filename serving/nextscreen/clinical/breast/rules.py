"""The breast rules that no preference can override, in the order in which they apply (USPSTF 2024)."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import ClassVar

from nextscreen.bundle import Bundle
from nextscreen.clinical import advice as why
from nextscreen.clinical.advice import NO_SCREENING, REVIEW, Advice, Question, Reason
from nextscreen.clinical.breast import history
from nextscreen.clinical.breast.features import ACTIONS, INTERVAL_MONTHS, allowed_actions, feature_names, features
from nextscreen.clinical.breast.history import Latest, Mammogram
from nextscreen.clinical.case import Case, in_order
from nextscreen.clinical.dates import add_months, age_on
from nextscreen.clinical.programme import Programme
from nextscreen.errors import ConfigError
from nextscreen.site.programmes import BreastSettings
from nextscreen.v1 import screening_pb2 as pb

ABNORMAL_MAMMOGRAM = Reason("ABNORMAL_MAMMOGRAM", "BI-RADS 0 and 3 to 6 have their own follow-up")
MALE = Reason("MALE_AT_BIRTH", "routine mammography is not offered to those male at birth")
SEX_UNKNOWN = Reason("SEX_UNKNOWN", "sex at birth is not known")
NO_ASSESSMENT = Reason("NO_ASSESSMENT", "without a risk assessment the guideline interval applies")
STALE_ASSESSMENT = Reason("STALE_ASSESSMENT", "the risk assessment is out of date, so the guideline interval applies")

IMAGE_MODELS = ("mirai",)  # their assessment proves a mammogram; a questionnaire's does not
SAME_VISIT = timedelta(days=90)
ASSESSMENT_LIFE_MONTHS = 36


class Breast(Programme[BreastSettings]):
    name = "breast"
    test = pb.ACTION_MAMMOGRAM
    choices = tuple((pb.ACTION_MAMMOGRAM, months) for months in INTERVAL_MONTHS)
    review_conditions: ClassVar = {
        **why.REVIEW_IN_ANY_PROGRAMME,
        pb.CONDITION_BREAST_CANCER: Reason("EARLIER_CANCER", "breast cancer needs its own follow-up"),
        pb.CONDITION_HIGH_RISK_LESION: Reason("HIGH_RISK_LESION", "a high-risk lesion needs its own schedule"),
        pb.CONDITION_CHEST_RADIOTHERAPY: Reason("CHEST_RADIOTHERAPY", "chest radiotherapy needs its own schedule"),
        **why.REVIEW_FOR_DOUBT,
    }
    exempting_conditions: ClassVar = {
        pb.CONDITION_BILATERAL_MASTECTOMY: Reason("BILATERAL_MASTECTOMY", "both breasts have been removed"),
        pb.CONDITION_HOSPICE: why.HOSPICE,
    }

    def __init__(self, settings: BreastSettings, bundle: Bundle) -> None:
        model = bundle.manifest.risk_model
        if model is None or model.name != settings.risk_model:
            raise ConfigError(f"breast.risk_model: the bundle {bundle.folder} is not one for {settings.risk_model}")
        bundle.require(self.name, feature_names(model.horizons_years), ACTIONS)
        self.risk_model = model
        trained = [feature for feature in bundle.manifest.features if feature.name.startswith("risk_")]
        self._lowest_risks, self._highest_risks = [each.low for each in trained], [each.high for each in trained]
        allowed = allowed_actions(settings.longest_interval_months)
        super().__init__(settings, bundle, allowed, preference(settings, bundle))

    def read_history(self, message: pb.BreastHistory) -> history.History:
        return history.read_history(message)

    def apply_rules(self, case: Case, age: int) -> Advice | Question:
        exams = in_order(case.history.mammograms, case)
        latest = history.latest_assessment(case, self.risk_model)
        high_risk = latest and latest.risks[self.risk_model.horizons_years.index(5)] >= self.settings.referral_risk_5y
        flags = ("HIGH_RISK",) if high_risk else ()
        ruled = (
            self.review_by_condition(case)
            or (_abnormal_mammogram(exams) if exams else None)
            or self.exemption(case)
            or (Advice(NO_SCREENING, MALE, ["patient.sex"]) if case.sex == pb.SEX_MALE else None)
            or self.out_of_age_range(case, age)
            or (Advice(REVIEW, SEX_UNKNOWN, ["patient.sex"]) if case.sex == pb.SEX_UNKNOWN else None)
        )
        if ruled is None:
            return self._routine(case, exams, latest, flags)
        ruled.flags += flags
        return ruled

    def _routine(
        self, case: Case, exams: Sequence[Mammogram], latest: Latest | None, flags: tuple[str, ...]
    ) -> Advice | Question:
        used = ["patient.birth_date"]
        last_exam = None
        if exams:
            last_exam, _, path = exams[-1]
            used.append(path)
        if latest:
            used.append(latest.path)
            if self.risk_model.name in IMAGE_MODELS and (last_exam is None or latest.day - last_exam > SAME_VISIT):
                last_exam = latest.day
        if last_exam is None:
            return self.test_now(case, why.FIRST_TEST, used, flags)
        if latest is None:
            return self.follow_guideline(case, last_exam, NO_ASSESSMENT, used)
        if last_exam - latest.day > SAME_VISIT or add_months(latest.day, ASSESSMENT_LIFE_MONTHS) < case.as_of:
            return self.follow_guideline(case, last_exam, STALE_ASSESSMENT, used, flags)
        # The guideline alone could give a risk beyond the trained range a longer interval than a lower one gets.
        capped = list(map(min, latest.risks, self._highest_risks))
        risks = list(map(max, capped, self._lowest_risks))
        row = features(float(age_on(last_exam, case.birth_date)), risks, float(self.settings.longest_interval_months))
        if risks != latest.risks:
            flags += ("RISK_OUTSIDE_TRAINING_RANGE",)
        return Question(last_exam, row, row if capped == latest.risks else None, used, flags)


def preference(settings: BreastSettings, bundle: Bundle) -> list[float]:
    """The weights of the bundle's most intensive operating point within the site's volume."""
    points = [
        point
        for point in bundle.manifest.operating_points
        if point.longest_interval_months == settings.longest_interval_months
    ]
    within = [point for point in points if point.mammograms_per_woman_year <= settings.mammograms_per_woman_year]
    if not points:
        raise ConfigError("breast.longest_interval_months: the bundle has no operating point for this interval")
    if not within:
        least = min(point.mammograms_per_woman_year for point in points)
        raise ConfigError(f"breast.mammograms_per_woman_year: this longest interval needs at least {least:.3f}")
    return max(within, key=lambda point: point.mammograms_per_woman_year).preference


def _abnormal_mammogram(exams: Sequence[Mammogram]) -> Advice | None:
    """Categories 0, 3 and 4 stand until a later mammogram is read as 1 or 2. Categories 5 and 6 always stand."""
    last_normal = max((day for day, birads, _ in exams if birads in (1, 2)), default=date.min)
    open_findings = [
        path for day, birads, path in exams if birads in (5, 6) or (birads in (0, 3, 4) and day >= last_normal)
    ]
    return Advice(REVIEW, ABNORMAL_MAMMOGRAM, open_findings) if open_findings else None
