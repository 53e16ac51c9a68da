"""The breast part of `nextscreen evidence`."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from nextscreen.bundle import Bundle
from nextscreen.site import load_site
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.breast import cohorts, controls, gates, outcome_report, tempo, tempo_report
from nextscreen_training.breast.evaluation import Outcomes, Strategy
from nextscreen_training.breast.generator import PRESETS, invented_rows
from nextscreen_training.breast.learned import risk_model
from nextscreen_training.breast.picture import policy_map
from nextscreen_training.breast.resemblance import PUBLISHED, resemblance
from nextscreen_training.breast.study import GUIDELINE, LEARNED, SUPERVISED, Study
from nextscreen_training.breast.train import train
from nextscreen_training.breast.trajectories import from_table
from nextscreen_training.breast.trial import trial
from nextscreen_training.breast.validate import INVENTED_WOMEN, split
from nextscreen_training.evidence import markdown_table
from nextscreen_training.release.charts import chart_svg, trade_off_svg
from nextscreen_training.release.page import cell
from nextscreen_training.release.report import Cell, Table
from nextscreen_training.release.train_options import TrainOptions

REPRODUCTION_RATE = 0.98  # aimed at on the choosing women, so that the judged ones stay within annual screening's 1
TRIAL_WOMEN = 150_000


def _text(value: Cell, column: str = "") -> str:
    return cell(value, column).striptags()


def _markdown(table: Table) -> str:
    return markdown_table(table.columns, [list(map(_text, row, table.columns)) for row in table.rows])


def _settings(model: str) -> BreastSettings:
    settings = load_site(None).breast
    assert settings is not None
    return settings.model_copy(update={"risk_model": model})


def _study(bundle: Bundle, people: int, preset: str = "mgh") -> Study:
    """The women and the split of `nextscreen validate breast`."""
    model = risk_model(bundle)
    settings, rows = _settings(model.name), invented_rows(people, preset=preset, risk_model=model.name)
    women = from_table(rows, model.horizons_years).aged(settings.first_age, settings.last_age)
    chooses, judges = split(cohorts.folds(rows, women), bundle)
    return Study(bundle, settings, women.take(chooses), women.take(judges), tempo.CAP_MONTHS)


def _release(study: Study, folder: Path) -> str:
    curve, _ = outcome_report.trade_off(study)
    (folder / "breast-trade-off.svg").write_text(trade_off_svg(curve), "utf-8")
    picture = policy_map(study.bundle, study.settings)
    (folder / "breast-policy.svg").write_text(chart_svg(picture), "utf-8")
    rivals = {"annual": study.outcomes["annual"], "biennial": study.outcomes["biennial"], **study.controls}
    verdicts = gates.release_gates(study)
    return f"""The shipped Mirai policy, `{study.bundle.version}`, at the demo site's settings, on the tumour evaluator.
It passes {sum(gate.verdict == "pass" for gate in verdicts)} of its {len(verdicts)} outcome gates.
The last five rows are controls at its volume.

{_markdown(outcome_report.outcome_table("", study.policy, rivals))}

