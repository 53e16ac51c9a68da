"""A patient's question, as every interface hands it to the rules."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple, TypeVar

from nextscreen.clinical.dates import age_on
from nextscreen.errors import InputError, LimitError
from nextscreen.v1 import screening_pb2 as pb

MAX_HISTORY = 500  # items in any one list; yearly tests for a lifetime make about 60
MAX_ID_CHARACTERS = 256
OLDEST_AGE = 125
YEARS = range(1900, 2200)

_SEXES = frozenset(pb.Sex.values()) - {pb.SEX_UNSPECIFIED}
_CONDITIONS = frozenset(pb.Condition.values()) - {pb.CONDITION_UNSPECIFIED}

Item = TypeVar("Item")
Test = TypeVar("Test", bound=tuple[Any, ...])  # an item of a history: its date first and its request path last


class Case(NamedTuple):
    """Codes are the proto's enum numbers. `history` is the programme's own History, a tuple of lists of tests."""

    programme: str
    as_of: date
    patient_id: str
    birth_date: date
    sex: int
    conditions: Sequence[int]
    history: Any


def checked_age(case: Case) -> int:
    """The patient's age today, once the fields that all programmes share are known to be sound."""
    if case.as_of.year not in YEARS:
        raise InputError("as_of", f"must lie between {YEARS[0]} and {YEARS[-1]}")
    age = age_on(case.as_of, case.birth_date)
    if not 0 <= age <= OLDEST_AGE:
        raise InputError("patient.birth_date", "is after as_of" if age < 0 else f"gives an age above {OLDEST_AGE}")
    if case.sex not in _SEXES:
        raise InputError("patient.sex", "must be SEX_FEMALE, SEX_MALE or SEX_UNKNOWN")
    if len(case.patient_id) > MAX_ID_CHARACTERS:
        raise LimitError("patient.id", f"is longer than the limit of {MAX_ID_CHARACTERS} characters")
    if case.conditions:
        for index, condition in enumerate(case.conditions):
            if condition not in _CONDITIONS:
                raise InputError(f"patient.conditions[{index}]", "is not a known condition")
    return age


def listed(items: Sequence[Item], field: str) -> Sequence[Item]:
    """A repeated field within its limit, as a list, which iterates faster than protobuf's container."""
    if len(items) > MAX_HISTORY:
        raise LimitError(field, f"has more than the limit of {MAX_HISTORY} items")
    return items[:]


def item_paths(field: str) -> tuple[str, ...]:
    """`field[0]`, `field[1]` and so on, spelt once and not on every call."""
    return tuple(f"{field}[{index}]" for index in range(MAX_HISTORY))


def in_order(tests: Sequence[Test], case: Case) -> list[Test]:
    """Oldest first. Each must be dated within the patient's life so far."""
    ordered = sorted(tests)
    if ordered and ordered[0][0] < case.birth_date:
        raise InputError(f"{ordered[0][-1]}.date", "is before patient.birth_date")
    if ordered and ordered[-1][0] > case.as_of:
        raise InputError(f"{ordered[-1][-1]}.date", "is after as_of")
    return ordered
