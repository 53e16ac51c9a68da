"""The evidence page's part on the shipped colorectal policy: what it gains at the Dutch programme's volume."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import torch

from nextscreen.bundle import Bundle
from nextscreen.clinical.colorectal.preference import weights
from nextscreen.errors import ConfigError
from nextscreen.site import load_site
from nextscreen.site.programmes import ColorectalSettings
from nextscreen_training.colorectal.at_site import learned, site_parameters, site_rules
from nextscreen_training.colorectal.ceiling import Relaxation
from nextscreen_training.colorectal.engine import Estimate, Outcomes, relative_gain, simulate
from nextscreen_training.colorectal.environment import FULL_ACTION_YEARS, ColorectalEnvironment
from nextscreen_training.colorectal.gates import HEALTHY_SHARE
from nextscreen_training.colorectal.matching import matching_price
from nextscreen_training.colorectal.model import build_model
from nextscreen_training.colorectal.strategies import DUTCH, PERFECT_FIT, Rules, Strategy
from nextscreen_training.colorectal.train import at_preference, learn
from nextscreen_training.colorectal.uniform_strategies import uniform_strategies
from nextscreen_training.evidence import markdown_table
from nextscreen_training.learners.interface import Floats
from nextscreen_training.release.charts import chart_svg
from nextscreen_training.release.report import Chart, Series
from nextscreen_training.release.train_options import TrainOptions

STUDY = ColorectalSettings(  # examples/sites/nl-study.toml, which a test holds equal
    life_table="nl",
    first_age=55,
    last_age=75,
    cutoff_ug_g=100,
    longest_interval_months=36,
    guideline_interval_months=24,
    willingness_to_pay=50_000,
    colonoscopies_per_1000=740,
)
FULL_RULES = Rules(40, 85, STUDY.cutoff_ug_g)
PEOPLE, QUICK_PEOPLE, SEED = 12_000_000, 20_000, 2021
STUDY_EFFORT, QUICK_EFFORT = 0.2, 0.01
WILLINGNESS_TRIED = (150_000, 50_000, 20_000, 5_000)  # from the most QALYs to the least cost
QALYS_PER_COLONOSCOPY = (0.03, 0.11)
CEILING_PRICE = 0.051  # QALYs a colonoscopy. Any price gives a ceiling; the lowest is where the volumes agree
CEILING_EFFORTS = (1 / 3, 1.0)
TARGETS = (0.15, 0.28)  # of QALYs over the Dutch programme; the second is twice van Duuren's (2022) best gain
CURVE_PRICES = (0, 1000, 2000, 2500, 2750, 3000, 3500, 4500, 6500)
_PILOT_FACTOR = 10  # thinned lives are a tenth of the work, so the price search can afford ten times its usual pilot
_FIGURE = "policy-trade-off.svg"


@dataclass(frozen=True)
class _Study:
    """Strategies on one set of Dutch lives."""

    people: int

    def run(self, strategy: Strategy, people: int | None = None) -> Outcomes:
        return simulate(site_parameters(STUDY), [strategy], people or self.people, SEED, None, HEALTHY_SHARE)[0]

    def matched(self, at_price: Callable[[float], Strategy], volume: float, highest_price: float) -> Outcomes:
        """At the lowest price on colonoscopies that keeps within `volume`, or at the highest if none does."""
        found: dict[tuple[float, int], Outcomes] = {}

        def excess(price: float, people: int) -> float:
            if (price, people) not in found:
                found[price, people] = self.run(at_price(price), people * _PILOT_FACTOR)
            return found[price, people].mean("colonoscopies") - volume

        whole = self.people // _PILOT_FACTOR
        try:
            return found[matching_price(excess, highest_price, whole), whole]
        except ConfigError:
            return found[highest_price, whole]

    def best_uniform(self, rules: Rules, volume: float) -> tuple[str, Outcomes]:
        """The most QALYs at exactly `volume`, splitting people at random between two uniform strategies.

        Without the split, a strong strategy that is a few colonoscopies over would not count at all.
        """
        strategies = uniform_strategies(rules)
        found = simulate(site_parameters(STUDY), list(strategies.values()), self.people, SEED, None, HEALTHY_SHARE)
        mixtures = {}
        for (name, one), (other_name, other) in permutations(zip(strategies, found, strict=True), 2):
            own, others = one.mean("colonoscopies"), other.mean("colonoscopies")
            if own != others and 0.5 <= (share := (volume - others) / (own - others)) <= 1:
                label = name if share == 1 else f"{share:.1%} {name}; the rest {other_name}"
                mixtures[label] = Outcomes(share * one.by_group + (1 - share) * other.by_group)
        return max(mixtures.items(), key=lambda item: item[1].mean("qalys_gained"))


def _price_limit(willingness: float) -> float:
    """Where a search stops. Training has few prices above this, and there volume need not fall as the price rises."""
    return 0.15 * (willingness + 10_000)


def _near(willingness: float) -> Callable[[int, np.random.Generator], Floats]:
    """One willingness to pay, at the prices that could give the Dutch programme's volume."""

    def sample(count: int, rng: np.random.Generator) -> Floats:
        prices = willingness * rng.uniform(*QALYS_PER_COLONOSCOPY, count)
        return np.column_stack(np.broadcast_arrays(willingness, -1.0, -prices)).astype(np.float32)

    return sample


