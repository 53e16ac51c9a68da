"""Stool tests and colonoscopies."""

import re
from typing import ClassVar

from nextscreen.clinical.colorectal.results import PER_GRAM, PER_MILLILITRE
from nextscreen.fhir.reader import RESULT_WINDOW_DAYS, Reader, Test
from nextscreen.fhir.resources import Procedure, Quantity
from nextscreen.fhir.words import Topic
from nextscreen.site.ehr import Concept
from nextscreen.v1 import screening_pb2 as pb

INTERPRETATIONS = {  # of several, the first counts
    Concept.POSITIVE: pb.INTERPRETATION_POSITIVE,
    Concept.INCONCLUSIVE: pb.INTERPRETATION_INCONCLUSIVE,
    Concept.NORMAL: pb.INTERPRETATION_NEGATIVE,
}
FINDINGS = {  # likewise
    Concept.COLORECTAL_CANCER: pb.FINDING_CANCER,
    Concept.ADENOMA: pb.FINDING_ADENOMA,
    Concept.INCONCLUSIVE: pb.FINDING_INCOMPLETE,
}
UNITS = {"ug/g": PER_GRAM, "ng/mL": PER_MILLILITRE}
COMPARATORS = ("", "<", "<=", ">=", ">", "≤", "≥")
# An endoscopist's own interval, shorter than the ten years that follow a normal examination.
_EARLY_REPEAT = re.compile(r"\b(?:[1-9]|one|two|three|five|seven)[ -]?(?:years?|yrs?)\b|\bmonths?\b|surveillance", re.I)


