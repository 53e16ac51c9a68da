"""The toy policy: under 2 µg/g 36 months, under 8 24, under 18 12, else colonoscopy; the one before counts half."""

from dataclasses import replace

import polars as pl
import pytest

from nextscreen.cohort import read_cohort, write_table
from nextscreen.recommender import Recommender
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.colorectal.local import gates, replay_report
from nextscreen_training.colorectal.local.adherence import observed_adherence
from nextscreen_training.colorectal.local.haemoglobin import Matched
from nextscreen_training.colorectal.local.records import records
from nextscreen_training.colorectal.local.replay import EARLIER, LATER, NEVER, NO_LATER, UNAFFECTED, replay
from nextscreen_training.colorectal.parameters import load_parameters
from nextscreen_training.colorectal.strategies import Rules
from nextscreen_training.colorectal.synth import invent

HEADER = "patient_id,birth_date,sex,fit_date,fit_value,fit_unit,"
HEADER += "colonoscopy_date,colonoscopy_finding,diagnosis_date,conditions"


def history(results, finding="cancer", born=1955, diagnosed="", conditions=""):
    """FITs by year, the last of which is followed by a colonoscopy if there is a finding."""
    exams = {max(results): f"{max(results)}-07-01,{finding}"} if finding else {}
    return [
        f"{born}-01-01,F,{year}-06-01,{value},ug/g,{exams.get(year, ',')},{diagnosed},{conditions}"
        for year, value in results.items()
    ]


@pytest.fixture
def recorded(toy_options, tmp_path):
    def recorded(*patients):
        lines = [f"p{number},{row}" for number, rows in enumerate(patients) for row in rows]
        (tmp_path / "export.csv").write_text("\n".join([HEADER, *lines]))
        return records(read_cohort(tmp_path / "export.csv", "colorectal", toy_options.site), 20)

    return recorded


@pytest.fixture
def replayed(recorded, toy_options):
    return lambda *patients: replay(recorded(*patients), Recommender(toy_options.site))


@pytest.mark.parametrize(
    ("patient", "timing", "months"),
    [
        pytest.param(history({2015: 90}), NO_LATER, None, id="positive first FIT"),
        pytest.param(history({2015: 0, 2017: 90}), LATER, 12, id="three years where the site took two"),
        pytest.param(history({2015: 5, 2017: 90}), NO_LATER, None, id="two years as the site did"),
        pytest.param(
            history({2015: 0, 2016: 0, 2017: 0, 2018: 90}), NO_LATER, None, id="skips two and is back in time"
        ),
        pytest.param(history({2015: 0, 2016: 19, 2017: 90}), LATER, 12, id="never sees the warning that it skipped"),
        pytest.param(history({2015: 19, 2017: 90}), EARLIER, None, id="refers below the cutoff"),
        pytest.param(history({2015: 12}), LATER, 12, id="the site's cutoff was lower"),
        pytest.param(history({2015: 0, 2017: 90}, born=1942), NEVER, None, id="next FIT would be after the last age"),
        pytest.param(history({2015: 0}, "", diagnosed="2016-09-01"), UNAFFECTED, None, id="interval cancer"),
        pytest.param(
            history({2015: 0, 2017: 90}, "", diagnosed="2017-08-01"), LATER, 12, id="known from a registry only"
        ),
        pytest.param(history({2010: 50}, "normal") + history({2015: 90}), LATER, 61, id="pause after a colonoscopy"),
        pytest.param(history({2015: 0, 2017: 90}, "advanced_adenoma"), LATER, 12, id="advanced adenoma"),
        pytest.param(history({2015: 0, 2017: 90}, conditions="colorectal_cancer"), LATER, 12, id="flag set afterwards"),
    ],
)
def test_when_a_lesion_would_have_been_found(replayed, patient, timing, months):
    assert replayed(patient).lesions.select("timing", pl.col("delay_months").round()).rows() == [(timing, months)]


def test_the_policy_is_not_shown_the_future(replayed):
    tests = replayed(history({2013: 0, 2015: 10, 2017: 90}, diagnosed="2017-07-01")).tests
    assert tests.select("action", "months").rows() == [
        (pb.ACTION_FIT, 36),
        (pb.ACTION_FIT, 12),
        (pb.ACTION_COLONOSCOPY, 0),
    ]
    assert tests.select("scoped", pl.col("gap_months").round()).rows() == [(False, 24), (False, 24), (True, None)]


def test_two_samples_on_one_day_are_one_test(replayed):
    tests = replayed(history({2015: 90}, "") + history({2015: 0}, "")).tests
    assert tests.select("positive", "action").rows() == [(True, pb.ACTION_COLONOSCOPY)]


def test_who_is_left_out_is_counted(recorded):
    kept = recorded(
        history({2015: 0}), history({2015: 0}, conditions="symptoms"), history({2015: 0}, diagnosed="2010-01-01")
    )
    assert (list(kept.exclusions.values()), kept.tests["patient"].to_list()) == ([1, 1], [0])