def _full_action_space(study: _Study, volume: float, effort: float) -> Outcomes:
    parameters, willingness = site_parameters(STUDY), STUDY.willingness_to_pay
    environment = ColorectalEnvironment(build_model(parameters), FULL_ACTION_YEARS, FULL_RULES, _near(willingness))
    with tempfile.TemporaryDirectory() as scratch:
        _, head, _ = learn(environment, parameters, TrainOptions(load_site(), Path(scratch), effort=effort))
    lowest, highest = (willingness * share for share in QALYS_PER_COLONOSCOPY)

    def at_price(price: float) -> Strategy:
        return at_preference(head.act, weights(willingness, max(price, lowest)), FULL_RULES, FULL_ACTION_YEARS)

    return study.matched(at_price, volume, highest)


def _ceiling(study: _Study, dutch: Outcomes, effort: float) -> str:
    relaxation = Relaxation(build_model(site_parameters(STUDY)), site_rules(STUDY), CEILING_PRICE, effort)
    outcomes = relaxation.outcomes(study.people, SEED, HEALTHY_SHARE)
    return _percent(relative_gain(relaxation.ceiling(outcomes, dutch["colonoscopies"]), dutch["qalys_gained"]))


def _targets(study: _Study, dutch: Outcomes, curve: Sequence[Outcomes], effort: float) -> str:
    gained, volumes = ([each.mean(name) for each in curve] for name in ("qalys_gained", "colonoscopies"))
    needed = np.interp(dutch.mean("qalys_gained") * (1 + np.array(TARGETS)), gained, volumes)
    rough, ceiling = (_ceiling(study, dutch, effort * share) for share in CEILING_EFFORTS)
    return (
        "**How far the gain can go.** Under these rules no policy can beat the best one that ignores money and is "
        f"also told, free, what a FIT would have shown in every year so far. That one gains **{ceiling}** at the Dutch "
        f"volume. It is found by regression, so this ceiling errs low: a third of the lives and updates give {rough}. "
        f"To gain {TARGETS[0]:.0%} or {TARGETS[1]:.0%}, the shipped policy needs {needed[0]:,.0f} or {needed[1]:,.0f} "
        f"colonoscopies per 1000, against the Dutch programme's {dutch.mean('colonoscopies'):,.0f}."
    )


def _percent(gain: Estimate) -> str:
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*gain)


def _gain(outcomes: Outcomes, baseline: Outcomes) -> str:
    return _percent(relative_gain(outcomes["qalys_gained"], baseline["qalys_gained"]))


def _table(rows: Mapping[str, Outcomes], dutch: Outcomes) -> str:
    return markdown_table(
        ["Per 1000 40-year-olds", "QALYs gained", "Net cost, $1000s", "Colonoscopies", "FITs", "QALYs against Dutch"],
        [
            [
                name,
                f"{each.mean('qalys_gained'):.1f}",
                f"{each.mean('net_cost') / 1000:,.0f}",
                f"{each.mean('colonoscopies'):,.0f}",
                f"{each.mean('fits'):,.0f}",
                "" if each is dutch else _gain(each, dutch),
            ]
            for name, each in rows.items()
        ],
    )


