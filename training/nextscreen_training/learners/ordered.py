"""An ordered choice of action that is monotone by construction, fitted to a Q-network's values.

A free network can rank a higher test result as lower risk wherever its data are thin. This head cannot. Actions run
from most to least intensive, and each boundary between neighbours has a score in favour of its intensive side:

    bias(context) + sum of |slope(context)| x increasing ramps of the monotone features

The context is every other feature and the preference. An action's utility is the sum of the scores of all boundaries
after it, so raising a monotone feature helps an action at least as much as any later one, and the best allowed action
can only move towards the intensive end (Topkis's theorem).
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from nextscreen_training.learners.interface import Floats, Indices, Mask, Problem, Situations
from nextscreen_training.learners.network import WEIGHT_GAIN, Encoder, QNetwork, descent, perceptron


@dataclass(frozen=True)
class HeadSettings:
    seed: int = 0
    hidden: tuple[int, ...] = (32, 32)
    ramps: int = 6
    """Linear pieces for each monotone feature, spread evenly over the encoded values seen in fitting."""
    updates: int = 4000
    batch_size: int = 1024
    learning_rate: float = 0.02


class OrderedHead(nn.Module):
    """Every step is a matrix product, so that the exported graph is a handful of nodes."""

    context: Tensor
    ramp_weight: Tensor
    ramp_bias: Tensor
    after: Tensor

    def __init__(self, problem: Problem, states: Tensor, settings: HeadSettings) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        monotone = torch.tensor(
            [feature.monotone for feature in problem.features] + [False] * len(self.encoder.wave_bias)
        )
        picks = torch.eye(len(monotone) + len(problem.outcome_scales))
        self.register_buffer("context", torch.cat([picks[: len(monotone)][~monotone], picks[len(monotone) :]]))

        low, high = states[:, monotone].aminmax(dim=0)
        steepness = settings.ramps / (high - low).clamp(min=1e-3)
        weight = picks[: len(monotone)][monotone] * steepness[:, None]
        bias = -(low * steepness)[:, None] - torch.arange(settings.ramps)
        self.register_buffer("ramp_weight", weight.repeat_interleave(settings.ramps, dim=0))
        self.register_buffer("ramp_bias", bias.flatten())

        self.boundaries = problem.action_count - 1
        self.register_buffer("after", torch.ones(problem.action_count, self.boundaries).triu())
        # The outputs are a bias for each boundary, then each boundary's slopes.
        self.layers = perceptron(len(self.context), settings.hidden, self.boundaries * (1 + len(self.ramp_bias)))

    def inputs(self, features: Floats, preferences: Floats) -> Tensor:
        return torch.cat([self.encoder.states(features), self.encoder.weights(preferences) * WEIGHT_GAIN], dim=1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Scores, [row, boundary]."""
        ramps = nn.functional.linear(inputs, self.ramp_weight, self.ramp_bias).clamp(0, 1)
        outputs: Tensor = self.layers(inputs @ self.context.T)
        slopes = torch.unflatten(outputs[:, self.boundaries :].abs(), 1, (self.boundaries, -1))
        return outputs[:, : self.boundaries] + (slopes * ramps[:, None]).sum(dim=-1)

    @torch.no_grad()
    def utilities(self, features: Floats, preferences: Floats, allowed: Mask) -> Floats:
        """[row, action], and minus infinity where an action is forbidden."""
        scores: Tensor = self(self.inputs(features, preferences))
        return np.where(allowed, (scores @ self.after.T).numpy(), -np.inf)

    def act(self, features: Floats, preferences: Floats, allowed: Mask) -> Indices:
        actions: Indices = self.utilities(features, preferences, allowed).argmax(axis=1)
        return actions


def boundary_stakes(utilities: Floats, allowed: Mask) -> Floats:
    """What the best action before each boundary gains over the best after it; 0 where a side is closed."""
    open_utilities = np.where(allowed, utilities, np.nan)
    before = np.fmax.accumulate(open_utilities, axis=1)[:, :-1]
    after = np.fmax.accumulate(open_utilities[:, ::-1], axis=1)[:, -2::-1]
    return np.asarray(np.nan_to_num(before - after))


def fit_head(
    network: QNetwork,
    situations: Situations,
    settings: HeadSettings,
    weights: Floats | None = None,
) -> OrderedHead:
    """Fit the head on these situations, charging each mistake what the Q-network says it costs."""
    features, preferences, allowed = situations
    scaled = preferences / np.abs(preferences * network.problem.outcome_scales).sum(axis=1, keepdims=True)
    stakes = boundary_stakes(np.einsum("rao,ro->ra", network.outcomes(features, preferences), scaled), allowed)
    if weights is not None:
        stakes = stakes * weights[:, None]
    # Each boundary is a problem of its own, so one with small stakes is not drowned by the others.
    costs = network.encoder.tensor(np.abs(stakes) / np.abs(stakes).mean(axis=0).clip(min=1e-12))
    signs = network.encoder.tensor(np.sign(stakes))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        head = OrderedHead(network.problem, network.encoder.states(features), settings)
        batches = torch.randint(len(features), (settings.updates, settings.batch_size), dtype=torch.int32)
    inputs = head.inputs(features, preferences)
    step = descent(head, settings.learning_rate, settings.updates)
    for rows in batches:
        scores = head(inputs.index_select(0, rows))
        loss = costs.index_select(0, rows) * nn.functional.softplus(-signs.index_select(0, rows) * scores)
        step(loss.mean())
    return head
