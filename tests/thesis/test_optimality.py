"""The shortcuts that find the thesis problems' best tables, against the simulator playing each table in full."""

from dataclasses import replace

import numpy as np
import pytest

from nextscreen_training.colorectal.engine import simulate
from nextscreen_training.colorectal.model import END_AGE, build_model
from nextscreen_training.colorectal.parameters import load_parameters
from nextscreen_training.colorectal.strategies import Table
from nextscreen_training.colorectal.thesis import evidence, fronts
from nextscreen_training.colorectal.thesis.environment import Recipe, ThesisEnvironment
from nextscreen_training.colorectal.thesis.problems import HEALTHY_SHARE, LARGE, SMALL, tabulate
from nextscreen_training.colorectal.thesis.search import best_of, search
from nextscreen_training.colorectal.thesis.tables import Ascent, enumerate_all, evaluate

PEOPLE, SEED = 30_000, 7
PLAIN = Recipe(oversampling=False, pooled_rewards=False, every_action=False)
both_problems = pytest.mark.parametrize("problem", [SMALL, LARGE], ids=lambda problem: problem.name)


def lives_of(problem, people=PEOPLE):
    return tabulate(problem, build_model(problem.parameters(load_parameters())), people, SEED)


def any_tables(problem, count):
    return np.random.default_rng(0).choice(problem.columns, (count, problem.groups))