def _chart(curve: Sequence[Outcomes], points: Mapping[str, Outcomes]) -> str:
    def series(name: str, found: Sequence[Outcomes]) -> Series:
        x, y = ([each.mean(outcome) for each in found] for outcome in ("colonoscopies", "qalys_gained"))
        return Series(name=name, x=x, y=y, style="line" if len(found) > 1 else "points")

    return chart_svg(
        Chart(
            title="The learned policy under the study's rules",
            x_label="Colonoscopies per 1000 40-year-olds",
            y_label="QALYs gained per 1000",
            series=[series("Learned", curve), *(series(name, [each]) for name, each in points.items())],
        )
    )


def build(folder: Path, quick: bool) -> str:
    torch.set_num_threads(1)
    study = _Study(QUICK_PEOPLE if quick else PEOPLE)
    dutch, perfect_fit = study.run(DUTCH), study.run(PERFECT_FIT)
    volume = dutch.mean("colonoscopies")
    full = _full_action_space(study, volume, QUICK_EFFORT if quick else STUDY_EFFORT)
    bundle = Bundle.for_settings(STUDY)

    def shipped(within: float = volume, **changes: float) -> Outcomes:
        settings = STUDY.model_copy(update=changes)
        return study.matched(partial(learned, settings, bundle), within, _price_limit(settings.willingness_to_pay))

    headline = shipped()
    for willingness in WILLINGNESS_TRIED:
        thrifty = shipped(willingness_to_pay=willingness)
        if thrifty.mean("net_cost") <= dutch.mean("net_cost"):
            break
    held = "no more cost either" if thrifty.mean("net_cost") <= dutch.mean("net_cost") else "the least cost found"
    uniform_label, best_uniform = study.best_uniform(site_rules(STUDY), volume)
    _, uniform_at_47 = study.best_uniform(DUTCH.rules, volume)
    like_perfect_fit, at_47 = shipped(perfect_fit.mean("colonoscopies")), shipped(cutoff_ug_g=DUTCH.rules.cutoff)
    all_ages = shipped(first_age=FULL_RULES.first_age, last_age=FULL_RULES.last_age)
    rows = {
        "Dutch programme (every 24 months, cutoff 47)": dutch,
        f"Best uniform ({uniform_label})": best_uniform,
        "PERFECT-FIT style rule": perfect_fit,
        "**Learned**": headline,
        f"Learned, at {held} (${willingness:,} per QALY)": thrifty,
        "Learned, as the service runs the site file": study.run(learned(STUDY, bundle)),
        "Learned, at PERFECT-FIT's volume": like_perfect_fit,
        "Learned, cutoff kept at 47": at_47,
        "Learned, ages 40 to 85": all_ages,
        "Full action space, ages 40 to 85": full,
    }
    curve = [study.run(learned(STUDY, bundle, price)) for price in reversed(CURVE_PRICES)]
    points = {"Dutch": dutch, "Best uniform": best_uniform, "PERFECT-FIT style": perfect_fit}
    (folder / _FIGURE).write_text(_chart(curve, points), encoding="utf-8")
    return "\n\n".join(
        [
            "## The colorectal policy against the Dutch programme",
            f"The shipped bundle, {bundle.version}, runs under `examples/sites/nl-study.toml` on {study.people:,} "
            "lives that training never met, with the Dutch life table and full adherence. Unless noted, its "
            "charge per colonoscopy is set so that it needs no more colonoscopies than the Dutch programme. QALYs and "
            "costs are discounted at 3% and counted from no screening.",
            _table(rows, dutch),
            f"The value of personalising, which is the gain over the best uniform strategy within the same volume, is "
            f"{_gain(headline, best_uniform)}, and {_gain(at_47, uniform_at_47)} with both held to cutoff 47. "
            f"Within the PERFECT-FIT style rule's volume the policy gains {_gain(like_perfect_fit, perfect_fit)} on "
            "it; that rule's thresholds (0 and 15 µg/g) have not been checked against the trial's protocol.",
            _targets(study, dutch, curve, QUICK_EFFORT if quick else 1.0),
            "**The full action space** adds FIT in 4 to 10 years, and stopping. It is learned anew for this table and "
            f"cannot be served. Against the shipped policy at the same ages it gains {_gain(full, all_ages)}.",
            f"![QALYs gained against colonoscopies]({_FIGURE})",
        ]
    )
