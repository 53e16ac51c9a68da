"""Answers as the fields of the proto's messages."""

from datetime import date
from functools import lru_cache
from typing import Any

from nextscreen import __version__
from nextscreen.clinical.advice import MOST_PLANS, Plan
from nextscreen.clinical.programme import Programme
from nextscreen.recommender import Answer, Recommender
from nextscreen.v1 import screening_pb2 as pb

ACTION_NAMES: dict[int, str] = {number: name for name, number in pb.Action.items()}
ACTION_WORDS: dict[int, str] = {
    pb.ACTION_FIT: "FIT",
    pb.ACTION_COLONOSCOPY: "Colonoscopy",
    pb.ACTION_MAMMOGRAM: "Mammogram",
    pb.ACTION_NO_SCREENING: "No screening",
    pb.ACTION_CLINICIAN_REVIEW: "Clinician review",
}
EVALUATION_ONLY = " (for evaluation only)"


def printable(text: str) -> str:
    """A user's text, without the control characters that would act on a terminal."""
    return text if text.isprintable() else repr(text)


def is_overdue(answer: Answer) -> bool:
    due = answer.advice.plan.due_date
    return due is not None and due < answer.case.as_of


def summary(answer: Answer) -> str:
    """The clinician's sentence. It fits a CDS Hooks card's 139 characters."""
    notice = EVALUATION_ONLY if answer.evaluation_only else ""
    return f"{_headline(answer.advice.plan, answer.case.as_of)}: {answer.advice.reason.text}{notice}."


@lru_cache(maxsize=MOST_PLANS)
def _headline(plan: Plan, today: date) -> str:
    action, months, due = plan
    if due is None:
        when = ""
    elif action == pb.ACTION_NO_SCREENING:
        when = f" until {due}"
    elif due < today:
        when = f" overdue since {due}" if months else f" now, due since {due}"
    else:
        when = f" due {due}" if due > today else " now"
    return ACTION_WORDS[action] + when


def response_fields(answer: Answer) -> dict[str, Any]:
    """A RecommendResponse as plain values: both its JSON form and the arguments that build the message."""
    case, advice, programme, site_version, evaluation_only = answer
    plan = _plan_fields(advice.plan)
    return {
        **plan,
        "reason": advice.reason.code,
        "summary": summary(answer),
        "overdue": is_overdue(answer),
        "flags": advice.flags,
        "evaluation_only": evaluation_only,
        "basis": {
            "decided_by": advice.decided_by,
            "inputs_used": advice.used,
            "inputs_ignored": programme.ignored_inputs(case, advice),
            "options": () if advice.outcomes is None else _options(programme, advice.outcomes.tolist()),
            "guideline": _plan_fields(advice.guideline) if advice.guideline else plan,
            "bundle_version": programme.bundle.version,
            "site_version": site_version,
            "trained_on": programme.bundle.manifest.provenance.kind,
        },
        "patient_id": case.patient_id,
    }


def _options(programme: Programme[Any], outcomes: list[list[float]]) -> list[dict[str, Any]]:
    objectives = programme.bundle.manifest.objectives
    return [
        {
            "action": ACTION_NAMES[action],
            "interval_months": months,
            "expected_outcomes": dict(zip(objectives, outcomes[choice])),  # noqa: B905  (strict is twice as slow)
        }
        for choice, (action, months) in enumerate(programme.choices)
        if programme.allowed[choice]
    ]


@lru_cache(maxsize=MOST_PLANS)
def _plan_fields(plan: Plan) -> dict[str, Any]:
    fields: dict[str, Any] = {"action": ACTION_NAMES[plan.action]}
    if plan.interval_months is not None:
        fields["interval_months"] = plan.interval_months
    if plan.due_date is not None:
        fields["due_date"] = plan.due_date.isoformat()
    return fields


def service_info_fields(recommender: Recommender) -> dict[str, Any]:
    """A GetServiceInfoResponse as plain values, less its limits."""
    return {
        "version": __version__,
        "site_name": recommender.site.name,
        "site_version": recommender.site_version,
        "programmes": [
            {
                "name": name,
                "bundle_version": programme.bundle.version,
                "trained_on": programme.bundle.manifest.provenance.kind,
                "evaluation_only": name not in recommender.live,
                "settings": {key: str(value) for key, value in programme.settings.clinical_values.items()},
            }
            for name, programme in recommender.programmes.items()
        ],
    }