ON_TIME, DELAYED, FIRST_ROUND = history({2015: 5, 2017: 90}), history({2015: 0, 2017: 90}), history({2015: 90})


@pytest.mark.parametrize(
    ("patients", "verdict"),
    [
        pytest.param([ON_TIME] * 80, "pass", id="none delayed of many"),
        pytest.param([ON_TIME, DELAYED] * 40, "fail", id="half delayed"),
        pytest.param([ON_TIME] * 10, "inconclusive", id="too few cancers"),
        pytest.param([ON_TIME] * 90 + [DELAYED] * 10, "inconclusive", id="on the margin"),
        pytest.param([FIRST_ROUND] * 200, "inconclusive", id="no cancer that the policy could affect"),
        pytest.param([history({2015: 0}, "")] * 50, "inconclusive", id="no outcomes"),
    ],
)
def test_the_gate_on_delayed_cancers(replayed, patients, verdict):
    assert gates.timing_gate(replayed(*patients), 0.1).verdict == verdict


def test_those_who_choose_the_preference_do_not_judge_it(recorded, replayed):
    choosing = recorded(*[FIRST_ROUND] * 100).rows["choosing"]
    assert 20 < choosing.sum() < 40
    gate = gates.timing_gate(replayed(*(DELAYED if chooses else ON_TIME for chooses in choosing)), 0.1)
    assert gate.verdict == "pass"
    assert f"Of {100 - choosing.sum()} cancers" in gate.sentence


def test_a_positive_that_is_not_referred_fails_its_gate(replayed):
    result = replayed(FIRST_ROUND)
    broken = replace(result, tests=result.tests.with_columns(action=pb.ACTION_FIT))
    assert [gates.referral_gate(each).verdict for each in (result, broken)] == ["pass", "fail"]


def test_referrals_intervals_and_predictive_value(replayed):
    result = replayed(DELAYED, history({2015: 40}, "normal"), history({2015: 40}, ""), history({2015: 19}, ""))
    practice, yields, *_ = replay_report.practice_section(result, seed=0).figures
    assert [[round(cell.value) for cell in row[1:]] for row in practice.rows[:3]] == [
        [600, 800, 200],
        [400, 800, 400],
        [24, 36, 12],
    ]
    name, positives, examined, cancers, _, _, predictive_value, _ = yields.rows[0]
    assert (name, positives, examined, cancers, predictive_value.value) == ("Positive", 3, 2, 1, 0.5)


def test_a_candidate_shows_whose_advice_changes(recorded, toy_options):
    site, patients = toy_options.site, recorded(DELAYED, history({2015: 0}, ""), history({2015: 5}, ""))
    shorter = site.model_copy(update={"colorectal": site.colorectal.model_copy(update={"longest_interval_months": 24})})
    moves, _, outcomes = replay_report.change_tables(*(replay(patients, Recommender(each)) for each in (site, shorter)))
    assert moves.rows == [["FIT in 3 years", "FIT in 2 years", 1]]
    assert [cell.value for cell in outcomes.rows[1][1:]] == [1, 0]


def test_a_refit_finds_a_site_that_bleeds_more_and_attends_less(toy_options, tmp_path):
    shipped, rules = load_parameters(), Rules(50, 75, 20)
    local = shipped.changed(
        haemoglobin={"background_ug_g": 4 * shipped.haemoglobin.background_ug_g},
        adherence={"model": "observed"},
        observed_adherence={"after_attending": 0.7, "after_missing": 0.4, "colonoscopy": 0.6},
    )
    write_table(invent(local, rules, 15_000, seed=5), tmp_path / "export.parquet")
    tests = records(read_cohort(tmp_path / "export.parquet", "colorectal", toy_options.site), 20).tests
    adherence = {name: count.events / count.total for name, count in observed_adherence(tests, 75).items()}
    assert adherence == pytest.approx({"after_attending": 0.7, "after_missing": 0.4, "colonoscopy": 0.6}, abs=0.04)
    matched, positive = Matched.to(tests, rules, seed=0), "First FIT at or above 20 µg/g"
    counts = matched.observed, matched.simulated(shipped), matched.simulated(matched.refit(shipped))
    here, before, after = (each[positive].events / each[positive].total for each in counts)
    assert before < 0.7 * here
    assert after == pytest.approx(here, rel=0.07)


def test_no_share_is_compared_below_the_laboratorys_reporting_limit(recorded):
    tests = recorded(*[history({2015: "<10"}, "")] * 95, *[history({2015: 15}, "")] * 10).tests
    observed = Matched.to(tests, Rules(50, 75, 20), seed=0).observed
    assert next(iter(observed.items())) == ("First FIT at or above 10 µg/g", (10, 105))