![Detection against volume](breast-trade-off.svg) ![The policy by age and risk](breast-policy.svg)"""


def _elsewhere(studies: Mapping[str, Study]) -> str:
    def row(name: str, study: Study) -> list[str]:
        rivals = (study.outcomes[GUIDELINE], study.controls[controls.FIXED], study.controls[controls.THRESHOLDS])
        gains = (study.policy.months_earlier - rival.months_earlier for rival in rivals)
        verdicts = {gate.verdict for gate in gates.non_inferiority_gates(study)}
        return [name, *(_text(each.estimate()) for each in (study.policy.volume, *gains)), ", ".join(sorted(verdicts))]

    header = [
        "Bundle and cohort",
        outcome_report.VOLUME,
        "Months gained on biennial",
        "On fixed intervals",
        "On thresholds",
    ]
    return markdown_table([*header, "Non-inferiority"], [row(*each) for each in studies.items()])


def _trial(study: Study, people: int) -> str:
    names = (LEARNED, "biennial", "six-monthly")
    arms = trial({name: study.strategies[name].rule for name in ("annual", *names)}, people)

    def row(name: str) -> list[str]:
        replayed = study.outcomes[name].months_earlier - study.outcomes["annual"].months_earlier
        true = arms["annual"].months_to_detection - arms[name].months_to_detection
        figures = (study.outcomes[name].volume.value, arms[name].volume, replayed.estimate(), true.estimate())
        return [name, *map(_text, figures)]

    header = ["Policy", "Volume, replay", "Volume, trial", "Months gained on annual, replay", "The same, trial"]
    return markdown_table(header, [*map(row, names)])


def _reproduced(study: Study) -> dict[str, Outcomes]:
    """The policy at annual screening's volume as the paper counts it, and the offset control at the same volume."""
    women, points = study.choosing.trajectories, study.bundle.manifest.operating_points
    dial = controls.price_dial(study.bundle, points[len(points) // 2].preference, 36, shuffled=False)

    def rate(strategy: Strategy) -> float:
        rates = tempo.mammograms_per_year(women, strategy.screens(women))
        return float(np.average(rates, weights=women.weight * women.in_tempo))

    policy = study.judged.measure(dial(controls.setting_for(dial, REPRODUCTION_RATE, rate)))
    offsets = (study.outcomes["offset-18"], study.outcomes["offset-6"])
    return {
        "trained on this metric": policy,
        "offset control, equal volume": controls.at_volume(*offsets, policy.tempo_rate, lambda each: each.tempo_rate),
        **{name: study.outcomes[name] for name in ("offset-6", "annual", "biennial", "age-rule", SUPERVISED)},
    }


def _reproduction(shipped: Study, people: int, quick: bool) -> str:
    with tempfile.TemporaryDirectory() as out:
        bundle = train(TrainOptions(load_site(None), Path(out), effort=0.02 if quick else 1), metric="tempo")
    outcomes = _reproduced(_study(bundle, people)) | {"the shipped policy": shipped.policy}
    true_gain = outcomes["trained on this metric"].months_earlier - outcomes["annual"].months_earlier
    static, gru = (_text(row[1]) for row in tempo_report.table_s5(shipped).rows)
    return f"""`nextscreen train breast --metric tempo` repeats the paper, which gained 2.5 months on annual at MGH.
The offset control ignores risk. On the tumour evaluator the first row gains {_text(true_gain.estimate())} months.

{_markdown(tempo_report.table_2(outcomes))}

Predicting a woman's next score, the KL divergence x 1000 is {static} for static risk and {gru} for the shipped GRU."""


def _cohorts(people: int) -> str:
    measured = [resemblance(preset, people) for preset in PRESETS]
    rows = [
        [name, published[0], _text(measured[0][name]), published[1], _text(measured[1][name])]
        for name, published in PUBLISHED.items()
    ]
    return markdown_table(["Figure", "MGH, published", "`mgh`", "Karolinska, published", "`karolinska`"], rows)


def build(folder: Path, quick: bool) -> str:
    torch.set_num_threads(1)  # as `train` does, or the figures would depend on the core count
    people = 8000 if quick else INVENTED_WOMEN
    mirai, tyrer_cuzick = (Bundle.for_settings(_settings(model)) for model in cohorts.RISK_MODELS)
    shipped = _study(mirai, people)
    others = {
        "Mirai, Karolinska-like": _study(mirai, people, "karolinska"),
        f"Tyrer-Cuzick `{tyrer_cuzick.version}`, MGH-like": _study(tyrer_cuzick, people),
    }
    return f"""## Breast screening

Each cohort holds {people:,} invented women whom no bundle was trained on. [The breast model](breast-model.md) explains
the evaluators and the controls.

{_release(shipped, folder)}

{_elsewhere(others)}

### The replay against the truth

A prospective trial on {people if quick else TRIAL_WOMEN:,} invented women needs no inferred onset or predicted score.

{_trial(shipped, people if quick else TRIAL_WOMEN)}

### The paper's metric

{_reproduction(shipped, people, quick)}

### The invented cohorts

The generator was fitted to these figures, so agreement is no independent check.

{_cohorts(people)}
"""
