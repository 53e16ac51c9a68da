"""Breast: trajectories evaluated, and training on a table the size of the paper's."""

import tempfile
import time
from pathlib import Path

from benchmarks.tables import measure
from nextscreen.bundle import Bundle
from nextscreen.site import load_site
from nextscreen_training.breast import rules, tempo, tumours
from nextscreen_training.breast.evaluation import Strategy
from nextscreen_training.breast.generator import HORIZONS_YEARS, invented_rows
from nextscreen_training.breast.study import served
from nextscreen_training.breast.trajectories import from_table

# Training takes six tenths of a table, which leaves well over the paper's 137,000 trajectories.
TRAINING_WOMEN = 95_000


def evaluation() -> None:
    settings = load_site(None).breast
    women = from_table(invented_rows(20_000), HORIZONS_YEARS)
    starts = women.take(women.in_tempo)
    policy = served(Bundle.for_settings(settings), settings)
    for name, strategy in {"the Mirai policy with its GRU": policy, "annual": Strategy(rules.every(12))}.items():
        start = time.process_time()
        screens = strategy.screens(starts)
        for evaluator in (
            tempo.mammograms_per_year,
            tempo.early_detection_months,
            tumours.mammograms,
            tumours.detection,
        ):
            evaluator(starts, screens)
        print(f"{name}, both evaluators: {len(starts) / (time.process_time() - start):,.0f} trajectories a CPU-second")


def main() -> None:
    evaluation()
    with tempfile.TemporaryDirectory() as folder:
        table, bundle = Path(folder, "site.csv"), Path(folder, "bundle")
        measure(
            f"synth breast, {TRAINING_WOMEN:,} women", "synth", "breast", "--out", table, "--people", TRAINING_WOMEN
        )
        measure("train breast on them", "train", "breast", "--cohort", table, "--out", bundle)
        print(f"That was {Bundle(bundle).manifest.details['trajectories']:,} trajectories")


if __name__ == "__main__":
    main()
