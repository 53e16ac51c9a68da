"""Shares chunks of a table out among processes, as the rules are Python and threads would take turns."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from nextscreen.errors import NextscreenError

Result = TypeVar("Result")

_work: Callable[..., Any]  # in a child process


def in_order(
    start: Callable[[], Callable[..., Result]], chunks: Iterable[tuple[Any, ...]], processes: int
) -> Iterator[Result]:
    """`work(*chunk)` for each chunk, where each process gets its `work` by calling `start` once."""
    # Not forked: Polars's threads would be missing from the copy.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _begin, (start,))
    waiting: deque[Future[Result]] = deque()
    try:
        for chunk in chunks:
            waiting.append(pool.submit(_run, chunk))
            if len(waiting) > processes + 1:  # enough to keep them busy, and no more in memory
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise NextscreenError("a process was stopped before the table was done; is there enough memory?") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(start: Callable[[], Callable[..., Any]]) -> None:
    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _work = start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run(chunk: tuple[Any, ...]) -> Any:
    return _work(*chunk)
