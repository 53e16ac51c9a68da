"""The policy's inputs in a cohort, beside those of simulated lives."""

import numpy as np
import polars as pl

from nextscreen_training.colorectal.life import draw_lives
from nextscreen_training.colorectal.local.haemoglobin import LIVES, MOST_UNDECIDED
from nextscreen_training.colorectal.model import build_model
from nextscreen_training.colorectal.parameters import Parameters
from nextscreen_training.colorectal.rounds import follow
from nextscreen_training.colorectal.strategies import Rules
from nextscreen_training.release.report import Drift
from nextscreen_training.release.summaries import drift, shares

DRIFT_EDGES = {"age": (50, 55, 60, 65, 70, 75), "hb_last": (1, 2, 4, 10, 20, 50)}


def input_drift(tests: pl.DataFrame, parameters: Parameters, rules: Rules, seed: int) -> list[Drift]:
    """Age and result at the FITs that the policy is asked about, here and over simulated lifetimes of screening."""
    model = build_model(parameters)
    lives = draw_lives(model, seed, 0, LIVES // 5)
    rounds = follow(
        model, lives, np.full(len(lives), rules.first_age), rules, 1, rules.last_age - rules.first_age + 1
    ).rounds
    simulated = rounds[rounds["hb"] < rules.cutoff]
    asked = tests.filter(~pl.col("positive")).drop_nulls("low")
    # A result such as "<10" counts as 0, so no edge may lie inside it.
    blind_below = (
        asked.select(pl.when(pl.col("low") == 0).then("high").otherwise(0).quantile(1 - MOST_UNDECIDED)).item() or 0
    )
    edges = {
        "age": list(DRIFT_EDGES["age"]),
        "hb_last": [edge for edge in DRIFT_EDGES["hb_last"] if blind_below < edge < rules.cutoff],
    }
    return [
        drift(name, asked[column].to_numpy(), edges[name], shares(simulated[field], edges[name]), label)
        for name, column, field, label in (("age", "age", "age", "Age"), ("hb_last", "low", "hb", "Haemoglobin, µg/g"))
        if edges[name] and asked.height
    ]
