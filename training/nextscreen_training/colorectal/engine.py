"""Runs strategies over the same lives, in batches, on any number of threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from nextscreen_training.colorectal.compiled import Record
from nextscreen_training.colorectal.life import draw_lives
from nextscreen_training.colorectal.model import Floats, build_model
from nextscreen_training.colorectal.outcomes import OUTCOMES, TALLY, as_numbers
from nextscreen_training.colorectal.parameters import Parameters
from nextscreen_training.colorectal.strategies import Records, Strategy
from nextscreen_training.release import report

GROUPS = 200  # independent parts of the population, whose spread gives the confidence intervals
BATCH_PEOPLE = 16_000
_QUEUED_BATCHES = 256
_Result = TypeVar("_Result")


class Estimate(NamedTuple):
    """A mean and its 95% confidence interval, which covers sampling error only."""

    mean: float
    low: float
    high: float

    def reported(self) -> report.Estimate:
        return report.Estimate(value=self.mean, low=self.low, high=self.high)


def estimate(by_group: Floats) -> Estimate:
    """Summarise one value a group. For a paired interval, pass the difference between two strategies."""
    mean = float(by_group.mean())
    margin = float(special.stdtrit(len(by_group) - 1, 0.975) * by_group.std(ddof=1) / np.sqrt(len(by_group)))
    return Estimate(mean, mean - margin, mean + margin)


def relative_gain(by_group: Floats, baseline: Floats) -> Estimate:
    """The paired ratio of two means, less one, by the delta method."""
    ratio = by_group.mean() / baseline.mean()
    return estimate(ratio - 1 + (by_group - ratio * baseline) / baseline.mean())


@dataclass(frozen=True)
class Outcomes:
    """What one strategy changes, per 1000 40-year-olds, against no screening."""

    by_group: Floats  # [group, OUTCOMES]

    def __getitem__(self, outcome: str) -> Floats:
        return self.by_group[:, OUTCOMES.index(outcome)]

    def mean(self, outcome: str) -> float:
        return float(self[outcome].mean())


def map_batches(
    work: Callable[[Records], _Result],
    model: Record,
    people: int,
    seed: int,
    workers: int | None = None,
    healthy_share: float = 1.0,
) -> Iterator[_Result]:
    """Apply `work` to the population a batch at a time. Batches and their order do not depend on `workers`."""

    def run(first: int) -> _Result:
        return work(draw_lives(model, seed, first, min(BATCH_PEOPLE, people - first), healthy_share))

    starts = range(0, people, BATCH_PEOPLE)
    pool = ThreadPoolExecutor(workers or os.cpu_count())
    try:
        for queued in range(0, len(starts), _QUEUED_BATCHES):
            yield from pool.map(run, starts[queued : queued + _QUEUED_BATCHES])
    finally:
        pool.shutdown(cancel_futures=True)


def simulate(
    parameters: Parameters,
    strategies: Sequence[Strategy],
    people: int,
    seed: int,
    workers: int | None = None,
    healthy_share: float = 1.0,
) -> list[Outcomes]:
    """Each strategy's outcomes on the same `people` lives.

    A `healthy_share` below 1 plays only that share of those who never get cancer and weights them back, which buys
    more precise QALYs for the same time.
    """
    model, groups = build_model(parameters), min(GROUPS, people)

    def play(lives: Records) -> Floats:
        tallies = np.zeros((len(strategies), groups), TALLY)
        for strategy, tally in zip(strategies, tallies, strict=True):
            strategy.play(model, lives, tally)
        return as_numbers(tallies)

    totals = np.zeros((len(strategies), groups, len(OUTCOMES)))
    for batch in map_batches(play, model, people, seed, workers, healthy_share):
        totals += batch
    return [Outcomes(total * (1000 * groups / people)) for total in totals]
