"""The thesis's two problems, and lives tabulated so that any strategy can be read off without simulating it again."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextscreen_training.colorectal.compiled import Record, kernel
from nextscreen_training.colorectal.life import draw_lives
from nextscreen_training.colorectal.model import Floats
from nextscreen_training.colorectal.outcomes import TALLY, charge_cancer
from nextscreen_training.colorectal.parameters import Parameters
from nextscreen_training.colorectal.programme import COLONOSCOPY, NORMAL, PARTICIPANT, refer_in_year
from nextscreen_training.colorectal.strategies import Records, Rules

Tables = NDArray[np.int8]
"""[..., age group, band]: an action, which is COLONOSCOPY or the years to the next FIT."""

ACTION_COUNT = 4
GROUP_YEARS = 5
PAUSE_YEARS = 5  # after a normal colonoscopy (section 5)
BAND_UG_G = 12.5  # the thesis's risk of 0.125
HEALTHY_SHARE = 0.05
_BATCH_PEOPLE = 100_000


@dataclass(frozen=True)
class ThesisProblem:
    """A state is a five-year age group and the band of the last FIT result (sections 4.4 and 6.2)."""

    first_age: int
    groups: int
    free_bands: int
    forced_referral: bool
    """Whether one more band lies above the free ones, in which colonoscopy is the only action."""
    surveillance_last_age: int

    @property
    def name(self) -> str:
        return f"{self.groups * self.free_bands} states"

    @property
    def bands(self) -> int:
        return self.free_bands + self.forced_referral

    @property
    def years(self) -> int:
        return self.groups * GROUP_YEARS

    @property
    def rules(self) -> Rules:
        cutoff = BAND_UG_G * self.free_bands if self.forced_referral else np.inf
        return Rules(self.first_age, self.first_age + self.years - 1, cutoff, pause_years=PAUSE_YEARS)

    @cached_property
    def columns(self) -> Tables:
        """Every way to treat one age group that respects the order of impact: more blood, never a milder action."""
        free = combinations_with_replacement(reversed(range(ACTION_COUNT)), self.free_bands)
        return np.array([column + (COLONOSCOPY,) * self.forced_referral for column in free], np.int8)

    def uniform_tables(self) -> Tables:
        """One interval and one cutoff at all ages, or colonoscopy for everyone."""
        plain = self.columns[((self.columns == self.columns[:, :1]) | (self.columns == COLONOSCOPY)).all(axis=1)]
        return np.repeat(plain[:, None], self.groups, axis=1)

    def parameters(self, base: Parameters) -> Parameters:
        """Men who keep every appointment, with appendix A's haemoglobin."""
        return base.changed(
            haemoglobin={"model": "thesis"},
            population={"male_share": 1.0},
            adherence={"model": "full"},
            surveillance={"last_age": self.surveillance_last_age},
        )


SMALL = ThesisProblem(first_age=55, groups=4, free_bands=4, forced_referral=True, surveillance_last_age=76)
LARGE = ThesisProblem(first_age=40, groups=9, free_bands=9, forced_referral=False, surveillance_last_age=85)


class Prospects(NamedTuple):
    """What a FIT would show, and what a colonoscopy would change, in each year of each life.

    With full adherence neither depends on earlier actions: draws are tied to the age, and a participant has never had
    a lesion removed. Outcomes are QALYs gained and net cost, discounted to age 40.
    """

    weights: Floats  # [life]: turns a sum over lives into outcomes per 1000 40-year-olds
    lengths: NDArray[np.int8]  # [life]: the years for which the person can be invited
    bands: NDArray[np.int8]  # [life, year]
    normal: NDArray[np.bool_]  # [life, year]: a colonoscopy would find nothing, so FITs would resume
    colonoscopy: NDArray[np.float32]  # [life, year, objective], with all that follows from a finding
    unscreened: NDArray[np.float32]  # [life, objective]: what cancer takes and costs without screening
    fit: NDArray[np.float32]  # [year, objective]
    discount: Floats  # [year]

    def first(self, count: int) -> "Prospects":
        """A sample of the lives, whose sums are smaller in proportion."""
        return Prospects._make([*(array[:count] for array in self[:-2]), self.fit, self.discount])


def tabulate(problem: ThesisProblem, model: Record, people: int, seed: int) -> Prospects:
    """Put each of `people` lives through the simulator's stepping core, once for every age."""
    fit = np.zeros((problem.years, 2), np.float32)
    discount = model["discount"][problem.first_age :][: problem.years].copy()
    scratch = np.empty(1, PARTICIPANT)[0], np.zeros(1, TALLY)[0], np.zeros(1, TALLY)[0]
    parts = []
    for first in range(0, people, _BATCH_PEOPLE):
        lives = draw_lives(model, seed, first, min(_BATCH_PEOPLE, people - first), HEALTHY_SHARE)
        shape = len(lives), problem.years
        part = Prospects(
            weights=lives["weight"] * (1000 / people),
            lengths=np.zeros(len(lives), np.int8),
            bands=np.zeros(shape, np.int8),
            normal=np.zeros(shape, np.bool_),
            colonoscopy=np.zeros((*shape, 2), np.float32),
            unscreened=np.zeros((len(lives), 2), np.float32),
            fit=fit,
            discount=discount,
        )
        _fill(model, lives, problem.rules.record(), problem.bands, *scratch, part)
        parts.append([array[part.lengths > 0] for array in part[:-2]])
    return Prospects._make([*map(np.concatenate, zip(*parts, strict=True)), fit, discount])


@kernel
def _fill(
    model: Record,
    lives: Records,
    rules: Record,
    bands: int,
    person: Record,
    test: Record,
    tally: Record,
    out: Prospects,
) -> None:
    for index, life in enumerate(lives):
        life.weight = 1.0
        tally.qalys_gained = tally.net_cost = 0.0
        if life.diagnosed_lesion >= 0:
            charge_cancer(model, life, life.diagnosis_age, life.stage, life.death_age, 1.0, tally)
        out.unscreened[index, 0], out.unscreened[index, 1] = tally.qalys_gained, tally.net_cost
        for year in range(len(out.fit)):
            result = refer_in_year(model, life, rules, year, person, test, tally)
            if result < 0:
                break
            out.lengths[index] = year + 1
            out.bands[index, year] = min(int(result / BAND_UG_G), bands - 1)
            out.fit[year, 0], out.fit[year, 1] = test.qalys_gained, test.net_cost
            out.normal[index, year] = person.finding == NORMAL
            out.colonoscopy[index, year, 0], out.colonoscopy[index, year, 1] = tally.qalys_gained, tally.net_cost
