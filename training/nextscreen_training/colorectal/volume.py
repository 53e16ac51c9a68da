"""volume.onnx: the colonoscopies that a policy needs at a site, for a service that has no simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from nextscreen.clinical.colorectal.preference import VOLUME_OUTPUTS
from nextscreen_training.colorectal.compiled import Record
from nextscreen_training.colorectal.coverage import sample_preferences, sample_rules, training_seed
from nextscreen_training.colorectal.life import draw_lives
from nextscreen_training.colorectal.outcomes import TALLY
from nextscreen_training.colorectal.strategies import Personalised, Rules
from nextscreen_training.learners.interface import Feature, Floats, Problem
from nextscreen_training.learners.network import Encoder, descent, perceptron
from nextscreen_training.release.exported import OnnxPolicy
from nextscreen_training.release.graph import Graph, affines
from nextscreen_training.release.train_options import TrainOptions

SETTINGS = (
    Feature("first_age", 50, 7),
    Feature("last_age", 75, 7),
    Feature("cutoff", 3.7, 0.8, log_offset=0),
    Feature("longest_interval_months", 24, 12),
    Feature("pause_years", 7.5, 2.5),
    Feature("willingness_to_pay", 10.2, 1, log_offset=0),
    Feature("colonoscopy_price", 7.8, 1.2, log_offset=500),
)
FITTED_SITES, FITTED_LIVES = 8000, 4000  # many noisy sites teach a regression more than a few exact ones
HELD_OUT_SITES, HELD_OUT_LIVES = 200, 40_000
COVERAGE = 0.95
UPDATES = 6000


@dataclass(frozen=True)
class VolumeModel:
    onnx: bytes
    typical_error: float
    """The median absolute relative error on held-out sites, before the allowance."""
    allowance: float
    """Predictions are raised by this share, so that COVERAGE of held-out sites stay within them."""


def _simulate_sites(
    policy_onnx: bytes, models: Sequence[Record], sites: int, people: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """SETTINGS of random sites, and each one's colonoscopies per 1000 on lives of its own, from `models` in turn."""
    settings, volumes = [], []
    for model, rules, preference in zip(
        cycle(models), sample_rules(sites, rng).tolist(), sample_preferences(sites, rng)
    ):
        lives, tally = draw_lives(model, training_seed(rng), 0, people), np.zeros(1, TALLY)
        Personalised(Rules(*rules), OnnxPolicy(policy_onnx, preference.tolist())).play(model, lives, tally)
        settings.append((*rules, preference[0], -preference[2]))
        volumes.append(1000 * max(tally["colonoscopies"][0], 1) / people)
    return np.array(settings, np.float32), np.array(volumes, np.float32)


def _predict(layers: nn.Sequential, inputs: Tensor) -> Tensor:
    """The logarithm of colonoscopies per person, each row under the model whose turn it was."""
    outputs: Tensor = layers(inputs)
    rows = torch.arange(len(inputs))
    return outputs[rows, rows % outputs.shape[1]]


def _export(encoder: Encoder, layers: nn.Sequential, factor: float) -> bytes:
    graph = Graph()
    *hidden, (weight, bias) = affines(layers)
    last = weight, bias + np.log(factor)
    volumes = graph.op("Exp", graph.affine(graph.hidden(graph.states("settings", encoder), hidden), last))
    for column, name in enumerate(VOLUME_OUTPUTS.values()):
        graph.op("Gather", volumes, torch.tensor(column), output=name, axis=1)
    inputs = {"settings": (TensorProto.FLOAT, [len(SETTINGS)])}
    return graph.serialise(inputs, {name: (TensorProto.FLOAT, []) for name in VOLUME_OUTPUTS.values()})


def fit_volume(policy_onnx: bytes, models: Sequence[Record], options: TrainOptions) -> VolumeModel:
    """`models` holds a simulator for each of VOLUME_OUTPUTS."""
    rng = np.random.default_rng([options.seed, 1, 1])
    encoder = Encoder(Problem(SETTINGS, 1, (1.0,)))
    settings, volumes = _simulate_sites(policy_onnx, models, options.scaled(FITTED_SITES), FITTED_LIVES, rng)
    inputs, targets = encoder.states(settings), encoder.tensor(np.log(volumes / 1000))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(options.seed)
        layers = perceptron(len(SETTINGS), (48, 48), len(models))
    updates = max(options.scaled(UPDATES), 200)
    step = descent(layers, 0.02, updates, weight_decay=0.05)
    for _ in range(updates):
        step((_predict(layers, inputs) - targets).square().mean())

    settings, volumes = _simulate_sites(policy_onnx, models, options.scaled(HELD_OUT_SITES), HELD_OUT_LIVES, rng)
    errors = volumes / (1000 * _predict(layers, encoder.states(settings)).exp().detach().numpy()) - 1
    allowance = max(float(np.quantile(errors, COVERAGE)), 0.0)
    return VolumeModel(_export(encoder, layers, 1000 * (1 + allowance)), float(np.median(np.abs(errors))), allowance)
