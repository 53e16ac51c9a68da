"""The "thesis" part of the evidence page: how near the learners come to the best tables."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import torch

from nextscreen_training.colorectal.model import Floats
from nextscreen_training.colorectal.thesis import fronts
from nextscreen_training.colorectal.thesis.environment import Recipe
from nextscreen_training.colorectal.thesis.problems import LARGE, SMALL, Tables, ThesisProblem
from nextscreen_training.colorectal.thesis.study import EnvelopeRun, Size, Study
from nextscreen_training.evidence import markdown_table
from nextscreen_training.release.charts import chart_svg
from nextscreen_training.release.report import Chart, Series

TARGET = 0.99
_SIZES = {SMALL: Size(10_000_000, rounds=100, generations=20), LARGE: Size(5_000_000, rounds=300)}
_QUICK = Size(
    people=20_000,
    rounds=1,
    episodes_per_round=300,
    updates_per_round=2,
    mpq_rounds=2,
    mpq_episodes_per_round=150,
    generations=1,
    ascents=1,
    preferences=3,
    histories=10,
    glances=2,
)
_SEEDS, _ABLATION_SEEDS = 5, 2
_WILLINGNESS_TO_PAY = 50_000

_REFERENCE, _HULL = "Reference", "The reference's convex hull alone"
_ENVELOPE, _LAST = "**Envelope Q-learning, keeping its best tables**", "Envelope Q-learning, its last tables"
_RANDOM, _UNIFORM = "The best of as many random tables", "Uniform strategies"
_COMPARED = [_HULL, _ENVELOPE, _LAST, _RANDOM, _UNIFORM]
_OLD_WAYS = {
    "squared_loss": "absolute-error homotopy",
    "paired_rewards": "raw rewards",
    "elapsed_discount": "a discount per FIT",
    "every_action": "one action played from each state",
    "oversampling": "no oversampling",
    "pooled_rewards": "each life's own reward",
    "holding": "a new decision at every FIT",
    "history": "no history",
}
_NAMED_FAULTS = ("squared_loss", "paired_rewards", "elapsed_discount")


def _ablations() -> dict[str, Recipe]:
    thesis = Recipe(**{field.name: False for field in fields(Recipe)})
    return {
        **{f"Ours, with {way}": Recipe(**{name: False}) for name, way in _OLD_WAYS.items()},
        "The thesis's recipe (all of the above)": thesis,
        **{f"The thesis's, without {_OLD_WAYS[name]}": replace(thesis, **{name: True}) for name in _NAMED_FAULTS},
        "The thesis's, without those three": replace(thesis, **dict.fromkeys(_NAMED_FAULTS, True)),
    }


@dataclass(frozen=True)
class _Results:
    """Outcomes on the fresh lives: for each method a list of runs, each [table, objective]."""

    problem: ThesisProblem
    people: int
    tried: int  # the most different tables that a run of envelope Q-learning chose among
    corner: Floats
    outcomes: dict[str, list[Floats]]

    def shares(self, method: str, tight: bool) -> Floats:
        corner: Floats = self.corner if tight else np.array([0.0, self.corner[1]])
        volumes = np.array([fronts.hypervolume(run, corner) for run in self.outcomes[method]])
        return np.asarray(volumes / fronts.hypervolume(self.outcomes[_REFERENCE][0], corner))

    def shortfalls(self, method: str) -> Floats:
        """Dollars of net benefit a person by which each run's best table falls short of the reference's."""
        runs = self.outcomes[_REFERENCE] + self.outcomes[method]
        best = np.array([(run @ (_WILLINGNESS_TO_PAY, -1)).max() for run in runs]) / 1000
        return np.asarray(best[0] - best[1:])

    def table(self, methods: list[str]) -> str:
        header = ["Method", "Runs", "Hypervolume %, tight corner", "Hypervolume %, from 0 QALYs", "$ a person short"]
        rows = [
            [
                method,
                len(self.outcomes[method]),
                *(_spread(100 * self.shares(method, tight), ".1f") for tight in (True, False)),
                _spread(self.shortfalls(method), "z,.0f"),
            ]
            for method in methods
        ]
        return markdown_table(header, rows)

    def section(self, reference: str, methods: list[str], folder: Path) -> str:
        met = [(self.shares(_ENVELOPE, tight) >= TARGET).sum() for tight in (True, False)]
        return f"""### {self.problem.name}

