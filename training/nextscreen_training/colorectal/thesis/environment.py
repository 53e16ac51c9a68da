"""A thesis problem as the learners meet it, under this project's recipe or with parts of the thesis's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextscreen_training.colorectal.compiled import kernel
from nextscreen_training.colorectal.programme import COLONOSCOPY
from nextscreen_training.colorectal.thesis.fronts import preferences
from nextscreen_training.colorectal.thesis.problems import (
    ACTION_COUNT,
    GROUP_YEARS,
    PAUSE_YEARS,
    Prospects,
    Tables,
    ThesisProblem,
)
from nextscreen_training.learners.interface import Feature, Floats, Indices, Mask, Policy, Problem, Transitions

WILLINGNESS_TO_PAY = (1e3, 2e6)
"""Dollars a QALY, from one end of the fronts to the other."""
_ACTIONS = np.arange(ACTION_COUNT)
_WAIT_YEARS = np.array([PAUSE_YEARS, 1, 2, 3])
_LONG_AGO_YEARS = 30
_FIT_COUNTS = np.array([1, 2, 3, 5, 8, 12, 18])  # where the classes of `_States.fits` begin
_CLEAR_SHARE, _TOP_BAND_WEIGHT = 0.4, 0.1


@dataclass(frozen=True)
class Recipe:
    """The departures from the thesis, which has each of them off."""

    squared_loss: bool = True
    """Otherwise the homotopy ends on the absolute scalarised error."""
    paired_rewards: bool = True
    """Count outcomes from the same life unscreened. Otherwise the last decision bears all of the life's cancer."""
    elapsed_discount: bool = True
    """Discount by the years between FITs. Otherwise each FIT counts as one year."""
    every_action: bool = True
    """Play all actions from each state on the same draws, and learn them as offsets from one another."""
    oversampling: bool = True
    """Meet lives that get cancer more often and weight them back, and dwell on the bands where choices are close."""
    pooled_rewards: bool = True
    """Pay the mean reward so far of the same action in the same state, which has the same expectation."""
    holding: bool = True
    """Keep to an interval until the age group or the band changes, as a table does, and count that as one decision."""
    history: bool = True
    """Show the network the exact age and the timing of earlier tests. The table that is judged sees neither.

    Earlier results stay hidden: given them, it puts off referrals for a second look that no table can take.
    """


class _States(NamedTuple):
    """People who have just taken a FIT. Years count from the problem's first age."""

    episode: Indices
    life: Indices
    year: Indices
    gap: Indices  # years since the FIT before
    fits: Indices  # before this one, since the last colonoscopy
    colonoscopy_year: Indices

    def take(self, rows: Mask | slice) -> "_States":
        return _States._make(field[rows] for field in self)


def _enrol(episodes: Indices, lives: Indices) -> _States:
    zeros = np.zeros_like(lives)
    return _States(episodes, lives, zeros, zeros + PAUSE_YEARS, zeros, zeros - _LONG_AGO_YEARS)


