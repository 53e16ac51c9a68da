"""The release gates of a colorectal bundle, judged through its ONNX file on lives that training never met."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextscreen.clinical.colorectal.features import MONOTONE_FEATURES
from nextscreen.clinical.colorectal.preference import colonoscopy_price, weights
from nextscreen.errors import ConfigError
from nextscreen.live import Verdict
from nextscreen.site.programmes import ColorectalSettings
from nextscreen_training.colorectal import engine
from nextscreen_training.colorectal.at_site import (
    colorectal_settings,
    learned,
    named_strategy,
    site_parameters,
    site_rules,
)
from nextscreen_training.colorectal.engine import Outcomes
from nextscreen_training.colorectal.parameters import Parameters
from nextscreen_training.colorectal.safety_gate import safety_gate
from nextscreen_training.colorectal.scenarios import robustness_scenarios
from nextscreen_training.colorectal.strategies import Personalised, Strategy
from nextscreen_training.colorectal.uniform_strategies import best_name, net_qalys, uniform_name, uniform_strategies
from nextscreen_training.learners.interface import Indices, Mask, Situations
from nextscreen_training.release.bundle_gates import agreement_gate, mask_gate, monotonicity_gate
from nextscreen_training.release.options import ValidateOptions
from nextscreen_training.release.report import Cell, Gate, OperatingPoint, Section, Table, TradeOff

MARGIN = 0.02  # of the QALYs that the comparator gains
PEOPLE = 1_000_000
SECOND_LOOK = 12  # times as many lives, for a comparison that the first could not decide
HEALTHY_SHARE = 0.07
WILLINGNESS_GRID = (5_000.0, 20_000.0, 50_000.0, 150_000.0)
# Capacities, from the least that the site's rules allow (0) to what the policy uses unchecked (1), on a log scale.
CAPACITY_GRID = (0.1, 0.5)
CAPACITY_CURVE = (0.1, 0.3, 0.5, 0.7, 0.85)
USUAL_BASELINES = ("dutch", "uspstf-fit")
PROBE_PEOPLE, PROBES = 3000, 1500


@dataclass(frozen=True)
class Point:
    """The policy at one choice of willingness to pay and capacity."""

    settings: ColorectalSettings
    preference: tuple[float, float, float]
    outcomes: Outcomes

    @property
    def label(self) -> str:
        capacity = self.settings.colonoscopies_per_1000
        limit = "no capacity limit" if capacity is None else f"capacity {capacity:,.0f}"
        return f"${self.settings.willingness_to_pay:,.0f} per QALY, {limit}"


def _simulate(
    options: ValidateOptions, parameters: Parameters, strategies: Mapping[str, Strategy], times: int = 1
) -> dict[str, Outcomes]:
    people = (options.people or PEOPLE) * times
    found = engine.simulate(parameters, list(strategies.values()), people, options.seed, options.workers, HEALTHY_SHARE)
    return dict(zip(strategies, found, strict=True))


def _points(options: ValidateOptions, parameters: Parameters, choices: Sequence[ColorectalSettings]) -> list[Point]:
    """Each choice as the service would run it. One that the service would refuse is left out."""
    prices = {}
    for choice in choices:
        with suppress(ConfigError):
            prices[choice] = colonoscopy_price(choice, options.bundle)
    strategies = {choice.digest: learned(choice, options.bundle, price) for choice, price in prices.items()}
    outcomes = _simulate(options, parameters, strategies)
    return [Point(each, weights(each.willingness_to_pay, prices[each]), outcomes[each.digest]) for each in prices]


def _grid(options: ValidateOptions, parameters: Parameters, least_volume: float) -> list[Point]:
    """The site's own choice, and a grid of others under its rules."""
    site = colorectal_settings(options.site)

    def choice(willingness: float, capacity: float | None) -> ColorectalSettings:
        return site.model_copy(update={"willingness_to_pay": willingness, "colonoscopies_per_1000": capacity})

    grid = sorted({*WILLINGNESS_GRID, site.willingness_to_pay})
    unlimited = _points(options, parameters, [choice(willingness, None) for willingness in grid])
    limited = [site] if site.colonoscopies_per_1000 else []
    for point in unlimited:
        willingness, growth = point.settings.willingness_to_pay, point.outcomes.mean("colonoscopies") / least_volume
        steps = CAPACITY_CURVE if willingness == site.willingness_to_pay else CAPACITY_GRID
        limited += [choice(willingness, round(least_volume * growth**step, -1)) for step in steps]
    points = [*unlimited, *_points(options, parameters, limited)]
    return sorted(points, key=lambda point: (point.preference[0], point.settings.colonoscopies_per_1000 or np.inf))


def _advantage(policy: Outcomes, comparator: Outcomes, preference: Sequence[float]) -> engine.Estimate:
    """The paired difference in net benefit, as a share of the QALYs that the comparator gains."""
    difference = net_qalys(policy, preference) - net_qalys(comparator, preference)
    return engine.estimate(difference / max(comparator.mean("qalys_gained"), 1e-9))


