"""What every call goes through, on either port: one version, a limit on concurrency, the audit log and metrics."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter
from typing import Self

from nextscreen.audit.writer import AuditLog
from nextscreen.auth import Guard
from nextscreen.clinical.case import MAX_HISTORY
from nextscreen.errors import LimitError
from nextscreen.messages import service_info_fields
from nextscreen.recommender import Answer
from nextscreen.service.answers import Item, Record, Result, answer, refusal_fields
from nextscreen.service.logs import log, log_crash
from nextscreen.service.metrics import Metrics
from nextscreen.service.release import Release
from nextscreen.service.status import INTERNAL, AuditError, BusyError, status_of
from nextscreen.service.together import Together
from nextscreen.site import Site
from nextscreen.v1 import screening_pb2 as pb

BATCH_SLICE = 125


class Service:
    """One worker's state. Threads share it."""

    def __init__(self, release: Release, audit_folder: Path, metrics: Metrics | None = None) -> None:
        self.release = release  # a reload replaces it; calls in progress finish on the one they began with
        self.limits = release.site.service.limits
        self.counters = metrics or Metrics()
        self.audit = AuditLog(audit_folder, release.site.service.audit)
        self.draining = False
        self.in_progress: set[Call] = set()
        self._audit_folder = audit_folder
        self._failed_calls: int | None = None  # None while the audit log works
        self.counters.audit_failing.set(0)

    @property
    def site(self) -> Site:
        return self.release.site

    @property
    def guard(self) -> Guard:
        return self.release.guard

    @property
    def ready(self) -> bool:
        return not self.draining and self._failed_calls is None

    def call(self, interface: str, method: str) -> "Call":
        return Call(self, interface, method)

    def metrics(self) -> bytes:
        return self.counters.render(self.release, self._audit_folder)

    def record(self, records: Sequence[Record]) -> None:
        try:
            self.audit.append(records)
        except OSError as error:
            self._audit_failed(error, calls=1)
            raise AuditError("the audit log cannot be written, so no answer is given") from None

    def upkeep(self) -> None:
        """Run about once a second. It retries a failed audit log, as no calls reach a service that is not ready."""
        try:
            self.audit.flush()
            failed_calls = self._failed_calls
            if failed_calls is not None:
                self.audit.resume(failed_calls)
                self._failed_calls = None
                self.counters.audit_failing.set(0)
                log("audit_resumed", failed_calls=failed_calls)
        except OSError as error:
            self._audit_failed(error, calls=0)
        for programme, sample in self.release.drift.items():
            for name, index, patients in sample.take_counts():
                self.counters.inputs.labels(programme, name, index).inc(patients)

    def close(self) -> None:
        self.audit.close()

    def _audit_failed(self, error: OSError, calls: int) -> None:
        if self._failed_calls is None:
            log("audit_failed", logging.ERROR, cause=error.strerror, folder=self._audit_folder)
        self._failed_calls = (self._failed_calls or 0) + calls
        self.counters.audit_failures.inc()
        self.counters.audit_failing.set(1)


class Call:
    """A `with` block around one call. An exception that leaves it is audited as a refusal and raised again."""

    def __init__(self, service: Service, interface: str, method: str) -> None:
        self._service, self._interface, self._method = service, interface, method
        self._release = release = service.release
        self.site, self.guard, self.limits = release.site, release.guard, service.limits
        self.caller = "unidentified"
        self.patient_id = ""
        self._refusal_recorded = False
        self._started = perf_counter()

    def __enter__(self) -> Self:
        self._service.in_progress.add(self)
        if len(self._service.in_progress) > self.limits.concurrent_calls:
            error = BusyError(f"more than {self.limits.concurrent_calls} calls are in progress; try again")
            self.__exit__(BusyError, error, None)
            raise error
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        code = "OK" if error is None else status_of(error).code
        try:
            if error is not None and code == INTERNAL.code:
                log_crash("call_crashed", error)
                self._service.counters.crashes.inc()
            if error is not None and not self._refusal_recorded and not isinstance(error, AuditError):
                self._service.record([self._header("refusal") | refusal_fields(error, self.patient_id)])
        except AuditError as failure:
            code = status_of(failure).code
            raise
        finally:
            self._service.in_progress.discard(self)
            seconds = perf_counter() - self._started
            self._service.counters.call_seconds(self._interface, self._method, code).observe(seconds)

    def recommend(self, request: pb.RecommendRequest, reference: str = "") -> Answer:
        return self.accept(self.recommend_all((request,), reference)[0])

    def recommend_with_others(self, request: pb.RecommendRequest, together: Together) -> Answer:
        """As `recommend`, for a thread that may block while other threads' calls join it."""
        alone = len(self._service.in_progress) == 1
        result = None if alone else together.ask(self._release, (self._header("answer"), request))
        return self.recommend(request) if result is None else self.accept(result)

    def recommend_all(self, items: Sequence[Item], reference: str = "") -> list[Result]:
        """An answer or a refusal for each item, returned only once the audit log holds them all."""
        header = self._header("answer")
        if reference:
            header["reference"] = reference
        return answer(self._release, [(header, item) for item in items], self._service.record, self._service.counters)

    def recommend_batch(self, items: Sequence[Item]) -> Iterator[Result]:
        """As `recommend_all`, a few at a time, so that a large batch's histories stay in the processor's cache."""
        if len(items) > self.limits.batch_size:
            raise LimitError("requests", f"has more than the limit of {self.limits.batch_size} items")
        for start in range(0, len(items), BATCH_SLICE):
            yield from self.recommend_all(items[start : start + BATCH_SLICE])

    def feedback(self, programme: str, card: str, outcome: str, reason_code: str, comment: str) -> None:
        fields = {"programme": programme, "reference": card, "outcome": outcome}
        self._service.record([self._header("feedback") | fields | {"reason": reason_code, "comment": comment}])
        self._service.counters.feedback.labels(programme, outcome).inc()

    def info(self) -> pb.GetServiceInfoResponse:
        limits = {**dict(self.limits), "history_length": MAX_HISTORY}
        return pb.GetServiceInfoResponse(**service_info_fields(self._release.recommender), limits=limits)

    def accept(self, result: Result) -> Answer:
        """The answer, or raise the refusal, which is in the audit log already."""
        if isinstance(result, Answer):
            return result
        self._refusal_recorded = True
        raise result.detached()

    def _header(self, event: str) -> Record:
        return {
            "time": datetime.now(UTC),
            "event": event,
            "caller": self.caller,
            "interface": self._interface,
            "method": self._method,
            "site_version": self._release.recommender.site_version,
        }
