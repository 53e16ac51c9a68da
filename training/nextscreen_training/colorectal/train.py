"""`nextscreen train colorectal`: the Q-network, its ordered head and the volume model, written as a bundle."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nextscreen.bundle import Bundle, Provenance
from nextscreen.clinical.colorectal.features import ACTIONS, FEATURES, OBJECTIVES
from nextscreen.clinical.colorectal.preference import VOLUME_FILE, VOLUME_OUTPUTS, weights
from nextscreen_training.colorectal import coverage
from nextscreen_training.colorectal.at_site import colorectal_settings, site_parameters
from nextscreen_training.colorectal.engine import simulate
from nextscreen_training.colorectal.environment import OLDER_RESULTS, ColorectalEnvironment
from nextscreen_training.colorectal.model import build_model
from nextscreen_training.colorectal.parameters import LIFE_TABLES, Parameters
from nextscreen_training.colorectal.strategies import Personalised, Rules
from nextscreen_training.colorectal.uniform_strategies import net_qalys
from nextscreen_training.colorectal.volume import fit_volume
from nextscreen_training.learners import training
from nextscreen_training.learners.envelope import Settings
from nextscreen_training.learners.interface import Floats, Indices, Mask, Policy, Situations
from nextscreen_training.learners.network import QNetwork
from nextscreen_training.learners.ordered import HeadSettings, OrderedHead, fit_head
from nextscreen_training.release.export import write_bundle
from nextscreen_training.release.graph import policy_model
from nextscreen_training.release.train_options import TrainOptions

SETTINGS = Settings(
    rounds=400,
    episodes_per_round=100_000,
    batch_size=1024,
    replay_capacity=400_000,
    preferences_per_row=2,
    envelope_until=0.25,
    exploration=(0.3, 0.05),
    homotopy=(0.5, 0.9),
)
HEAD_EPISODES, HEAD_UPDATES = 600_000, 8000
REFERENCE_ACTION = ACTIONS.index("fit_12")  # open whenever the policy is asked
CURVE_RULES, CURVE_PREFERENCE, CURVE_PEOPLE = Rules(50, 75, cutoff=47), weights(50_000, 2000), 20_000


def _served(network: QNetwork) -> QNetwork:
    return network.reduced(len(FEATURES), REFERENCE_ACTION)


def at_preference(policy: Policy, preference: tuple[float, ...], rules: Rules, years: tuple[int, ...]) -> Personalised:
    """A torch policy as a strategy. A study's further actions are open wherever the longest served interval is."""

    def decide(features: Floats, allowed: Mask) -> Indices:
        widened = np.pad(allowed, ((0, 0), (0, len(years) - len(ACTIONS))), mode="edge")
        return policy(features, np.tile(preference, (len(features), 1)), widened)

    return Personalised(rules, decide, years)


def _curve_measures(
    environment: ColorectalEnvironment, parameters: Parameters
) -> Callable[[QNetwork], dict[str, float]]:
    """The greedy policy on the same few lives each round. Nothing is chosen by it."""
    rules, years = environment.rules or CURVE_RULES, environment.action_years

    def measure(network: QNetwork) -> dict[str, float]:
        strategy = at_preference(_served(network).act, CURVE_PREFERENCE, rules, years)
        (outcomes,) = simulate(parameters, [strategy], CURVE_PEOPLE, seed=2**39, workers=1, healthy_share=0.1)
        net = float(net_qalys(outcomes, CURVE_PREFERENCE).mean())
        return {"net_qalys": net, **{name: outcomes.mean(name) for name in OBJECTIVES}}

    return measure


def _visited(environment: ColorectalEnvironment, network: QNetwork, options: TrainOptions) -> Situations:
    """The choices that the served network meets, in random order. A forced referral is no choice."""
    rng, rounds = np.random.default_rng([options.seed, 0, 1]), []
    policy = training.exploring(network.act, SETTINGS.exploration[1], rng)

    def recording(features: Floats, preferences: Floats, allowed: Mask) -> Indices:
        rounds.append((features[:, : -len(OLDER_RESULTS)], preferences, allowed))
        return policy(*rounds[-1])

    for _ in range(options.scaled(HEAD_EPISODES // SETTINGS.episodes_per_round)):
        environment.collect(recording, SETTINGS.episodes_per_round, rng)
    situations = Situations(*map(np.concatenate, zip(*rounds, strict=True)))
    return situations.take(rng.permutation(np.flatnonzero(situations.allowed.sum(axis=1) > 1)))


def _digest(parameters: Parameters) -> str:
    return hashlib.sha256(parameters.model_dump_json().encode()).hexdigest()


def learn(
    environment: ColorectalEnvironment, parameters: Parameters, options: TrainOptions
) -> tuple[training.Trained, OrderedHead, Situations]:
    """The served Q-network, its head, and the situations that the head was fitted on."""
    settings = replace(SETTINGS, seed=options.seed, device=options.device, rounds=options.scaled(SETTINGS.rounds))
    options.progress(f"Learning from {settings.rounds * settings.episodes_per_round:,} simulated lives")
    evaluate, source = _curve_measures(environment, parameters), _digest(parameters)
    trained = training.train(environment, settings, evaluate=evaluate, checkpoint=options.checkpoint, source=source)
    options.progress("Fitting the monotone head")
    network = _served(trained.network)
    situations = _visited(environment, network, options)
    updates = max(options.scaled(HEAD_UPDATES), 100)
    head = fit_head(network, situations, HeadSettings(options.seed, updates=updates))
    return replace(trained, network=network), head, situations


def train(options: TrainOptions) -> Bundle:
    settings = colorectal_settings(options.site)
    parameters = site_parameters(settings)
    trained, head, situations = learn(ColorectalEnvironment(build_model(parameters)), parameters, options)

    options.progress("Measuring colonoscopy volumes")
    own_table = parameters.population.life_table not in LIFE_TABLES
    populations = [
        parameters if own_table else parameters.changed(population={"life_table": table}) for table in VOLUME_OUTPUTS
    ]
    volume = fit_volume(policy_model(trained.network, head), [build_model(each) for each in populations], options)
    source = "the site's own" if settings.parameters else "the shipped, calibrated"
    description = f"Lives from nextscreen's MISCAN-style microsimulation, with {source} parameters. No real patients."
    return write_bundle(
        options,
        trained,
        head,
        probes=situations.take(slice(2000)),
        ranges=[coverage.FEATURE_RANGES[name] for name in FEATURES],
        files={VOLUME_FILE: volume.onnx},
        programme="colorectal",
        actions=ACTIONS,
        objectives=OBJECTIVES,
        preference_ranges={
            "willingness_to_pay": coverage.WILLINGNESS_TO_PAY,
            "colonoscopy_price": coverage.COLONOSCOPY_PRICE,
        },
        provenance=Provenance(kind="simulated", description=description, sha256=_digest(parameters)),
        details={"volume_median_error": volume.typical_error, "volume_allowance": volume.allowance},
    )