def _at_least(bound: float, estimates: Sequence[engine.Estimate]) -> Verdict:
    if any(each.high < bound for each in estimates):
        return "fail"
    return "pass" if all(each.low >= bound for each in estimates) else "inconclusive"


def _decided(
    options: ValidateOptions, parameters: Parameters, point: Point, rival: str, first: engine.Estimate
) -> engine.Estimate:
    """The advantage over a uniform strategy, measured again on more lives if `first` straddles the margin."""
    if _at_least(-MARGIN, [first]) != "inconclusive":
        return first
    policy, uniforms = learned(point.settings, options.bundle), uniform_strategies(site_rules(point.settings))
    again = _simulate(options, parameters, {"policy": policy, rival: uniforms[rival]}, SECOND_LOOK)
    return _advantage(again["policy"], again[rival], point.preference)


def _margin_gate(name: str, advantages: Mapping[str, engine.Estimate], cases: str, comparator: str) -> Gate:
    worst = min(advantages, key=lambda label: advantages[label].low)
    mean, low, high = advantages[worst]
    verdict = _at_least(-MARGIN, list(advantages.values()))
    sentence = (
        f"Over {len(advantages)} {cases}, net benefit against {comparator} was least sure at {worst}: {mean:+.1%} "
        f"({low:+.1%} to {high:+.1%}) of the QALYs gained. The whole interval must lie above {-MARGIN:.0%}."
    )
    advice = " More --people would narrow it." if verdict == "inconclusive" else ""
    return Gate(name=name, verdict=verdict, sentence=sentence + advice)


def _preference_gate(
    options: ValidateOptions, parameters: Parameters, points: Sequence[Point], uniforms: Mapping[str, Outcomes]
) -> tuple[Gate, Table]:
    advantages: dict[str, engine.Estimate] = {}
    rows: list[list[Cell]] = []
    for point in points:
        best = best_name(uniforms, point.preference)
        first = _advantage(point.outcomes, uniforms[best], point.preference)
        advantages[point.label] = _decided(options, parameters, point, best, first)
        volume, advantage = point.outcomes.mean("colonoscopies"), advantages[point.label].reported()
        rows.append([point.label, round(-point.preference[2]), round(volume), best, advantage])
    table = Table(
        title="Over a grid of preferences",
        columns=["Preference", "Charge per colonoscopy, $", "Colonoscopies", "Best uniform strategy", "Advantage, %"],
        rows=rows,
        note=f"The best of {len(uniforms)} pairs of cutoff and interval is picked on the lives that judge it, which "
        "favours it. Capacities too low for the service to accept are left out.",
    )
    name = "No worse than the best uniform strategy"
    return _margin_gate(name, advantages, "preferences", "the best uniform strategy under the site's rules"), table


def _robustness_gate(
    options: ValidateOptions, parameters: Parameters, own: Point, uniforms: Mapping[str, Outcomes]
) -> tuple[Gate, Table]:
    """Neither the policy nor its comparator is told that the world differs from the model that chose them."""
    rival = best_name(uniforms, own.preference)
    strategies = {"policy": learned(own.settings, options.bundle), **uniform_strategies(site_rules(own.settings))}
    advantages: dict[str, engine.Estimate] = {}
    rows: list[list[Cell]] = []
    for scenario, changed in robustness_scenarios(parameters).items():
        known = changed == parameters
        outcomes = {"policy": own.outcomes, **uniforms} if known else _simulate(options, changed, strategies)
        policy = outcomes.pop("policy")
        first = _advantage(policy, outcomes[rival], own.preference)
        advantages[scenario] = _decided(options, changed, own, rival, first)
        hindsight = _advantage(policy, outcomes[best_name(outcomes, own.preference)], own.preference)
        gained, volume = policy.mean("qalys_gained"), round(policy.mean("colonoscopies"))
        rows.append([f"With {scenario}", gained, volume, advantages[scenario].reported(), hindsight.reported()])
    table = Table(
        title="When the simulator's assumptions change",
        columns=["Scenario", "QALYs gained", "Colonoscopies", "Advantage, %", "Against hindsight, %"],
        rows=rows,
        note=f"At the site's preference. The gate's comparator is the uniform strategy that the site's model would "
        f"choose ({rival}). Hindsight picks the best one anew for each scenario, and is not gated.",
    )
    return _margin_gate("Holds up under other assumptions", advantages, "scenarios", rival), table


def _capacity_gate(options: ValidateOptions, parameters: Parameters, own: Point, capacity: float) -> Gate:
    volumes = own.outcomes["colonoscopies"]
    if _at_least(0, [engine.estimate(capacity - volumes)]) == "inconclusive":
        policy = {"policy": learned(own.settings, options.bundle)}
        volumes = _simulate(options, parameters, policy, SECOND_LOOK)["policy"]["colonoscopies"]
    mean, low, high = engine.estimate(volumes)
    return Gate(
        name="Stays within capacity",
        verdict=_at_least(0, [engine.estimate(capacity - volumes)]),
        sentence=f"The policy needs {mean:,.0f} ({low:,.0f} to {high:,.0f}) colonoscopies per 1000 simulated "
        f"40-year-olds, against a capacity of {capacity:,.0f}.",
    )


