"""A search for the front of table strategies, where there are too many to enumerate."""

from collections.abc import Sequence

import numpy as np

from nextscreen_training.colorectal.model import Floats
from nextscreen_training.colorectal.thesis.fronts import front
from nextscreen_training.colorectal.thesis.problems import Prospects, Tables, ThesisProblem
from nextscreen_training.colorectal.thesis.tables import Ascent, evaluate

_OFFSPRING = 256


class _Archive:
    """The non-dominated tables found so far, cheapest first."""

    def __init__(self, tables: Tables, lives: Prospects) -> None:
        self.tables, self.outcomes = tables[:0], np.zeros((0, 2))
        self.add(tables, evaluate(lives, tables))

    def add(self, tables: Tables, outcomes: Floats) -> None:
        tables, outcomes = np.concatenate([self.tables, tables]), np.concatenate([self.outcomes, outcomes])
        best = front(outcomes)
        self.tables, self.outcomes = tables[best], outcomes[best]

    def pick(self, count: int, rng: np.random.Generator) -> Tables:
        """Evenly along the front, however the tables crowd on it."""
        along = (self.outcomes - self.outcomes[0]) / np.maximum(np.ptp(self.outcomes, axis=0), 1e-9)
        return self.tables.take(np.searchsorted(along.mean(axis=1), rng.random(count)), axis=0, mode="clip")


def _breed(problem: ThesisProblem, archive: _Archive, rng: np.random.Generator) -> Tables:
    """Cross two tables at an age, trade two neighbouring age groups, or give one group a uniform column."""
    children, rows = archive.pick(_OFFSPRING, rng), np.arange(_OFFSPRING)
    crossed, traded, mutated = rng.random((3, _OFFSPRING)) < 0.5
    older = np.arange(problem.groups) >= rng.integers(problem.groups, size=(_OFFSPRING, 1))
    children = np.where((older & crossed[:, None])[..., None], archive.pick(_OFFSPRING, rng), children)
    row, group = rows[traded], rng.integers(problem.groups - 1, size=traded.sum())
    children[row, group], children[row, group + 1] = children[row, group + 1], children[row, group]
    plain = problem.uniform_tables()[:, 0]
    row, group = rows[mutated], rng.integers(problem.groups, size=mutated.sum())
    children[row, group] = rng.choice(plain, len(row))
    return children


def best_of(tables: Tables, lives: Prospects) -> Tables:
    """The tables that no other dominates on these lives, cheapest first."""
    return _Archive(np.unique(tables, axis=0), lives).tables


def search(
    problem: ThesisProblem, lives: Prospects, preferences: Floats, generations: int, rivals: Sequence[Tables] = ()
) -> Tables:
    """Evolution on a tenth of the lives finds the shapes of good strategies, and coordinate ascent on all refines them.

    Ascent alone stalls, since moving a colonoscopy for everyone to another age changes two age groups at once.
    Evolution can miss such a shape too, so the ascent may also start from what `rivals` found.
    """
    rng, sample = np.random.default_rng(0), lives.first(len(lives.weights) // 10)
    rough = _Archive(problem.uniform_tables(), sample)
    for _ in range(generations):
        children = _breed(problem, rough, rng)
        rough.add(children, evaluate(sample, children))
    archive, ascent = _Archive(np.concatenate([rough.tables, *rivals]), lives), Ascent(problem, lives)
    for preference in preferences:
        for tried, outcomes in ascent.sweep(
            archive.tables[(archive.outcomes @ preference).argmax()].copy(), preference
        ):
            archive.add(tried, outcomes)
    for _ in range(generations // 10):
        children = _breed(problem, archive, rng)
        archive.add(children, evaluate(lives, children))
    return archive.tables