The reference is {reference}: {len(self.outcomes[_REFERENCE][0]):,} non-dominated tables, chosen on {self.people:,} men.
The tight corner is {self.corner[0]:.1f} QALYs and ${self.corner[1]:,.0f} per 1000.
Of {len(self.outcomes[_ENVELOPE])} seeds, envelope Q-learning reaches {TARGET:.0%} on **{met[0]} from the tight corner**
and on {met[1]} from 0 QALYs. A run keeps the best of at most {self.tried:,} different tables.

{self.table(methods)}

{self._figure(folder)}"""

    def _figure(self, folder: Path) -> str:
        def series(name: str, outcomes: Floats, line: bool = False) -> Series:
            qalys, costs = outcomes.round(2).T.tolist()
            return Series(name=name, x=costs, y=qalys, style="line" if line else "points")

        def best(method: str) -> Floats:
            """Each run's own front, in dollars a person."""
            return np.concatenate([run[fronts.front(run)] for run in self.outcomes[method]]) / (1, 1000)

        chart = Chart(
            title=f"Fronts on fresh lives, {self.problem.name}",
            x_label="Net cost, $ a person",
            y_label="QALYs gained per 1000",
            series=[
                series(_REFERENCE, best(_REFERENCE), line=True),
                series("Envelope Q-learning, every seed", best(_ENVELOPE)),
                series(_UNIFORM, best(_UNIFORM)),
            ],
        )
        name = f"thesis-{self.problem.name.replace(' ', '-')}.svg"
        (folder / name).write_text(chart_svg(chart), encoding="utf-8")
        return f"![{chart.title}]({name})"


def _spread(values: Floats, style: str) -> str:
    middle = f"{np.median(values):{style}}"
    return middle if len(values) == 1 else f"{middle} ({values.min():{style}} to {values.max():{style}})"


def _compare(study: Study, reference: Tables, runs: list[EnvelopeRun], others: dict[str, list[Tables]]) -> _Results:
    corner, hull = study.corner_and_hull(reference)
    tried = max(run.tried for run in runs)
    offers = {
        _REFERENCE: [reference],
        _HULL: [hull],
        _ENVELOPE: [run.kept for run in runs],
        _LAST: [run.last for run in runs],
        _RANDOM: [study.guessed(tried)],
        _UNIFORM: [study.problem.uniform_tables()],
    }
    return _Results(study.problem, study.size.people, tried, corner, study.judge(offers | others))


def _small(size: Size, seeds: range, folder: Path) -> tuple[str, str]:
    study = Study(SMALL, size)
    published, inheriting = (study.mpq(inherit, seeds) for inherit in (False, True))
    others = {
        "MPQ-learning, bounded": published.tables,
        "MPQ-learning, bounded, extra vectors inheriting": inheriting.tables,
        "The search used for 81 states": [study.searched()],
    }
    ablations = {
        name: [study.ablated(recipe, seed) for seed in seeds[:_ABLATION_SEEDS]] for name, recipe in _ablations().items()
    }
    results = _compare(study, study.enumerated(), [study.envelope(seed) for seed in seeds], others | ablations)
    reference = f"the front of all {len(SMALL.columns) ** SMALL.groups:,} ordered tables"
    section = results.section(reference, [*_COMPARED, *others], folder)
    memory = f"MPQ-learning's process peaked at {max(published.peak_mb, inheriting.peak_mb):,.0f} MB."
    return f"{section}\n\n{memory}", results.table([_LAST, *ablations])


def _large(size: Size, seeds: range, folder: Path) -> str:
    study = Study(LARGE, size)
    runs = [study.envelope(seed) for seed in seeds]
    results = _compare(study, study.searched([run.kept for run in runs]), runs, {})
    reference = "a search by evolution, then coordinate ascent from its best tables and the learner's"
    return results.section(reference, _COMPARED, folder)


def build(folder: Path, quick: bool) -> str:
    torch.set_num_threads(1)
    seeds = range(1 if quick else _SEEDS)
    small, ablation = _small(_QUICK if quick else _SIZES[SMALL], seeds, folder)
    large = _large(_QUICK if quick else _SIZES[LARGE], seeds, folder)
    return f"""## Distance from the optimum

The two problems of van der Zwan 2021; [optimality.md](optimality.md) gives the method. Every method's tables are judged
on the same fresh lives. Hypervolume is a share of the reference's. The last column is the net benefit by which a run's
best table trails the reference's at ${_WILLINGNESS_TO_PAY:,} a QALY. Cells give the median run and the range.

{small}

{large}

### Which changes to the thesis's recipe matter

On {SMALL.name}, with the same network, episodes and updates throughout, and the last tables alone.

{ablation}
"""
