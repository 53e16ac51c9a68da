"""The simulator as a learner's environment, built to make rare and large benefits learnable in minutes.

Rewards are QALYs and costs, discounted to age 40 by the time at which they occur, and colonoscopies, which capacity
counts all alike. So no discount is left to apply between decisions.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nextscreen.clinical.colorectal.features import (
    FEATURES,
    INTERVAL_MONTHS,
    MEMORY_YEARS,
    MONOTONE_FEATURES,
    RESULTS_SEEN,
)
from nextscreen_training.colorectal import branching, coverage
from nextscreen_training.colorectal.compiled import Record
from nextscreen_training.colorectal.life import draw_lives
from nextscreen_training.colorectal.programme import COLONOSCOPY, PARTICIPANT, STOP
from nextscreen_training.colorectal.strategies import Records, Rules
from nextscreen_training.learners.interface import Feature, Floats, Policy, Problem, Transitions

SERVED_YEARS = tuple(months // 12 for months in INTERVAL_MONTHS)
FULL_ACTION_YEARS = (COLONOSCOPY, *range(1, 11), STOP)

OUTCOME_SCALES = (0.1, 2000.0, 1.0)
HEALTHY_SHARE = 0.1  # of the lives without cancer are played; all others are
LUCK_DRAWS = 3
SHAPING = 0.5
OFF_SCHEDULE_SHARE = 0.08  # of tests come early or late: a service also meets people who did not follow advice
ALWAYS_KEPT_SIZE = 2.5

# The served features forget all but three results, and bootstrapping through them would reward a short interval for
# pushing a bad result out of sight. So next states also carry a fading memory of older results. Half of the current
# states have it blanked, and those teach the network that is served.
OLDER_RESULTS = (Feature("older_known"), Feature("older_count"), Feature("older_level", spread=1.5))
OLDER_FADING = 0.7  # a test
_AGE, _HB_LAST, _HB_EARLIER, _SEEN = map(FEATURES.index, ("age", "hb_last", "hb_earlier", "results_seen"))


def _feature(name: str) -> Feature:
    if name in MONOTONE_FEATURES:
        return Feature(name, 1.0, 1.2, log_offset=1.0, monotone=True)
    if name == "cutoff":
        return Feature(name, 3.7, 1.0, log_offset=0.0)
    if name == "years_to_last_age":  # how many tests remain depends on the remainder after whole intervals
        return Feature(name, 2.2, 0.6, log_offset=2.0, periods=(2, 3))
    low, high = coverage.FEATURE_RANGES[name]
    return Feature(name, (low + high) / 2, (high - low) / 3)


def _with_older(features: Floats, older: Floats) -> Floats:
    """Append OLDER_RESULTS, given as (count, level). With fewer than three results there are none to know of."""
    known = (features[..., _SEEN, None] == RESULTS_SEEN).astype(np.float32)
    return np.concatenate([features, known, known * older], axis=-1)


def _remember(features: Floats, older: Floats) -> Floats:
    """(count, level) once one more result has pushed out the earliest."""
    pushed = np.column_stack([np.ones(len(features), np.float32), np.log1p(features[:, _HB_EARLIER])])
    remembered: Floats = (features[:, _SEEN, None] == RESULTS_SEEN) * (OLDER_FADING * older + pushed)
    return remembered


def _thin(rows: Transitions, rng: np.random.Generator) -> Transitions:
    """Most rows are a result of zero followed by nothing. Keep rows by their size, and weight them back."""
    reward = np.abs(rows.rewards / np.array(OUTCOME_SCALES, np.float32)).reshape(len(rows), -1).max(axis=1)
    size = rows.weights * (1 + reward + np.log1p(rows.next_features[:, :, _HB_LAST].max(axis=1)))
    chance = np.minimum(size / ALWAYS_KEPT_SIZE, 1)
    return replace(rows, weights=rows.weights / chance).take(np.flatnonzero(rng.random(len(rows)) < chance))


@dataclass(frozen=True)
class ColorectalEnvironment:
    """Each life has a site and a preference of its own. Its values compare actions and have no meaningful level."""

    model: Record
    action_years: tuple[int, ...] = SERVED_YEARS
    rules: Rules | None = None
    """For a study of one site. Without it sites are sampled."""
    preferences: Callable[[int, np.random.Generator], Floats] = coverage.sample_preferences

    @property
    def problem(self) -> Problem:
        gaps = (1.0, *[0.2] * (len(self.action_years) - 2))
        return Problem((*map(_feature, FEATURES), *OLDER_RESULTS), len(self.action_years), OUTCOME_SCALES, gaps)

    def sample_preferences(self, count: int, rng: np.random.Generator) -> Floats:
        return self.preferences(count, rng)

    def collect(self, policy: Policy, episodes: int, rng: np.random.Generator) -> Transitions:
        """`episodes` counts people before those who never get cancer are thinned."""
        lives = draw_lives(self.model, coverage.training_seed(rng), 0, episodes, HEALTHY_SHARE)
        rules, preferences = coverage.sample_rules(len(lives), rng), self.sample_preferences(len(lives), rng)
        if self.rules:
            rules[:] = self.rules.record()
        late = rng.random(len(lives)) < OFF_SCHEDULE_SHARE
        rules["first_age"][late] = rng.integers(rules["first_age"][late], rules["last_age"][late], endpoint=True)
        return self._play(policy, lives, rules, preferences, rng)

    def _potentials(self, prospects: Floats) -> Floats:
        """What a colonoscopy would change beyond the procedure itself, [life, age, objective]; 0 at age 0.

        The same averted death is in the reward for a referral at every one of ten or more ages, and drowns what waiting
        costs. Paying each step its change in this potential (Ng, Harada and Russell 1999) cancels that noise, and moves
        all of a state's actions alike.
        """
        potentials = prospects.copy()
        invited = prospects[:, :, 2] > 0
        potentials[:, :, 1] -= invited * self.model["colonoscopy_cost"] * self.model["discount"][: invited.shape[1]]
        potentials[:, :, 2] -= invited
        return SHAPING * potentials

    def _play(
        self, policy: Policy, lives: Records, rules: Records, preferences: Floats, rng: np.random.Generator
    ) -> Transitions:
        people, years = np.empty(len(lives), PARTICIPANT), np.array(self.action_years)
        prospects = branching.colonoscopy_prospects(self.model, lives, rules, LUCK_DRAWS)
        potentials, weights = self._potentials(prospects), (lives["weight"] * HEALTHY_SHARE).astype(np.float32)
        active = branching.first_fits(self.model, lives, rules, people)
        older, rounds = np.zeros((len(active), 2), np.float32), []
        while len(active):
            features, allowed, rewards, continues, next_features, next_allowed = branching.branch(
                self.model, lives, rules, people, active, years, prospects
            )
            ages, next_ages = features[:, _AGE, None].astype(np.int64), next_features[:, :, _AGE].astype(np.int64)
            rewards += potentials[active[:, None], next_ages] - potentials[active[:, None], ages]
            states, older = _with_older(features, older), _remember(features, older)
            states[rng.random(len(active)) < 0.5, len(FEATURES) :] = 0
            rows = Transitions(
                features=states,
                weights=weights[active],
                actions=np.broadcast_to(np.arange(len(years)), allowed.shape),
                played=allowed,
                rewards=rewards * allowed[:, :, None],
                discounts=continues.astype(np.float32),
                next_features=_with_older(next_features, older[:, None]),
                next_allowed=next_allowed,
            )
            rounds.append(_thin(rows, rng))
            chosen = years[policy(states, preferences[active], allowed)]
            gaps = rng.integers(1, MEMORY_YEARS + 1, len(active))
            gaps[chosen == COLONOSCOPY] += coverage.PAUSE_YEARS[0] - 1
            gaps *= rng.random(len(active)) < OFF_SCHEDULE_SHARE
            attends = branching.next_fits(self.model, lives, rules, people, active, chosen, gaps)
            active, older = active[attends], older[attends]
        return Transitions.join(rounds)