def _probes(options: ValidateOptions, parameters: Parameters, points: Sequence[Point]) -> Situations:
    """Decisions that the policy meets at this site, each under one of the grid's preferences."""
    strategy, met = learned(colorectal_settings(options.site), options.bundle), []

    def recording(features: NDArray[np.float32], allowed: Mask) -> Indices:
        met.append((features.copy(), allowed.copy()))
        return strategy.policy(features, allowed)

    engine.simulate(parameters, [Personalised(strategy.rules, recording)], PROBE_PEOPLE, options.seed, workers=1)
    features, allowed = map(np.concatenate, zip(*met, strict=True))
    rng = np.random.default_rng(options.seed)
    preferences = rng.choice([point.preference for point in points], len(features))
    return Situations(features, preferences, allowed).take(rng.permutation(len(features))[:PROBES])


def _plotted(label: str, outcomes: Outcomes, site_lines: str = "", in_site_file: bool = False) -> OperatingPoint:
    shown: dict[str, Cell] = {
        "Net cost, $1000s": engine.estimate(outcomes["net_cost"] / 1000).reported(),
        "FITs": round(outcomes.mean("fits")),
        "Deaths averted": outcomes.mean("deaths_averted"),
    }
    x, y = (engine.estimate(outcomes[name]).reported() for name in ("colonoscopies", "qalys_gained"))
    return OperatingPoint(label=label, x=x, y=y, outcomes=shown, site_lines=site_lines, in_site_file=in_site_file)


def _trade_off(points: Sequence[Point], own: Point, baselines: Mapping[str, Outcomes]) -> TradeOff:
    def lines(settings: ColorectalSettings) -> str:
        chosen = settings.model_dump(include={"willingness_to_pay", "colonoscopies_per_1000"}, exclude_none=True)
        return "\n".join(f"{key} = {value:.10g}" for key, value in chosen.items())

    return TradeOff(
        x_label="Colonoscopies per 1000 40-year-olds",
        y_label="QALYs gained per 1000",
        curve=[
            _plotted(point.label, point.outcomes, lines(point.settings), point is own)
            for point in points
            if point.preference[0] == own.preference[0]
        ],
        baselines=[_plotted(name, outcomes) for name, outcomes in baselines.items()],
        note="Simulated lifetimes against no screening. QALYs and costs are discounted to age 40. Named programmes "
        "keep their own ages and cutoffs. Intervals cover sampling error only.",
    )


def judge(options: ValidateOptions) -> tuple[list[Gate], TradeOff, list[Section]]:
    settings, bundle = colorectal_settings(options.site), options.bundle
    parameters, rules = site_parameters(settings), site_rules(settings)
    named = {name: named_strategy(name, settings, bundle) for name in options.policies or USUAL_BASELINES}
    learned(settings, bundle)  # refuses a site that the bundle does not cover, before any work

    options.progress("Simulating every uniform strategy under the site's rules")
    uniforms = _simulate(options, parameters, uniform_strategies(rules))
    options.progress("Simulating the policy over a grid of preferences")
    points = _grid(options, parameters, max(min(each.mean("colonoscopies") for each in uniforms.values()), 1))
    own = next(point for point in points if point.settings == settings)
    preference_gate, preference_table = _preference_gate(options, parameters, points, uniforms)
    options.progress("Simulating other assumptions")
    robustness_gate, robustness_table = _robustness_gate(options, parameters, own, uniforms)

    options.progress("Checking the exported file and the safety rules")
    probes = _probes(options, parameters, points)
    gates = [
        agreement_gate(bundle),
        mask_gate(bundle, probes),
        safety_gate(options.site, bundle, options.seed),
        monotonicity_gate(bundle, probes, MONOTONE_FEATURES, "haemoglobin"),
        preference_gate,
        robustness_gate,
    ]
    if settings.colonoscopies_per_1000:
        gates.append(_capacity_gate(options, parameters, own, settings.colonoscopies_per_1000))
    at_cutoff = [uniform_name(years, rules.cutoff) for years in range(1, rules.longest_interval_months // 12 + 1)]
    shown = {name: uniforms[name] for name in (*at_cutoff, best_name(uniforms, own.preference))}
    section = Section(
        title="Against uniform strategies",
        paragraphs=[
            f"Per 1000 40-year-olds, from {options.people or PEOPLE:,} simulated lives. Net benefit is QALYs gained, "
            "less cost and any capacity charge at the willingness to pay. The advantage is the policy's net benefit "
            "less the comparator's, as a share of the QALYs that the comparator gains. One whose interval "
            f"straddles the margin is measured once more, on {SECOND_LOOK} times as many lives."
        ],
        figures=[preference_table, robustness_table],
    )
    return gates, _trade_off(points, own, shown | _simulate(options, parameters, named)), [section]
