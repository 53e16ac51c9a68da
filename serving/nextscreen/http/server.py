"""uvicorn, set up for a worker: TLS that follows reloads, the caller's certificate, and limits on slow clients."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nextscreen.http.app import App, MonitorApp
from nextscreen.service.calls import Service

LONGEST_HEAD_BYTES = 64 * 2**10
IDLE_SECONDS = 75  # longer than the minute after which load balancers commonly close their end
GRACE_SECONDS = 1  # lets a stalled body get its 408 before the connection is cut


def http_server(service: Service) -> uvicorn.Server:
    """The HTTP port. Run it with `await server.serve(sockets=[...])`, and set `should_exit` to drain it."""
    if service.guard.tls is None:
        return _server(App(service), service)

    class CurrentTls(ssl.SSLContext):
        """A listening socket keeps one context for life, so this one hands each connection to the newest."""

        def wrap_bio(self, *args: Any, **kwargs: Any) -> ssl.SSLObject:
            assert service.guard.tls, "a reload cannot turn TLS off"
            return service.guard.tls.context.wrap_bio(*args, **kwargs)

    return _server(App(service), service, ssl_context_factory=lambda *_: CurrentTls(ssl.PROTOCOL_TLS_SERVER))


def monitor_server(service: Service) -> uvicorn.Server:
    """Probes and metrics alone, without TLS or authentication."""
    return _server(MonitorApp(service), service)


def _server(app: MonitorApp, service: Service, **options: Any) -> uvicorn.Server:
    class Protocol(_GuardedProtocol):
        read_seconds = service.limits.read_seconds

    config = uvicorn.Config(
        app,
        http=Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",  # or every malformed request would write a line
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        **options,
    )
    return _Server(config)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the worker handles signals


class _GuardedProtocol(HttpToolsProtocol):
    """uvicorn waits for ever for a request's head, takes one of any size, and hides the peer's certificate."""

    read_seconds: int
    _cutoff: asyncio.TimerHandle | None = None
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        tls = transport.get_extra_info("ssl_object")
        if certificate := tls and tls.getpeercert(binary_form=True):
            self.app_state = {"client_certificate": ssl.DER_cert_to_PEM_cert(certificate).encode()}
        if hasattr(socket, "TCP_USER_TIMEOUT") and not transport.is_closing():  # Linux: drops a peer that stops reading
            peer = transport.get_extra_info("socket")
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, min(self.read_seconds, 3600) * 1000)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(bytes(data))
        if self._head_bytes > LONGEST_HEAD_BYTES:
            self.send_400_response(f"The request's head is longer than the limit of {LONGEST_HEAD_BYTES} bytes.")
        elif self.cycle is None or self.cycle.response_complete or self.cycle.more_body:
            self._await_request()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._stop_waiting()
        super().on_message_complete()

    def _await_request(self) -> None:
        self._cutoff = self._cutoff or self.loop.call_later(self.read_seconds + GRACE_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._cutoff:
            self._cutoff.cancel()
            self._cutoff = None
