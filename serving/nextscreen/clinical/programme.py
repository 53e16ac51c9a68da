"""What screening programmes have in common: exclusions, ages, and turning a policy's choice into a date."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import lru_cache
from itertools import chain
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from nextscreen.bundle import Bundle
from nextscreen.clinical import advice as why
from nextscreen.clinical.advice import MOST_PLANS, NO_SCREENING, REVIEW, Advice, Plan, Question, Reason
from nextscreen.clinical.case import Case, checked_age
from nextscreen.clinical.dates import add_months, age_on, birthday
from nextscreen.site.base import ProgrammeSettings
from nextscreen.v1 import screening_pb2 as pb

Settings = TypeVar("Settings", bound=ProgrammeSettings)

AGE = ("patient.birth_date",)
CONDITIONS = ("patient.conditions",)
MOST_INTENSIVE = 0
MOST_QUESTIONS = 1024


class Programme(ABC, Generic[Settings]):
    """One programme's rules under one site's settings and one bundle."""

    name: ClassVar[str]
    test: ClassVar[int]  # the routine test's action
    choices: ClassVar[tuple[tuple[int, int], ...]]  # (action, months) for each of the policy's actions
    review_conditions: ClassVar[Mapping[int, Reason]]  # most urgent first
    exempting_conditions: ClassVar[Mapping[int, Reason]]

    def __init__(self, settings: Settings, bundle: Bundle, allowed: Sequence[bool], preference: Sequence[float]):
        self.settings = settings
        self.bundle = bundle
        self.allowed = tuple(allowed)
        self.preference = tuple(preference)
        self.guideline_months = settings.guideline_months
        self._guideline_choice = self.choices.index((self.test, self.guideline_months))
        self._lows, self._highs = np.array([(feature.low, feature.high) for feature in bundle.manifest.features]).T
        self._preferences = np.tile(np.array(preference, np.float32), (2 * MOST_QUESTIONS, 1))
        self._masks = np.tile(allowed, (2 * MOST_QUESTIONS, 1))

    @abstractmethod
    def read_history(self, message: Any) -> Any:
        """The programme's History from its proto message, with each test checked on its own."""

    @abstractmethod
    def apply_rules(self, case: Case, age: int) -> Advice | Question:
        """Check the history, then decide by rule or say what to ask the policy."""

    def assess(self, case: Case) -> Advice | Question:
        result = self.apply_rules(case, checked_age(case))
        return Advice(NO_SCREENING, why.DECEASED, CONDITIONS) if pb.CONDITION_DECEASED in case.conditions else result

    def ask_policy(self, cases: Sequence[Case], questions: Sequence[Question]) -> Iterator[Advice]:
        """Advice on each question, from one run of the policy. There may be up to MOST_QUESTIONS."""
        rows = [question.lowest for question in questions]
        rows += [each.highest for each in questions if each.highest and each.highest is not each.lowest]
        features = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(rows), -1)
        trained = ((self._lows <= features) & (features <= self._highs)).all(axis=1).tolist()
        actions, outcomes = self.bundle.decide(features, self._preferences[: len(rows)], self._masks[: len(rows)])
        choices, upper_row = actions.tolist(), len(questions)
        for row, question in enumerate(questions):
            at_highest, covered = choices[row], trained[row]
            if question.highest is None:
                at_highest = MOST_INTENSIVE
            elif question.highest is not question.lowest:
                at_highest, covered = choices[upper_row], covered and trained[upper_row]
                upper_row += 1
            if covered:
                yield self._settle(cases[row], question, choices[row], at_highest, outcomes[row])
            else:
                yield self._without_policy(cases[row], question)

    def _settle(
        self, case: Case, question: Question, at_lowest: int, at_highest: int, outcomes: NDArray[np.float32]
    ) -> Advice:
        """Advice from the policy's choices at both ends of a question."""
        choice = at_lowest if at_lowest == at_highest else min(max(self._guideline_choice, at_highest), at_lowest)
        if not self.allowed[choice]:  # the graph masks its actions, but the rule must not rest on that
            return self._without_policy(case, question)
        action, months = self.choices[choice]
        plan = self._schedule(case, action, months, question.last_test)
        guideline = plan
        reason, flags = why.POLICY, question.flags
        if choice != self._guideline_choice:
            guideline = self._schedule(case, self.test, self.guideline_months, question.last_test)
            if months > self.guideline_months:
                flags += ("LONGER_THAN_GUIDELINE",)
        if at_lowest != at_highest:
            reason = why.OUTSIDE_TRAINING if question.highest is None else why.BOUNDED_INPUT
        if plan is NO_SCREENING:
            reason = why.SCREENING_COMPLETE
        decided_by = "guideline" if at_lowest != at_highest and guideline is plan else "policy"
        return Advice(plan, reason, question.used, flags, decided_by, guideline, outcomes, question.lowest)

    def reasons_for_review(self, case: Case) -> list[Reason]:
        return [reason for code, reason in self.review_conditions.items() if code in case.conditions]

    def review_by_condition(self, case: Case) -> Advice | None:
        if case.conditions and (reasons := self.reasons_for_review(case)):
            return Advice(REVIEW, reasons[0], CONDITIONS, tuple(reason.code for reason in reasons[1:]))
        return None

    def exemption(self, case: Case) -> Advice | None:
        for code, reason in self.exempting_conditions.items() if case.conditions else ():
            if code in case.conditions:
                return Advice(NO_SCREENING, reason, CONDITIONS)
        return None

    def out_of_age_range(self, case: Case, age: int) -> Advice | None:
        if age < self.settings.first_age:
            start = birthday(case.birth_date, self.settings.first_age)
            return Advice(Plan(pb.ACTION_NO_SCREENING, None, start), why.TOO_YOUNG, AGE)
        return Advice(NO_SCREENING, why.TOO_OLD, AGE) if age > self.settings.last_age else None

    def test_now(self, case: Case, reason: Reason, used: Sequence[str] = AGE, flags: tuple[str, ...] = ()) -> Advice:
        return Advice(Plan(self.test, 0, case.as_of), reason, used, flags)

    def follow_guideline(
        self,
        case: Case,
        last_test: date,
        reason: Reason,
        used: Sequence[str],
        flags: tuple[str, ...] = (),
        months: int | None = None,
    ) -> Advice:
        plan = self._schedule(case, self.test, months or self.guideline_months, last_test)
        return Advice(plan, why.SCREENING_COMPLETE if plan is NO_SCREENING else reason, used, flags, "guideline")

    def ignored_inputs(self, case: Case, advice: Advice) -> list[str]:
        """Paths of the history's items, and of conditions, that did not count."""
        used = set(advice.used)
        paths = [test[-1] for tests in case.history for test in tests if test[-1] not in used]
        return [*paths, *CONDITIONS] if case.conditions and CONDITIONS[0] not in used else paths

    def _without_policy(self, case: Case, question: Question) -> Advice:
        advice = self.follow_guideline(case, question.last_test, why.OUTSIDE_TRAINING, question.used, question.flags)
        advice.features = question.lowest
        return advice

    def _schedule(self, case: Case, action: int, months: int, last_test: date) -> Plan:
        plan = _plan(action, months, last_test)
        assert plan.due_date
        too_old = action == self.test and age_on(plan.due_date, case.birth_date) > self.settings.last_age
        return NO_SCREENING if too_old else plan


@lru_cache(maxsize=MOST_PLANS)
def _plan(action: int, months: int, last_test: date) -> Plan:
    return Plan(action, months, add_months(last_test, months))