def as_simulated(problem, table):
    groups = np.clip((np.arange(END_AGE + 1) - problem.first_age) // 5, 0, problem.groups - 1)
    return Table(problem.rules, tuple(12.5 * np.arange(1, problem.bands)), table[groups])


def following(table):
    return lambda features, *_: table[tuple(features[:, :2].astype(int).T)].astype(np.int64)


def test_ordered_columns_never_meet_more_blood_with_a_milder_action():
    assert (len(SMALL.columns), len(LARGE.columns)) == (35, 220)
    assert (np.diff(SMALL.columns) <= 0).all() and (np.diff(LARGE.columns) <= 0).all()
    assert not SMALL.columns[:, -1].any()


@both_problems
def test_tabulated_lives_give_what_the_simulator_gives(problem):
    tables = any_tables(problem, 5)
    strategies = [as_simulated(problem, table) for table in tables]
    played = simulate(problem.parameters(load_parameters()), strategies, PEOPLE, SEED, 1, HEALTHY_SHARE)
    expected = np.array([[each.mean("qalys_gained"), each.mean("net_cost")] for each in played])
    assert evaluate(lives_of(problem), tables) == pytest.approx(expected, rel=1e-4)


def test_the_enumeration_holds_each_tables_outcomes_and_the_search_finds_its_front():
    lives = lives_of(SMALL, 300_000)  # the search evolves on a tenth, which must hold enough cancers to guide it
    everything = enumerate_all(SMALL, lives)
    columns = np.random.default_rng(1).integers(35, size=(200, 4))
    errors = np.abs(everything[tuple(columns.T)] - evaluate(lives, SMALL.columns[columns]))
    assert (errors < (0.001, 1.0)).all()  # QALYs and dollars per 1000

    everything = everything.reshape(-1, 2)
    found = evaluate(lives, search(SMALL, lives, fronts.preferences(np.geomspace(1e3, 1e6, 20)), 50))
    corner = fronts.tight_corner(everything)
    assert 0.99 < fronts.hypervolume(found, corner) / fronts.hypervolume(everything, corner) < 1.0001


def test_keeping_the_best_drops_repeats_and_whatever_is_dominated():
    lives, tables = lives_of(SMALL), any_tables(SMALL, 60)
    kept, everything = evaluate(lives, best_of(np.concatenate([tables, tables]), lives)), evaluate(lives, tables)
    assert 1 < len(kept) < len(tables)
    assert (np.diff(kept, axis=0) > 0).all()
    assert all(((kept[:, 0] >= qalys - 1e-3) & (kept[:, 1] <= cost + 1)).any() for qalys, cost in everything)


def test_the_search_is_never_behind_a_rival():
    lives, wishes = lives_of(LARGE), fronts.preferences(np.geomspace(1e3, 1e6, 4))
    rival = search(LARGE, lives, wishes, 3)
    alone, helped = (search(LARGE, lives, wishes[:0], 0, rivals) for rivals in ([], [rival]))
    alone, helped, rival = ((evaluate(lives, each) @ wishes.T).max(axis=0) for each in (alone, helped, rival))
    assert (alone < rival).any()
    assert helped == pytest.approx(np.maximum(alone, rival), rel=1e-5)


def test_an_ascent_knows_the_outcomes_of_all_it_tries_and_ends_on_the_best():
    lives, table, preference = lives_of(LARGE), any_tables(LARGE, 1)[0], np.array([50_000.0, -1.0])
    tried, outcomes = map(np.concatenate, zip(*Ascent(LARGE, lives).sweep(table, preference), strict=True))
    assert outcomes == pytest.approx(evaluate(lives, tried), rel=1e-4)
    assert evaluate(lives, table[None])[0] @ preference == pytest.approx((outcomes @ preference).max(), rel=1e-5)


def test_front_hull_and_hypervolume_of_points_drawn_on_paper():
    points = np.array([[4.0, 20], [1, 0], [3, 10], [3, 12], [3.1, 15], [1, 0], [0.5, 5]])
    assert points[fronts.front(points)].tolist() == [[1, 0], [3, 10], [3.1, 15], [4, 20]]
    assert points[fronts.hull(points)].tolist() == [[1, 0], [3, 10], [4, 20]]
    assert fronts.tight_corner(points) == pytest.approx([0.7, 22])
    assert fronts.hypervolume(points, np.array([2.0, 18.0])) == pytest.approx(1 * 5 + 1.1 * 3)


@both_problems
@pytest.mark.parametrize("recipe", [PLAIN, replace(PLAIN, holding=False), replace(PLAIN, paired_rewards=False)])
def test_an_episodes_discounted_rewards_add_up_to_that_lifes_outcomes(problem, recipe):
    lives, table = lives_of(problem, 2000), any_tables(problem, 1)[0]
    for index in range(30):
        one = lives._make([np.ones(1), *(array[index : index + 1] for array in lives[1:-2]), *lives[-2:]])
        steps = ThesisEnvironment(problem, one, recipe).collect(following(table), 1, np.random.default_rng(0))
        total = lives.fit[0] + lives.discount[0] * np.cumprod([1, *steps.discounts[:-1, 0]]) @ steps.rewards[:, 0]
        expected = evaluate(one, table[None])[0] + (0 if recipe.paired_rewards else one.unscreened[0])
        assert total == pytest.approx(expected, rel=1e-3)


def test_pooling_keeps_each_states_mean_reward_and_removes_its_spread():
    lives, policy = lives_of(SMALL), following(any_tables(SMALL, 1)[0])
    own, pooled = (
        ThesisEnvironment(SMALL, lives, Recipe(oversampling=False, history=False, pooled_rewards=pool)).collect(
            policy, 2000, np.random.default_rng(0)
        )
        for pool in (False, True)
    )
    rows = (own.features[:, :2] == (1, 0)).all(axis=1)
    assert np.allclose(pooled.rewards[rows], own.rewards[rows].mean(axis=0))


def test_a_learner_that_prizes_a_table_has_that_table_read_off():
    table = LARGE.uniform_tables()[20].copy()
    table[2], table[5] = LARGE.columns[100], LARGE.columns[200]

    def outcomes(features, _):
        return np.eye(4)[following(table)(features), :, None] * (1.0, 0.0)

    read = ThesisEnvironment(LARGE, lives_of(LARGE), Recipe()).tables(outcomes, np.array([[1.0, -1.0]]), 3000)
    assert read[0].tolist() == table.tolist()


def test_the_evidence_part_reports_every_method_and_draws_both_fronts(tmp_path):
    text = evidence.build(tmp_path, quick=True)
    for phrase in ("1,500,625 ordered tables", "| MPQ-learning, bounded |", "| Ours, with raw rewards |", "81 states"):
        assert phrase in text
    assert sorted(file.name for file in tmp_path.iterdir()) == ["thesis-16-states.svg", "thesis-81-states.svg"]
