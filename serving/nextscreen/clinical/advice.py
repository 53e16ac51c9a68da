"""What the rules return."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextscreen.v1 import screening_pb2 as pb


class Reason(NamedTuple):
    code: str  # stable: callers may branch on it
    text: str  # ends the clinician's sentence


class Plan(NamedTuple):
    action: int
    interval_months: int | None = None
    due_date: date | None = None


MOST_PLANS = 2**12  # whose dates are kept worked out or spelt: last tests fall on few days, and calendars are slow
REVIEW = Plan(pb.ACTION_CLINICIAN_REVIEW)
NO_SCREENING = Plan(pb.ACTION_NO_SCREENING)


@dataclass(slots=True)
class Advice:
    plan: Plan
    reason: Reason
    used: Sequence[str]  # paths of request fields
    flags: tuple[str, ...] = ()
    decided_by: str = "rule"
    guideline: Plan | None = None  # where it can differ from the plan
    outcomes: NDArray[np.float32] | None = None  # [action, objective], when the policy was asked
    features: tuple[float, ...] | None = None  # when the rules left the case to the policy


class Question(NamedTuple):
    """A case that the rules leave to the policy.

    An input known only within bounds gives two rows of features, one for each end. The guideline's interval then
    applies as far as it lies between the policy's two answers, so that no value is guessed.
    """

    last_test: date
    lowest: tuple[float, ...]  # features at the least worrying reading of the history
    highest: tuple[float, ...] | None  # at the most worrying: `lowest` itself if exact, None if without bound
    used: Sequence[str]
    flags: tuple[str, ...] = ()


POLICY = Reason("POLICY", "the policy chose this for the patient's age and results")
BOUNDED_INPUT = Reason("BOUNDED_INPUT", "inexact results leave the policy undecided, so the guideline weighs in")
OUTSIDE_TRAINING = Reason("OUTSIDE_TRAINING_RANGE", "the policy was not trained on such input; the guideline applies")
FIRST_TEST = Reason("NO_TEST_YET", "there is no test on record")
TOO_YOUNG = Reason("BELOW_FIRST_AGE", "the patient is below this site's first age")
TOO_OLD = Reason("ABOVE_LAST_AGE", "the patient is above this site's last age")
SCREENING_COMPLETE = Reason("SCREENING_COMPLETE", "the next test would fall after this site's last age")
DECEASED = Reason("DECEASED", "the patient has died")
HOSPICE = Reason("HOSPICE", "the patient is in hospice or palliative care")

REVIEW_IN_ANY_PROGRAMME: dict[int, Reason] = {
    pb.CONDITION_SYMPTOMS: Reason("SYMPTOMS", "symptoms need diagnosis, not screening"),
    pb.CONDITION_HEREDITARY_SYNDROME: Reason("HEREDITARY_SYNDROME", "a hereditary risk needs its own schedule"),
    pb.CONDITION_STRONG_FAMILY_HISTORY: Reason("FAMILY_HISTORY", "a strong family history needs its own schedule"),
}
REVIEW_FOR_DOUBT: dict[int, Reason] = {  # named last: a known diagnosis tells the clinician more
    pb.CONDITION_OTHER_ABNORMAL_TEST: Reason("OTHER_ABNORMAL_TEST", "another test was abnormal or unreadable"),
    pb.CONDITION_UNREADABLE_RECORD: Reason("UNREADABLE_RECORD", "part of the record could not be read"),
}
