"""A ceiling on the QALYs that any policy can gain under a site's rules, with a given number of colonoscopies.

The problem is relaxed in two ways. Money is ignored, and at each FIT the policy also learns what a FIT would have shown
in every earlier year, at no cost and with no referral forced by it. Any real policy is then one of the relaxed ones. At
any price, the best relaxed QALYs less price x colonoscopies, plus price x volume, therefore bounds them all.

What is seen no longer depends on what was done, so the relaxed problem is solved from the last age backwards, with one
regression a year. That reaches its optimum only as nearly as the regressions do. Adherence must be full.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from nextscreen_training.colorectal.compiled import Record, kernel
from nextscreen_training.colorectal.coverage import training_seed
from nextscreen_training.colorectal.engine import GROUPS, Outcomes, map_batches
from nextscreen_training.colorectal.model import Floats
from nextscreen_training.colorectal.outcomes import OUTCOMES, TALLY, as_numbers
from nextscreen_training.colorectal.programme import COLONOSCOPY, NORMAL, PARTICIPANT, refer_in_year
from nextscreen_training.colorectal.strategies import Records, Rules
from nextscreen_training.learners.network import descent, perceptron

PEOPLE, HEALTHY_SHARE = 20_000_000, 0.1
REFERRAL_ROUNDS, UPDATES = 8, 1500  # in each round, and for each year
HIDDEN, BATCH = (48, 48), 4096
FADINGS = (0.0, 0.4, 0.65, 0.8, 0.9, 1.0)  # a year, of the running means that summarise the results so far
_INPUTS = 3 * len(FADINGS) + 5
_SCALE = 0.05  # QALYs: the usual size of what a referral gains
_GAP = 0.1  # between the values of two intervals, as a share of that


class _Years(NamedTuple):
    """What would happen in each year of each life: [life, year from the first age]."""

    invited: Tensor
    normal: Tensor  # a colonoscopy would find nothing
    result: Tensor
    fit: Tensor  # the QALYs of taking the test
    gain: Tensor  # the QALYs of a referral, with all that follows from a finding
    colonoscopies: Tensor  # likewise
    male: Tensor  # [life]
    weight: Tensor  # [life]


class _People(NamedTuple):
    """Some lives in one year."""

    year: int
    rows: Tensor
    since: Tensor  # years since a normal colonoscopy, or 0


@kernel
def _tabulate(model: Record, lives: Records, rules: Record) -> NDArray[np.float32]:
    table = np.zeros((6, len(lives), rules.last_age - rules.first_age + 1), np.float32)
    people, tallies = np.empty(1, PARTICIPANT), np.zeros(2, TALLY)
    for index, life in enumerate(lives):
        person, test, referral = people[0], tallies[0], tallies[1]
        for year in range(table.shape[2]):
            result = refer_in_year(model, life, rules, year, person, test, referral)
            if result < 0:
                break
            table[0, index, year], table[1, index, year], table[2, index, year] = 1, person.finding == NORMAL, result
            for field, total in enumerate((test.qalys_gained, referral.qalys_gained, referral.colonoscopies), 3):
                table[field, index, year] = total / life.weight
    return table


class Relaxation:
    """The relaxed policy at one price, in QALYs a colonoscopy. `effort` scales the lives and the updates."""

    def __init__(self, model: Record, rules: Rules, price: float, effort: float) -> None:
        self._model, self._rules, self._price = model, rules, price
        self._span = rules.last_age - rules.first_age + 1
        self._waits = range(1, rules.longest_interval_months // 12 + 1)
        self._updates = max(round(effort * UPDATES), 1)
        ages = torch.arange(float(self._span))
        means = torch.stack([(fading ** (ages[:, None] - ages).abs()).tril() for fading in FADINGS], dim=2)
        self._means = means / means.sum(dim=1, keepdim=True)  # [year, earlier year, fading]
        seed = training_seed(np.random.default_rng(0))
        batches = map_batches(self._years, model, round(effort * PEOPLE), seed, None, HEALTHY_SHARE)
        years = _Years(*map(torch.cat, zip(*batches, strict=True)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._referral = self._fit_referral(years)
            self._futures: dict[int, nn.Module] = {}
            self._fit_futures(years)

    def _years(self, lives: Records) -> _Years:
        table = torch.as_tensor(_tabulate(self._model, lives, self._rules.record()))
        invited, normal = table[:2].bool()
        result, fit, gain, colonoscopies = table[2:].clone()
        male, weight = (torch.as_tensor(lives[name].astype(np.float32)) for name in ("male", "weight"))
        return _Years(invited, normal, result, fit, gain, colonoscopies, male, weight)

    def _known(self, years: _Years, people: _People) -> Tensor:
        year, rows, since = people
        results = years.result[rows]
        signs = results.log1p(), 2.0 * (results > 0), 4 * (results / 30).tanh()
        time = torch.tensor([year / 6 - 1.5, 2 / (year + 1)]).expand(len(rows), -1)
        history = (sign @ self._means[year] for sign in signs)
        return torch.column_stack([*history, time, years.male[rows], since > 0, since / 10])

    def _invited(self, years: _Years, year: int, rows: Tensor) -> _People:
        """Those of `rows` who are invited, some of them after a normal colonoscopy if there can have been one."""
        since = torch.zeros_like(rows)
        if year >= self._rules.pause_years:
            since = torch.randint_like(rows, self._rules.pause_years, year + 1) * (torch.rand(len(rows)) < 1 / 3)
        kept = years.invited[rows, year] & ((since == 0) | years.normal[rows, year - since])
        return _People(year, rows[kept], since[kept])

    def _regress(
        self, network: nn.Module, step: Callable[[Tensor], None], known: Tensor, targets: Tensor, weights: Tensor
    ) -> None:
        for rows in torch.randint(len(known), (self._updates, BATCH), dtype=torch.int32):
            errors = network(known.index_select(0, rows)) - targets.index_select(0, rows) / _SCALE
            step(weights.index_select(0, rows) @ errors.square().sum(dim=1) / BATCH)

    def _fit_referral(self, years: _Years) -> nn.Module:
        """Later steps use a referral's mean, since its real outcome is a lottery on one averted death."""
        network = perceptron(_INPUTS, HIDDEN, 1)
        step = descent(network, 0.01, REFERRAL_ROUNDS * self._updates)
        for _ in range(REFERRAL_ROUNDS):
            parts = []
            for year in range(self._span):
                drawn = torch.randint(len(years.weight), (self._updates * BATCH // self._span,))
                people = self._invited(years, year, drawn)
                net = years.gain[people.rows, year] - self._price * years.colonoscopies[people.rows, year]
                parts.append((self._known(years, people), net[:, None], years.weight[people.rows]))
            self._regress(network, step, *map(torch.cat, zip(*parts, strict=True)))
        return network

    def _fit_futures(self, years: _Years) -> None:
        """For each year: what follows a normal colonoscopy, the shortest wait, and each further year of waiting."""
        network, pause = perceptron(_INPUTS, HIDDEN, 1 + len(self._waits)), self._rules.pause_years
        for year in reversed(range(self._span)):
            _, rows, since = people = self._invited(years, year, torch.arange(len(years.weight)))
            resumed = self._value(years, _People(year + pause, rows, torch.full_like(rows, pause)))
            later = (_People(year + wait, rows, (since + wait) * (since > 0)) for wait in self._waits)
            waits = torch.column_stack([self._value(years, each) for each in later])
            targets = torch.column_stack([years.normal[rows, year] * resumed, waits[:, 0], waits.diff() / _GAP])
            step = descent(network, 0.01, self._updates)
            self._regress(network, step, self._known(years, people), targets, years.weight[rows])
            self._futures[year] = copy.deepcopy(network)

    @torch.no_grad()
    def _action_values(self, years: _Years, people: _People) -> Tensor:
        """[row, action], in net QALYs from the result onwards. An action is COLONOSCOPY or the years to wait."""
        known = self._known(years, people)
        resumed, first, gaps = self._futures[people.year](known).tensor_split([1, 2], dim=1)
        waits = torch.cat([first, gaps * _GAP], dim=1).cumsum(dim=1)
        waits[:, self._span - people.year - 1 :] = 0
        waits[years.result[people.rows, people.year] >= self._rules.cutoff] = -torch.inf
        return _SCALE * torch.cat([self._referral(known) + resumed, waits], dim=1)

    def _value(self, years: _Years, people: _People) -> Tensor:
        year, rows, since = people
        if year >= self._span:
            return torch.zeros(len(rows))
        parts = (_People(year, *part) for part in zip(torch.split(rows, BATCH), torch.split(since, BATCH), strict=True))
        best = torch.cat([self._action_values(years, part).amax(dim=1) for part in parts])
        return years.invited[rows, year] * (years.fit[rows, year] + best)

    def _play(self, lives: Records) -> Floats:
        years, tallies = self._years(lives), np.zeros(len(lives), TALLY)
        due, examined = torch.zeros(len(lives), dtype=torch.int64), torch.full((len(lives),), -1)
        qalys, colonoscopies = torch.zeros(2, len(lives))
        for year in range(self._span):
            (rows,) = torch.where((due == year) & years.invited[:, year])
            since = (year - examined[rows]) * (examined[rows] >= 0)
            actions = self._action_values(years, _People(year, rows, since)).argmax(dim=1)
            referred = rows[actions == COLONOSCOPY]
            due[rows] += actions
            due[referred] += self._rules.pause_years * years.normal[referred, year]
            examined[referred] = year
            qalys[rows] += years.fit[rows, year]
            qalys[referred] += years.gain[referred, year]
            colonoscopies[referred] += years.colonoscopies[referred, year]
        tallies["qalys_gained"], tallies["colonoscopies"] = years.weight * qalys, years.weight * colonoscopies
        by_group = np.zeros((GROUPS, len(OUTCOMES)))
        np.add.at(by_group, lives["person"] % GROUPS, as_numbers(tallies))
        return by_group

    def outcomes(self, people: int, seed: int, healthy_share: float) -> Outcomes:
        """QALYs and colonoscopies alone, as they really turn out on the lives that `simulate` would play."""
        batches = map_batches(self._play, self._model, people, seed, None, healthy_share)
        return Outcomes(np.sum(list(batches), axis=0) * (1000 * GROUPS / people))

    def ceiling(self, outcomes: Outcomes, volumes: Floats) -> Floats:
        """By group: the bound at `volumes`, from this policy's `outcomes`."""
        return outcomes["qalys_gained"] + self._price * (volumes - outcomes["colonoscopies"])
