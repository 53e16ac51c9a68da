"""The ceiling is worth something only if its relaxed problem is the simulator's, and is solved well."""

import pytest
import torch

from nextscreen_training.colorectal.ceiling import Relaxation
from nextscreen_training.colorectal.engine import estimate, simulate
from nextscreen_training.colorectal.model import build_model
from nextscreen_training.colorectal.parameters import load_parameters
from nextscreen_training.colorectal.strategies import Rules, Table, uniform

torch.set_num_threads(1)
PARAMETERS, RULES = load_parameters(), Rules(55, 75, cutoff=100)
LIVES = {"people": 600_000, "seed": 4, "healthy_share": 0.1}


@pytest.fixture(scope="module")
def relaxation():
    return Relaxation(build_model(PARAMETERS), RULES, price=0.05, effort=0.06)


def test_a_table_played_in_the_relaxed_problem_has_the_simulators_outcomes(relaxation, monkeypatch):
    def by_last_result(years, people):
        results = years.result[people.rows, people.year]
        return torch.eye(4)[torch.tensor([3, 1, 0])[(results >= 1).long() + (results >= 30)]]

    monkeypatch.setattr(relaxation, "_action_values", by_last_result)
    (expected,) = simulate(PARAMETERS, [Table(RULES, (1, 30), (3, 1, 0))], **LIVES)
    played = relaxation.outcomes(**LIVES)
    for name in ("qalys_gained", "colonoscopies"):
        assert played[name] == pytest.approx(expected[name], rel=1e-4)


def test_even_a_rough_ceiling_is_above_every_fixed_interval(relaxation):
    relaxed = relaxation.outcomes(**LIVES)
    for real in simulate(PARAMETERS, [uniform(RULES, years) for years in (1, 2, 3)], **LIVES):
        assert estimate(relaxation.ceiling(relaxed, real["colonoscopies"]) - real["qalys_gained"]).mean > 0
