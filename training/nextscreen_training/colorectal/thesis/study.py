"""The runs behind the evidence: references, learners, and their outcomes on lives that none of them has met."""

import multiprocessing
import resource
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nextscreen_training.colorectal.model import Floats, build_model
from nextscreen_training.colorectal.parameters import load_parameters
from nextscreen_training.colorectal.thesis import fronts
from nextscreen_training.colorectal.thesis.environment import WILLINGNESS_TO_PAY, Recipe, ThesisEnvironment
from nextscreen_training.colorectal.thesis.problems import Prospects, Tables, ThesisProblem, tabulate
from nextscreen_training.colorectal.thesis.search import best_of, search
from nextscreen_training.colorectal.thesis.tables import enumerate_all, evaluate
from nextscreen_training.learners import envelope, mpq, training
from nextscreen_training.learners.network import QNetwork

_KNOWN_LIVES_SEED, _FRESH_LIVES_SEED = 1, 2


def _ladder(count: int) -> Floats:
    return fronts.preferences(np.geomspace(*WILLINGNESS_TO_PAY, count))


@dataclass(frozen=True)
class Size:
    """How much work goes into one problem."""

    people: int
    """Known to the references and learners; as many again are kept for judging."""
    rounds: int
    episodes_per_round: int = 8000
    updates_per_round: int = 50
    mpq_rounds: int = 28
    mpq_episodes_per_round: int = 12_500
    generations: int = 50
    ascents: int = 30
    preferences: int = 120
    histories: int = 500
    """Lives whose states weigh a learner's values when its tables are read off."""
    glances: int = 32
    """Tables read off after each round, at random preferences and on a fifth of the histories."""


class EnvelopeRun(NamedTuple):
    last: Tables  # the final network's
    kept: Tables  # the best of all that were read off on the way
    tried: int  # how many different ones that was


class MpqRuns(NamedTuple):
    tables: list[Tables]
    peak_mb: float  # of a process that does nothing else, with its libraries and lives


class Study:
    """One problem. Each method returns the tables that a way of solving it has to offer."""

    def __init__(self, problem: ThesisProblem, size: Size) -> None:
        self.problem, self.size = problem, size
        self._model = build_model(problem.parameters(load_parameters()))
        self.lives = tabulate(problem, self._model, size.people, _KNOWN_LIVES_SEED)

    def enumerated(self) -> Tables:
        outcomes = enumerate_all(self.problem, self.lives)
        best = np.unravel_index(fronts.front(outcomes.reshape(-1, 2)), outcomes.shape[:-1])
        return self.problem.columns[np.column_stack(best)]

    def searched(self, rivals: Sequence[Tables] = ()) -> Tables:
        return search(self.problem, self.lives, _ladder(self.size.ascents), self.size.generations, rivals)

    def guessed(self, count: int) -> Tables:
        """The best of `count` random ordered tables: what keeping the best is worth without a learner."""
        return best_of(np.random.default_rng(0).choice(self.problem.columns, (count, self.problem.groups)), self.lives)

    def corner_and_hull(self, reference: Tables) -> tuple[Floats, Tables]:
        """The hypervolume's corner, and the part of the reference that is best at some willingness to pay."""
        outcomes = evaluate(self.lives, reference)
        return fronts.tight_corner(outcomes), reference[fronts.hull(outcomes)]

    def envelope(self, seed: int) -> EnvelopeRun:
        """A table's state is not Markov, so the learner passes near the best tables and does not settle on them."""
        environment = ThesisEnvironment(self.problem, self.lives, Recipe())
        rng, passed = np.random.default_rng(seed), []

        def glance(network: QNetwork) -> dict[str, float]:
            wishes = environment.sample_preferences(self.size.glances, rng)
            passed.append(environment.tables(network.outcomes, wishes, self.size.histories // 5))
            return {}

        last = self._learn(environment, seed, glance)
        tried = np.unique(np.concatenate([last, *passed]), axis=0)
        return EnvelopeRun(last, best_of(tried, self.lives), len(tried))

    def ablated(self, recipe: Recipe, seed: int) -> Tables:
        """The final network's tables alone, since keeping the best would hide a recipe's faults."""
        return self._learn(ThesisEnvironment(self.problem, self.lives, recipe), seed)

    def _learn(
        self, environment: ThesisEnvironment, seed: int, glance: Callable[[QNetwork], dict[str, float]] | None = None
    ) -> Tables:
        recipe = environment.recipe
        settings = envelope.Settings(
            seed=seed,
            rounds=self.size.rounds,
            episodes_per_round=self.size.episodes_per_round,
            updates_per_round=self.size.updates_per_round,
            batch_size=512,
            preferences_per_row=2,
            envelope_until=0.15,
            learning_rate=0.01,
            target_period=30,
            replay_capacity=300_000,
            exploration=(0.3, 0.05) if recipe.every_action else (0.5, 0.5),
            homotopy=(0.5, 0.9) if recipe.squared_loss else (0.0, 1.0),
            scalar_loss="squared" if recipe.squared_loss else "absolute",
        )
        network = training.train(environment, settings, evaluate=glance).network
        return environment.tables(network.outcomes, _ladder(self.size.preferences), self.size.histories)

    def mpq(self, inherit: bool, seeds: range) -> MpqRuns:
        # A process started in any other way would report this one's peak memory as its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            sample = self.lives.first(self.size.mpq_rounds * self.size.mpq_episodes_per_round)
            return pool.submit(_run_mpq, self.problem, sample, self.size, inherit, seeds).result()

    def judge(self, offers: dict[str, list[Tables]]) -> dict[str, list[Floats]]:
        """The outcomes of every run's tables on the same fresh lives."""
        everything = np.concatenate([tables for runs in offers.values() for tables in runs])
        distinct, places = np.unique(everything, axis=0, return_inverse=True)
        fresh = tabulate(self.problem, self._model, self.size.people, _FRESH_LIVES_SEED)
        outcomes = iter(evaluate(fresh, distinct)[places.ravel()])
        return {name: [np.array([next(outcomes) for _ in run]) for run in runs] for name, runs in offers.items()}


def _run_mpq(problem: ThesisProblem, lives: Prospects, size: Size, inherit: bool, seeds: range) -> MpqRuns:
    """MPQ-learning keeps a table of states, so it gets no history, and it pools rewards itself."""
    environment = ThesisEnvironment(problem, lives, Recipe(history=False, pooled_rewards=False))
    settings = mpq.Settings(
        rounds=size.mpq_rounds, episodes_per_round=size.mpq_episodes_per_round, exploration=0.1, inherit=inherit
    )
    learners = (mpq.train(environment, replace(settings, seed=seed)) for seed in seeds)
    tables = [environment.tables(learner.outcomes, _ladder(size.preferences), size.histories) for learner in learners]
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return MpqRuns(tables, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e6)
