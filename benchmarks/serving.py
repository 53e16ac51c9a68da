"""The service on one core, audit and metrics on, beside MLServer and PyTriton serving only the ONNX model."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import orjson

from benchmarks import patients, peers
from benchmarks.load import Result, drive, on_first_core
from nextscreen.bundle import POLICY_FILE, SHIPPED
from nextscreen.json_requests import parse_request
from nextscreen.v1 import screening_pb2 as pb
from tests.serving import running_server

SERVICE = "/nextscreen.v1.ScreeningService"
BATCH = 500
TURNS = 3
CALLS = 640  # for each patient
FEATURES = [60.0, 0.0, 6.0, 0.0, 0.0, 2.0, 0.0, 2.0, 30.0, 20.0, 15.0, 36.0, 10.0]


def varied(make=patients.colorectal, scale: int = 1) -> list[dict]:
    """Thirty patients, one for each history length from 1 to 30."""
    return [patients.requests(1, make, tests * scale, seed=tests)[0] for tests in range(1, 31)]


def encoded(documents: list[dict]) -> list[bytes]:
    return [parse_request(document).SerializeToString() for document in documents]


def batches(make, size: int, count: int) -> list[bytes]:
    groups = (map(parse_request, patients.requests(size, make, seed=seed)) for seed in range(count))
    return [pb.BatchRecommendRequest(requests=group).SerializeToString() for group in groups]


def steady(url: str, bodies: list[bytes], calls: int, **load) -> Result:
    """The median of each figure over several turns, as a shared machine's speed changes from second to second."""
    return Result(*np.median([drive(url, bodies, calls, **load) for _ in range(TURNS)], axis=0))


def time_grpc(name: str, url: str, bodies: list[bytes], singly: bool = True) -> None:
    rate = steady(url, bodies, CALLS, grpc=True, connections=4, streams=8).per_second
    print(f"{name:<44}{rate:>8,.0f} calls/s", end="")
    if singly:
        _, median, p99 = steady(url, bodies, CALLS // 4, grpc=True, connections=1)
        print(f"; one at a time: median {median:.0f} µs, p99 {p99:.0f} µs", end="")
    print(flush=True)


def time_rest(name: str, url: str, documents: list[dict]) -> None:
    rate = steady(url, list(map(orjson.dumps, documents)), CALLS, grpc=False, connections=32).per_second
    print(f"{name:<44}{rate:>8,.0f} calls/s", flush=True)


def time_service(folder: Path) -> None:
    with running_server(folder) as server:
        single, batch = (f"http://{server.grpc}{SERVICE}/{method}" for method in ("Recommend", "BatchRecommend"))
        for make in (patients.colorectal, patients.breast):
            time_grpc(f"Recommend, {make.__name__}", single, encoded(varied(make)))
            time_rest(f"POST /v1/recommend, {make.__name__}", f"http://{server.http}/v1/recommend", varied(make))
            for size in (BATCH // 10, BATCH):
                rate = size * steady(batch, batches(make, size, 8), 4000 // size, grpc=True, connections=2).per_second
                print(f"{f'BatchRecommend of {size}, {make.__name__}':<44}{rate:>8,.0f} patients/s", flush=True)
        time_grpc("Recommend, colorectal, 10 to 300 tests", single, encoded(varied(scale=10)), singly=False)
        if server.metric("nextscreen_refused_patients_total"):
            raise RuntimeError("a benchmark patient was refused")


def time_peers(folder: Path) -> None:
    for name in peers.PACKAGES:
        with peers.running_peer(name, SHIPPED / "colorectal" / POLICY_FILE, folder) as (grpc, http):
            time_grpc(f"{name}, gRPC", f"http://{grpc}{peers.GRPC_PATH}", [peers.grpc_request(FEATURES)] * 30)
            time_rest(f"{name}, REST", f"http://{http}{peers.REST_PATH}", [peers.rest_request(FEATURES)] * 15)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, on_first_core():
        time_service(Path(name))
        if "--no-peers" not in sys.argv:
            time_peers(Path(name))


if __name__ == "__main__":
    main()
