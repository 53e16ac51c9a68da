"""`nextscreen train breast`: one path for an invented cohort and for a site's own table."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
import torch
from pydantic import JsonValue

from nextscreen.bundle import Bundle, OperatingPoint, Provenance, RiskModel
from nextscreen.clinical.breast.features import ACTIONS, INTERVAL_MONTHS
from nextscreen.cohort import read_cohort
from nextscreen.errors import InputError
from nextscreen_training.breast import cohorts, scores
from nextscreen_training.breast.controls import volume_sample
from nextscreen_training.breast.environment import PRICES, Metric, Screening
from nextscreen_training.breast.evaluation import Strategy, volume
from nextscreen_training.breast.generator import invented_rows
from nextscreen_training.breast.learned import PROGRESSION_FILE, SUPERVISED_FILE, policy_inputs
from nextscreen_training.breast.networks import fit_progression, fit_supervised
from nextscreen_training.breast.progression import Progression, Recurrent, Static
from nextscreen_training.breast.rollout import Visits
from nextscreen_training.breast.trajectories import Floats, Ints, Trajectories, from_table, reweighted
from nextscreen_training.learners import training
from nextscreen_training.learners.envelope import Settings
from nextscreen_training.learners.interface import Situations
from nextscreen_training.learners.ordered import HeadSettings, OrderedHead, fit_head
from nextscreen_training.release.export import write_bundle
from nextscreen_training.release.train_options import TrainOptions

INVENTED_WOMEN = 500_000
INVENTED_SEED = 2**32  # added to the seed, so that `synth` and `validate` never invent the training patients
FEWEST_CANCERS = 50
HEAD_EPISODES = 60_000
OPERATING_PRICES = 100
OPERATING_TRAJECTORIES = 6000
SMALLEST_VOLUME_STEP = 0.005


def _source(
    options: TrainOptions, cohort: Path | None, people: int | None, model: RiskModel
) -> tuple[pl.DataFrame, Provenance]:
    if cohort is None:
        count = people or max(options.scaled(INVENTED_WOMEN), 10_000)
        description = f"{count:,} invented women, drawn to resemble published figures from one US hospital"
        rows = invented_rows(count, INVENTED_SEED + options.seed, risk_model=model.name)
        return rows, Provenance(kind="invented", description=description)
    if people:
        raise InputError("people", "sets the size of an invented cohort, so it cannot go with --cohort")
    table = read_cohort(cohort, "breast", options.site)
    rows = cohorts.routine_women(table.rows, model)
    for reason, patients in table.exclusions().items():
        options.progress(f"Left out {patients:,} patients. {reason}")
    description = f"a table of {rows['patient'].n_unique():,} {'invented women' if table.invented else 'women'}"
    return rows, Provenance(kind="invented" if table.invented else "real", description=description, sha256=table.sha256)


def _check(trajectories: Trajectories, metric: Metric, separate_in_situ: bool) -> None:
    if (count := cohorts.cancers(trajectories)) < FEWEST_CANCERS or trajectories.cancer.all():
        problem = (
            f"needs women without cancer, and at least {FEWEST_CANCERS} with it, in its training part; it has {count}"
        )
        raise InputError("cohort", problem)
    if (
        problem := cohorts.scale_problem(trajectories)
        or (metric == "tumour" and cohorts.exam_problem(trajectories))
        or ""
    ):
        raise InputError("cohort", problem)
    if separate_in_situ and not trajectories.in_situ.any():
        raise InputError("in-situ-weight", "needs a cohort whose cancer_type column labels some cancers in_situ")


def _operating_points(
    screening: Screening, head: OrderedHead, preferences: Floats, women: Trajectories
) -> list[OperatingPoint]:
    """For each longest interval, the volume that each price gives; a price that changes nothing is left out."""

    def volume_at(preference: Floats, longest: int) -> float:
        def rule(visits: Visits) -> Ints:
            features, allowed = policy_inputs(visits.age, visits.risks, longest)
            return head.act(features, np.tile(preference, (len(features), 1)), allowed) + 1

        return round(volume(women, Strategy(rule, screening.progression).screens(women)), 3)

    points = []
    for longest in INTERVAL_MONTHS:
        last = 0.0
        for preference in preferences[:: -1 if longest > INTERVAL_MONTHS[0] else len(preferences)]:
            if (rate := volume_at(preference, longest)) >= last + SMALLEST_VOLUME_STEP:
                weights = [float(f"{weight:.4g}") for weight in preference]
                points.append(
                    OperatingPoint(longest_interval_months=longest, mammograms_per_woman_year=rate, preference=weights)
                )
                last = rate
    return points


def _ranges(trajectories: Trajectories) -> list[tuple[float, float]]:
    """Of each feature. Rounded outwards, so that no figure is one patient's."""
    ages = (5 * np.floor(trajectories.age.min() / 5), 5 * np.ceil(trajectories.age.max() / 5))
    lows, highs = np.floor(trajectories.risks.min(axis=0) * 2000.0), np.ceil(trajectories.risks.max(axis=0) * 100.0)
    risks = [(int(low) / 2000, int(high) / 100) for low, high in zip(lows, highs, strict=True)]
    return [(float(ages[0]), float(ages[1])), *risks, (INTERVAL_MONTHS[0], INTERVAL_MONTHS[-1])]