class ColorectalReader(Reader):
    tests: ClassVar = {
        Concept.STOOL_DNA: Concept.STOOL_DNA,
        Concept.FIT: Concept.FIT,
        Concept.OCCULT_BLOOD: Concept.FIT,
        Concept.CT_COLONOGRAPHY: Concept.CT_COLONOGRAPHY,
        Concept.SIGMOIDOSCOPY: Concept.SIGMOIDOSCOPY,
        Concept.COLONOSCOPY: Concept.COLONOSCOPY,
        Concept.BOWEL_BIOPSY: Concept.BOWEL_BIOPSY,
    }
    diagnostic_tests = frozenset({Concept.BOWEL_BIOPSY})
    stated: ClassVar = {
        Concept.ABNORMAL_BOWEL_TEST: pb.CONDITION_OTHER_ABNORMAL_TEST,
        Concept.ADENOMA: pb.CONDITION_EARLIER_ADENOMA,
        Concept.BOWEL_FAMILY_HISTORY: pb.CONDITION_STRONG_FAMILY_HISTORY,
        Concept.BOWEL_SYMPTOMS: pb.CONDITION_SYMPTOMS,
        Concept.BOWEL_SYNDROME: pb.CONDITION_HEREDITARY_SYNDROME,
        Concept.COLORECTAL_CANCER: pb.CONDITION_COLORECTAL_CANCER,
        Concept.HOSPICE: pb.CONDITION_HOSPICE,
        Concept.INFLAMMATORY_BOWEL_DISEASE: pb.CONDITION_INFLAMMATORY_BOWEL_DISEASE,
        Concept.TOTAL_COLECTOMY: pb.CONDITION_TOTAL_COLECTOMY,
    }
    in_family = frozenset({Concept.COLORECTAL_CANCER, Concept.ADENOMA})
    concerns = frozenset(tests) | frozenset(stated)
    topic = Topic(
        tests=re.compile(
            r"\b(?:[qi]?fit\b(?! (?:for|to|note|and)\b)|[gi]?fobt?\b|(?<!urine )occult blood(?!.{0,20}urin)|guaiac"
            r"|ha?emoccult|cologuard|stool dna|sdna|septin|sept9|colonoscop|coloscop|(?:procto)?sigmoidoscop|proctoscop"
            r"|colonograph|barium enema|capsule endoscop)"
        ),
        illnesses=re.compile(
            r"\b(?:crc\b|crohn|ulcerative (?:pan)?(?:col|proct|recto)|inflammatory bowel|ibd\b|lynch|hnpcc|fap\b|peutz"
            r"|(?<!nasal )polyp(?:osis|ectom)|(?:hemi|procto)?colectom|(?:col|ile)ostom|cowden|mlh1|msh[26]|pms2|mutyh"
            r"|ha?ematochezia|mela?ena|iron.deficiency an|adenomatous|hospice|palliative"
            r"|(?:tubular|(?:tubulo)?villous|serrated) (?:adenom|polyp|lesion))"
        ),
        organs=re.compile(
            r"\b(?:colon(?:ic)?\b|colorect|rect(?:um|al|osig)|sigmoid|ca?ec(?:um|al)|bowel|large intestine|stool"
            r"|fa?ec(?:es|al)|gastrointestinal|gi\b)"
        ),
    )

    def history(self, tests: list[Test]) -> pb.ColorectalHistory:
        fits, exams = [], set()
        last_result = max((t.day for t in tests if t.kind == Concept.FIT and not t.result.is_empty), default=self.born)
        for test in tests:
            if test.kind == Concept.FIT:
                if fit := self._fit(test, is_latest=test.day >= last_result):
                    fits.append(fit)
            elif test.kind == Concept.COLONOSCOPY:
                exams.add((test.day.isoformat(), self._finding(test)))
            else:
                self.unmodelled(test)
        self._check_for_own_interval()
        # A report and its Observation give one result twice, and "negative" adds nothing to that day's number.
        measured = {fit.date for fit in fits if fit.HasField("value")}
        distinct = {
            fit.SerializeToString(): fit
            for fit in fits
            if fit.HasField("value") or fit.interpretation != pb.INTERPRETATION_NEGATIVE or fit.date not in measured
        }
        return pb.ColorectalHistory(
            fit_results=distinct.values(),
            colonoscopies=[pb.Colonoscopy(date=day, finding=found) for day, found in sorted(exams)],
        )

    def _fit(self, test: Test, is_latest: bool) -> pb.FitResult | None:
        record, result = test.record, test.result
        if result.is_empty and isinstance(record.resource, Procedure) and not is_latest:
            self.note(record, "has no result, but a later stool test has")
            return None
        calls = (call for concept, call in INTERPRETATIONS.items() if concept in result.concepts)
        call = next(calls, pb.INTERPRETATION_UNSPECIFIED)
        fit = pb.FitResult(date=test.day.isoformat(), interpretation=call)
        problem = self._add_amount(fit, result.amount) if result.amount else None
        if call == pb.INTERPRETATION_POSITIVE:
            return fit
        is_unclear = result.has_unknown or (call != pb.INTERPRETATION_INCONCLUSIVE and result.is_doubtful)
        if problem or is_unclear or result.is_empty or result.concepts - INTERPRETATIONS.keys():
            self.doubt(record, problem or "has a result that could not be read")
            return fit if fit.HasField("value") else None  # a number above the cutoff still means colonoscopy
        if result.is_normal and Concept.FIT not in self.vocabulary.meaning(record.resource.code):
            self.note(record, "is negative, but may be a guaiac test, so it does not count as a FIT")
            return None
        return fit

    def _add_amount(self, fit: pb.FitResult, amount: Quantity) -> str | None:
        """Copy the amount, or say why the rules would refuse it: the clinician should get a review, not an error."""
        value, comparator = amount.value, amount.comparator or ""
        if value is None or value < 0 or comparator not in COMPARATORS or (comparator, value) == ("<", 0):
            return "has a value that could not be read"
        spellings = [unit.lower().replace(" ", "") for unit in (amount.code, amount.unit) if unit]
        units = [unit for unit, known in UNITS.items() if any(spelling in known for spelling in spellings)]
        if len(units) != 1:
            return "has no unit, or one that is not clearly µg/g or ng/mL"
        if units == ["ng/mL"] and not (self.site.colorectal and self.site.colorectal.ng_ml_factor):
            return "is in ng/mL, which needs colorectal.ng_ml_factor in the site file"
        fit.value, fit.comparator, fit.unit = value, comparator, units[0]
        return None

    def _check_for_own_interval(self) -> None:
        exams = [test for test in self.done if test.kind == Concept.COLONOSCOPY]
        last = [exam.record for exam in exams if (exams[-1].day - exam.day).days <= RESULT_WINDOW_DAYS[1]]
        parts = [part for record in last for part in record.parts if not part.is_void]
        for record in dict.fromkeys(last + parts):
            if any(map(_EARLY_REPEAT.search, self.result_of(record).narrative)):
                self.doubt(record, "seems to give the endoscopist's own interval")

    def _finding(self, test: Test) -> pb.Finding.ValueType:
        result = test.result
        if finding := next((finding for concept, finding in FINDINGS.items() if concept in result.concepts), None):
            return finding
        if result.is_normal:
            return pb.FINDING_NORMAL
        self.note(test.record, "is a colonoscopy that is not plainly recorded as normal")
        return pb.FINDING_UNKNOWN
