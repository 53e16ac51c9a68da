"""Times `nextscreen recommend` and `nextscreen validate` on large tables: python -m benchmarks.tables [--scale N]."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

PATIENTS, TESTS = 1_000_000, 1_000_000
BLOCK_PATIENTS = 50_000
AS_OF = "2026-03-12"
TESTS_PER_PATIENT = {"colorectal": 3.3, "breast": 4.7}  # in what `synth` makes


def write_histories(path: Path, patients: int, most_tests: int) -> None:
    """Varied patients with 1 to `most_tests` yearly FITs, some of them bounds, and about 5% ending in a positive."""
    rng = np.random.default_rng(0)
    today = np.datetime64(AS_OF)
    with path.open("wb") as file:
        for first in range(0, patients, BLOCK_PATIENTS):
            count = min(BLOCK_PATIENTS, patients - first)
            tests = rng.integers(1, most_tests + 1, count)
            patient = np.repeat(np.arange(count), tests)
            years_ago = np.cumsum(tests)[patient] - 1 - np.arange(patient.size)
            value = np.minimum(rng.exponential(4, patient.size), 19).round(1) * (rng.random(patient.size) < 0.3)
            value[(years_ago == 0) & (rng.random(patient.size) < 0.05)] += 20
            days_ago = 365 * years_ago + rng.integers(1, 300, patient.size)
            table = pl.DataFrame(
                {
                    "patient_id": first + patient,
                    "birth_date": (today - rng.integers(46 * 365, 75 * 365, count))[patient],
                    "sex": pl.Series(["F", "M"]).gather(rng.integers(2, size=count)[patient]),
                    "fit_date": today - days_ago,
                    "fit_value": pl.Series(value).cast(pl.String).replace("0.0", "<1"),
                }
            )
            table.with_columns(fit_unit=pl.lit("ug/g")).write_csv(file, include_header=first == 0)


def measure(label: str, *arguments: object) -> None:
    """Run the command as a user would. Exit status 1 is a gate that did not pass, which takes as long.

    Memory is the highest sum over its processes, counting the libraries that they share once.
    """
    start = time.perf_counter()
    command = [sys.executable, "-m", "nextscreen", *map(str, arguments)]
    with tempfile.TemporaryFile() as log:
        process, peak, before = psutil.Popen(command, stdout=log, stderr=log), 0, os.times()
        while process.poll() is None:
            with suppress(psutil.Error):  # a process can end at any moment
                children = (child.memory_info() for child in process.children(recursive=True))
                peak = max(peak, process.memory_info().rss + sum(child.rss - child.shared for child in children))
            time.sleep(0.05)
        log.seek(0)
        output = log.read().decode()
    if process.returncode not in (0, 1) or "Traceback" in output:
        raise SystemExit(output)
    wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{label:<62} {wall:6.1f} s {cpu:6.1f} CPU-s {peak / 2**20:6.0f} MB", flush=True)


def time_recommend(folder: Path, patients: int) -> None:
    for most_tests in (30, 3):
        table = folder / f"histories-{most_tests}.csv"
        write_histories(table, patients, most_tests)
        label = f"recommend, {patients:,} patients with 1 to {most_tests} FITs, to CSV"
        out = folder / f"recall-{most_tests}.csv"
        measure(label, "recommend", table, "--programme", "colorectal", "--as-of", AS_OF, "--out", out)


def time_validate(folder: Path, programme: str, tests: int) -> None:
    table = folder / f"{programme}.csv"
    people = round(tests / TESTS_PER_PATIENT[programme])
    synth = [sys.executable, "-m", "nextscreen", "synth", programme, "--out", str(table), "--people", str(people)]
    subprocess.run(synth, check=True, capture_output=True)
    with table.open("rb") as file:
        rows = sum(1 for _ in file) - 1
    advice = "recommend", table, "--programme", programme, "--out", folder / f"recall-{programme}.csv"
    measure(f"recommend {programme}, {people:,} patients of `synth`, to CSV", *advice)
    measure(
        f"validate {programme}, {rows:,} tests", "validate", programme, "--cohort", table, "--out", folder / programme
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the tables' sizes")
    parser.add_argument("--only", choices=["recommend", *TESTS_PER_PATIENT])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "recommend"):
            time_recommend(Path(folder), round(PATIENTS * options.scale))
        for programme in TESTS_PER_PATIENT:
            if options.only in (None, programme):
                time_validate(Path(folder), programme, round(TESTS * options.scale))


if __name__ == "__main__":
    main()