def train(
    options: TrainOptions,
    *,
    cohort: Path | None = None,
    people: int | None = None,
    risk_model: str | None = None,
    metric: Metric = "tumour",
    in_situ_weight: float | None = None,
    cancer_share: float | None = None,
) -> Bundle:
    model = cohorts.RISK_MODELS[risk_model or (options.site.breast.risk_model if options.site.breast else "mirai")]
    rng = np.random.default_rng(options.seed)
    torch.manual_seed(options.seed)  # the first weights of the GRU and of the supervised baseline
    options.progress("Preparing the cohort")
    rows, provenance = _source(options, cohort, people, model)
    women = from_table(rows, model.horizons_years)
    if cohort:
        women = women.take(cohorts.folds(rows, women) < cohorts.TRAINING_FOLDS)
    if cancer_share is not None:
        women = reweighted(women, cancer_share)
    _check(women, metric, in_situ_weight is not None)

    files: dict[str, bytes] = {}
    progression: Progression = Static()  # as in the paper, for a questionnaire's score
    if model.name == "mirai":
        options.progress("Learning how risk changes between exams")
        files[PROGRESSION_FILE] = fit_progression(women, options.scaled(800), rng).to_onnx()
        progression = Recurrent(files[PROGRESSION_FILE])
    starts = women.take(women.in_tempo) if metric == "tempo" else women
    screening = Screening(starts, progression, model.horizons_years, metric, in_situ_weight is not None)

    options.progress(f"Learning the policy from {len(starts):,} trajectories")
    settings = Settings(
        options.seed, rounds=options.scaled(25), episodes_per_round=8000, updates_per_round=100, batch_size=768,
        preferences_per_row=3, hidden=(48, 48), replay_capacity=400_000, exploration=(0.4, 0.1), device=options.device,
    )  # fmt: skip
    source = hashlib.sha256(repr((provenance, model, screening.objectives, cancer_share)).encode()).hexdigest()
    trained = training.train(screening, settings, checkpoint=options.checkpoint, source=source)

    options.progress("Fitting the monotone head and the supervised baseline")
    head_settings = HeadSettings(options.seed, hidden=(16, 16), ramps=4, updates=max(options.scaled(4000), 200))
    # Fitted on starting exams alone, the head errs at later visits, whose risks are predicted and so less spread.
    visits = screening.collect(trained.network.act, options.scaled(HEAD_EPISODES), rng)
    situations = Situations(visits.features, screening.sample_preferences(len(visits), rng), visits.played)
    head = fit_head(trained.network, situations, head_settings, visits.weights)
    files[SUPERVISED_FILE] = fit_supervised(screening, options.scaled(2000), rng)

    options.progress("Measuring the operating points")
    prices = np.geomspace(*PRICES, max(min(options.scaled(OPERATING_PRICES), OPERATING_PRICES), 12))
    preferences = screening.preferences(prices, in_situ_weight or 0.0)
    points = _operating_points(screening, head, preferences, volume_sample(women, OPERATING_TRAJECTORIES))
    strangers = from_table(invented_rows(2000, options.seed, risk_model=model.name), model.horizons_years)
    details: dict[str, JsonValue] = {
        "metric": metric,
        "trajectories": len(starts),
        "cancers": cohorts.cancers(starts),
        "training_folds": cohorts.TRAINING_FOLDS if cohort else 0,
        "input_shares": scores.input_shares(women),
    }
    ranges = _ranges(women)
    highest = [max(usual, high) for usual, (_, high) in zip(model.highest_risks, ranges[1:-1], strict=True)]
    return write_bundle(
        options,
        trained,
        head,
        screening.situations(strangers, 2000, rng),
        ranges,
        files,
        programme="breast",
        actions=list(ACTIONS),
        objectives=screening.objectives,
        preference_ranges={"mammogram_price": tuple(-preferences[[0, -1], -1])},
        provenance=provenance,
        risk_model=model.model_copy(update={"highest_risks": highest}),
        operating_points=points,
        details=details,
    )