class ThesisEnvironment:
    """Episodes are drawn from the tabulated `lives`. One environment serves one run, since it keeps mean rewards."""

    def __init__(self, thesis: ThesisProblem, lives: Prospects, recipe: Recipe) -> None:
        self.thesis, self.lives, self.recipe = thesis, lives, recipe
        self._weights = lives.weights / lives.weights.mean()
        history = (GROUP_YEARS, PAUSE_YEARS + 1, len(_FIT_COUNTS) + 1, _LONG_AGO_YEARS + 1)
        self._sizes = (thesis.groups, thesis.bands, *(history if recipe.history else ()))
        self._pooled = np.zeros((np.prod(self._sizes) * ACTION_COUNT, 3))  # weighted QALYs and cost, and the weight

    @property
    def problem(self) -> Problem:
        groups = self.thesis.groups
        features = [Feature("age_group", groups / 2, groups / 6), Feature("band", 0.0, 4.0)]
        if self.recipe.history:
            features += [
                Feature("year_in_group", 1.5),
                Feature("gap", 2.0),
                Feature("fits", 2.0, 2.0),
                Feature("years_since_colonoscopy", 2.5, 0.5, log_offset=1.0),
            ]
        features += [Feature("any_blood", 0.3, 0.4), Feature("top_band", 0.0, 0.5)]
        features += [Feature(f"age_group_{group}", 0.0, 0.7) for group in range(groups)]
        gaps = (0.3, 0.2, 0.1) if self.recipe.every_action else None
        return Problem(tuple(features), ACTION_COUNT, (0.03, 1000.0), gaps)

    def sample_preferences(self, count: int, rng: np.random.Generator) -> Floats:
        low, high = np.log(WILLINGNESS_TO_PAY)
        return preferences(np.exp(rng.uniform(low, high, count)))

    def collect(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Transitions:
        wishes = self.sample_preferences(episodes, rng)
        steps: list[Transitions] = []

        def choose(states: _States, features: Floats) -> Indices:
            actions = policy(features, wishes[states.episode], self._allowed(features))
            branches = np.tile(_ACTIONS, (len(actions), 1)) if self.recipe.every_action else actions[:, None]
            steps.append(self._transitions(states, features, branches))
            return actions

        chances = None if self.recipe.oversampling else self._weights / len(self._weights)
        lives = rng.choice(len(self._weights), episodes, p=chances)
        self._play(_enrol(np.arange(episodes), lives), choose, self.thesis.groups - 1)
        batch = Transitions.join(steps)
        if self.recipe.pooled_rewards:
            self._pool(batch)
        if not self.recipe.oversampling:
            return batch
        # Weights that depend on the state alone change how well it is fitted, but not what its values are.
        bands = batch.features[:, 1]
        batch.weights[bands == self.thesis.bands - 1] *= _TOP_BAND_WEIGHT
        rows = np.flatnonzero((bands > 0) | (rng.random(len(bands)) < _CLEAR_SHARE))
        return batch.take(rows)

    def tables(self, outcomes: Callable[[Floats, Floats], Floats], wishes: Floats, people: int) -> Tables:
        """A learner's table for each preference, from its `outcomes(features, preferences)` alone.

        Youngest first, each age group gets the ordered column that the learner values most among the people whom the
        columns so far would bring there. Of `people` lives only the histories are used, never the outcomes.
        """
        thesis = self.thesis
        tables = np.zeros((len(wishes), thesis.groups, thesis.bands), np.int8)
        worth = np.zeros((*tables.shape, ACTION_COUNT))

        def cells(states: _States) -> tuple[Indices, ...]:
            return states.episode, states.year // GROUP_YEARS, self._bands(states)

        def consult(states: _States, features: Floats) -> Indices:
            theirs = wishes[states.episode]
            utilities = np.einsum("rao,ro->ra", outcomes(features, theirs), theirs)
            np.add.at(worth, cells(states), self._weights[states.life, None] * utilities)
            actions: Indices = np.where(self._allowed(features), utilities, -np.inf).argmax(axis=1)
            return actions

        states = _enrol(*np.indices((len(wishes), people)).reshape(2, -1))
        for group in range(thesis.groups):
            self._play(states, consult, group)
            by_column = worth[:, group, np.arange(thesis.bands), thesis.columns].sum(axis=-1)
            tables[:, group] = thesis.columns[by_column.argmax(axis=-1)]
            states = self._play(states, lambda states, _: tables[cells(states)].astype(np.int64), group)
        return tables

    def _play(self, states: _States, choose: Callable[[_States, Floats], Indices], last_group: int) -> _States:
        """Returns those who go on to a later age group."""
        onward = [states.take(slice(0))]
        while len(states.life):
            after, continues, _ = self._advance(states, choose(states, self._features(states)))
            later = after.year // GROUP_YEARS > last_group
            onward.append(after.take(continues & later))
            states = after.take(continues & ~later)
        return _States._make(map(np.concatenate, zip(*onward, strict=True)))

    def _advance(self, states: _States, actions: Indices) -> tuple[_States, Mask, Floats]:
        """The next states, whether each person reaches theirs, and the outcomes on the way, discounted to age 40."""
        episode, life, year, _, fits, colonoscopy_year = states
        referred, wait = actions == COLONOSCOPY, _WAIT_YEARS[actions]
        taken, continues, rewards = _follow(self.lives, life, year, actions, self.recipe.holding)
        after = year + wait * taken, wait, (fits + taken) * ~referred
        return _States(episode, life, *after, np.where(referred, year, colonoscopy_year)), continues, rewards

    def _bands(self, states: _States) -> Indices:
        return self.lives.bands[states.life, states.year].astype(np.int64)

    def _features(self, states: _States) -> Floats:
        """First the whole numbers that make up the state, then indicators, which spare the network some sharp steps."""
        group, band = states.year // GROUP_YEARS, self._bands(states)
        columns: list[Indices | Mask] = [group, band]
        if self.recipe.history:
            since = np.minimum(states.year - states.colonoscopy_year, _LONG_AGO_YEARS)
            columns += [
                states.year % GROUP_YEARS,
                states.gap,
                np.digitize(states.fits, _FIT_COUNTS),
                since,
            ]
        columns += [band > 0, band == self.thesis.bands - 1, *(group == each for each in range(self.thesis.groups))]
        return np.ascontiguousarray(np.array(columns, np.float32).T)

    def _allowed(self, features: Floats) -> Mask:
        allowed: Mask = (features[..., 1:2] < self.thesis.free_bands) | (_ACTIONS == COLONOSCOPY)
        return allowed

    def _transitions(self, states: _States, features: Floats, actions: Indices) -> Transitions:
        """`actions` is [row, branch]."""
        before = _States._make(field.repeat(actions.shape[1]) for field in states)
        after, continues, rewards = self._advance(before, actions.ravel())
        if not self.recipe.paired_rewards:
            rewards += ~continues[:, None] * self.lives.unscreened[before.life]
        discount = self.lives.discount
        years = (after.year - before.year) // (1 if self.recipe.elapsed_discount else after.gap)
        next_features = self._features(after).reshape(*actions.shape, -1)
        return Transitions(
            features=features,
            weights=self._weights[states.life] if self.recipe.oversampling else np.ones(len(features)),
            actions=actions,
            played=np.take_along_axis(self._allowed(features), actions, axis=1),
            rewards=(rewards / discount[before.year, None]).reshape(*actions.shape, -1),
            discounts=(continues * discount[years] / discount[0]).reshape(actions.shape),
            next_features=next_features,
            next_allowed=self._allowed(next_features),
        )

    def _pool(self, batch: Transitions) -> None:
        states = np.ravel_multi_index(tuple(batch.features[:, : len(self._sizes)].astype(np.int64).T), self._sizes)
        pairs = states[:, None] * ACTION_COUNT + batch.actions
        for sums, amounts in zip(
            self._pooled.T, (*np.moveaxis(batch.rewards, -1, 0), np.ones(pairs.shape)), strict=True
        ):
            np.add.at(sums, pairs.ravel(), (amounts * batch.weights[:, None]).ravel())
        pooled = self._pooled.take(pairs, axis=0)
        batch.rewards[:] = pooled[..., :2] / pooled[..., 2:]


@kernel
def _follow(
    lives: Prospects, who: Indices, years: Indices, actions: Indices, hold: bool
) -> tuple[Indices, Mask, Floats]:
    """The number of FITs that each action leads to, whether another decision comes, and the outcomes until then."""
    taken, continues, rewards = np.zeros_like(who), np.zeros(len(who), np.bool_), np.zeros((len(who), 2))
    for row, life in enumerate(who):
        start, wait = years[row], _WAIT_YEARS[actions[row]]
        if actions[row] == COLONOSCOPY:
            rewards[row, 0], rewards[row, 1] = lives.colonoscopy[life, start, 0], lives.colonoscopy[life, start, 1]
            if not lives.normal[life, start]:
                continue
        for year in range(start + wait, lives.lengths[life], wait):
            taken[row] += 1
            rewards[row, 0] += lives.fit[year, 0]
            rewards[row, 1] += lives.fit[year, 1]
            same = year // GROUP_YEARS == start // GROUP_YEARS and lives.bands[life, year] == lives.bands[life, start]
            if not (hold and same):
                continues[row] = True
                break
    return taken, continues, rewards
