"""Speed, scaling and memory of the colorectal simulator. Run it alone: python -m benchmarks.simulate [BUNDLE]"""

import resource
import statistics
import sys
import time
from pathlib import Path

from nextscreen.bundle import Bundle
from nextscreen.site import load_site
from nextscreen_training.colorectal.at_site import colorectal_settings, named_strategy
from nextscreen_training.colorectal.engine import simulate
from nextscreen_training.colorectal.parameters import load_parameters

PEOPLE = {"dutch": 8_000_000, "uspstf-fit": 8_000_000, "learned": 2_000_000}
REPEATS = 5


def timed(strategy, people, workers):
    """CPU and wall seconds, drawing the lives included."""
    cpu, wall = time.process_time(), time.perf_counter()
    simulate(load_parameters(), [strategy], people, seed=0, workers=workers)
    return time.process_time() - cpu, time.perf_counter() - wall


def main():
    settings = colorectal_settings(load_site())
    bundle = Bundle(Path(sys.argv[1])) if sys.argv[1:] else None
    dutch = named_strategy("dutch", settings)
    timed(dutch, 1000, 1)
    for people in (1_000_000, 10_000_000):
        timed(dutch, people, 2)
        print(f"peak memory after {people:,} lives: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    for name, people in PEOPLE.items():
        strategy = named_strategy(name, settings, bundle)
        timed(strategy, 1000, 1)  # compiles, or reads the cache
        runs = [(timed(strategy, people, 1), timed(strategy, people, 2)) for _ in range(REPEATS)]
        cpu = statistics.median(one[0] for one, _ in runs)
        low, *_, high = gains = sorted(one[1] / two[1] for one, two in runs)
        scaling = f"{statistics.median(gains):.2f}x ({low:.2f} to {high:.2f})"
        print(f"{name}: {people / cpu:,.0f} lives per CPU-second, {scaling} on two cores")


if __name__ == "__main__":
    main()
