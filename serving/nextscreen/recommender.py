"""Puts a site's rules and bundles together. Every interface gets its advice here."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nextscreen import live
from nextscreen.bundle import Bundle
from nextscreen.clinical.advice import Advice, Question
from nextscreen.clinical.breast.rules import Breast
from nextscreen.clinical.case import Case, listed
from nextscreen.clinical.colorectal.rules import Colorectal
from nextscreen.clinical.dates import parse_date
from nextscreen.clinical.programme import MOST_QUESTIONS, Programme
from nextscreen.errors import InputError
from nextscreen.site import Site
from nextscreen.v1 import screening_pb2 as pb

PROGRAMMES: dict[str, Any] = {programme.name: programme for programme in (Colorectal, Breast)}


class Answer(NamedTuple):
    """Advice with all that `messages.response_fields` needs to write it out."""

    case: Case
    advice: Advice
    programme: Programme[Any]
    site_version: str
    evaluation_only: bool


class Recommender:
    """Immutable once built, so threads can share it and a reload can replace it whole.

    With `trial` it runs only the named programmes, on those bundles, and for evaluation only.
    """

    def __init__(self, site: Site, trial: Mapping[str, Bundle] | None = None) -> None:
        self.site = site
        bundles = trial or {name: Bundle.for_settings(settings) for name, settings in site.programmes.items()}
        self.programmes: dict[str, Programme[Any]] = {}
        self.live = frozenset(name for name in bundles if not trial and site.settings(name).live_report)
        for name, bundle in bundles.items():
            settings = site.settings(name)
            self.programmes[name] = PROGRAMMES[name](settings, bundle)
            if site.service.trusted_keys and not trial:
                from nextscreen.signing import require_signature  # cryptography would slow every cold start

                require_signature(bundle, site.service.trusted_keys)
            if name in self.live:
                live.require_passed_report(name, settings, bundle)
        digests = "".join(settings.digest for settings in site.programmes.values())
        self.site_version = hashlib.sha256(digests.encode()).hexdigest()[:12]
        self._sources = {
            name: (each, self.site_version, name not in self.live) for name, each in self.programmes.items()
        }

    def recommend(self, requests: Sequence[pb.RecommendRequest | InputError]) -> list[Answer | InputError]:
        """An answer or a refusal for each request."""
        cases: list[Case | InputError] = []
        for request in requests:
            try:
                cases.append(request if isinstance(request, InputError) else self.read(request))
            except InputError as error:
                cases.append(error.detached())
        return self.advise(cases)

    def read(self, request: pb.RecommendRequest) -> Case:
        name = request.WhichOneof("programme")
        if name is None:
            raise InputError("programme", f"is required: send one of {', '.join(self.programmes)}")
        patient = request.patient
        return Case(
            name,
            parse_date(request.as_of, "as_of"),
            patient.id,
            parse_date(patient.birth_date, "patient.birth_date"),
            patient.sex,
            listed(patient.conditions, "patient.conditions"),
            self._programme(name).read_history(getattr(request, name)),
        )

    def advise(self, cases: Sequence[Case | InputError]) -> list[Answer | InputError]:
        """An answer or a refusal for each case. An error in place of a case is passed through."""
        results: list[Any] = list(cases)
        waiting: dict[str, list[int]] = defaultdict(list)
        for position, case in enumerate(cases):
            if isinstance(case, InputError):
                continue
            try:
                verdict = results[position] = self._programme(case.programme).assess(case)
            except InputError as error:
                results[position] = error.detached()
                continue
            if isinstance(verdict, Question):
                waiting[case.programme].append(position)
            else:
                results[position] = Answer(case, verdict, *self._sources[case.programme])
        for name, positions in waiting.items():
            for start in range(0, len(positions), MOST_QUESTIONS):
                self._ask_policy(name, cases, results, positions[start : start + MOST_QUESTIONS])
        return results

    def _programme(self, name: str) -> Programme[Any]:
        if name not in self.programmes:
            raise InputError(name, "is not a programme that this site runs")
        return self.programmes[name]

    def _ask_policy(self, name: str, cases: Sequence[Any], results: list[Any], positions: list[int]) -> None:
        """Replace the questions at `positions` of `results` by their answers."""
        programme, site_version, evaluation_only = self._sources[name]
        advised = programme.ask_policy([cases[at] for at in positions], [results[at] for at in positions])
        for at, advice in zip(positions, advised, strict=True):
            results[at] = Answer(cases[at], advice, programme, site_version, evaluation_only)
