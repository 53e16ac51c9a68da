"""The multi-objective Q-network, which takes features and preferences in natural units."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from nextscreen_training.learners.interface import Floats, Indices, Mask, Problem


def perceptron(inputs: int, hidden: Sequence[int], outputs: int) -> nn.Sequential:
    """Smooth activations suit value functions whose small differences decide the policy."""
    sizes = [inputs, *hidden]
    layers = [part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))


def descent(module: nn.Module, rate: float, updates: int, weight_decay: float = 0.0) -> Callable[[Tensor], None]:
    """A function that takes one step down a loss, at a rate that falls to zero along a cosine over `updates`."""
    optimiser = torch.optim.AdamW(module.parameters(), rate, weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)

    def step(loss: Tensor) -> None:
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()

    return step


class Encoder(nn.Module):
    """Brings features and preferences from natural units to a size of about one."""

    logged: Tensor
    log_offsets: Tensor
    centres: Tensor
    spreads: Tensor
    outcome_scales: Tensor
    wave_weight: Tensor
    wave_bias: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        features = problem.features
        self.register_buffer("logged", torch.tensor([f.log_offset is not None for f in features]))
        for name, values in {
            "log_offsets": [f.log_offset or 0.0 for f in features],
            "centres": [f.centre for f in features],
            "spreads": [f.spread for f in features],
            "outcome_scales": problem.outcome_scales,
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        waves = [(column, period) for column, feature in enumerate(features) for period in feature.periods]
        weight = torch.zeros(len(waves), len(features))
        for row, (column, period) in enumerate(waves):
            weight[row, column] = 2 * torch.pi / period
        self.register_buffer("wave_weight", weight.repeat(2, 1))
        self.register_buffer("wave_bias", torch.tensor([0, torch.pi / 2]).repeat_interleave(len(waves)))
        self.width = len(features) + len(self.wave_bias)

    def tensor(self, array: Floats) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.centres.device)

    def states(self, features: Floats) -> Tensor:
        """The scaled features, then the sines and cosines of any phases."""
        raw = self.tensor(features)
        logs = torch.where(self.logged, raw + self.log_offsets, 1.0).log()
        waves = (raw @ self.wave_weight.T + self.wave_bias).sin()
        return torch.cat([(torch.where(self.logged, logs, raw) - self.centres) / self.spreads, waves], dim=-1)

    def weights(self, preferences: Floats) -> Tensor:
        """Weights on scaled outcomes, whose absolute values sum to one."""
        return nn.functional.normalize(self.tensor(preferences) * self.outcome_scales, p=1, dim=-1)


WEIGHT_GAIN = 3.0
"""Weights on a simplex vary less than standardised states do; this evens out their influence."""


class QNetwork(nn.Module):
    """Expected outcomes of each action, if the best policy for a preference is followed after."""

    mixing: Tensor

    def __init__(self, problem: Problem, hidden: Sequence[int]) -> None:
        super().__init__()
        self.problem, self.hidden = problem, hidden
        self.encoder = Encoder(problem)
        objectives = len(problem.outcome_scales)
        inputs = self.encoder.width + objectives
        self.layers = perceptron(inputs, hidden, problem.action_count * objectives)
        mixing = torch.eye(problem.action_count)
        if problem.action_gaps is not None:
            # An action's value is the last action's plus every offset in between.
            mixing = torch.ones_like(mixing).triu() * torch.tensor([*problem.action_gaps, 1.0])
        self.register_buffer("mixing", torch.kron(mixing, torch.eye(objectives)))

    def output_layer(self) -> tuple[Tensor, Tensor]:
        """The last layer's weight and bias, with the offsets between actions summed in."""
        last = self.layers[-1]
        assert isinstance(last, nn.Linear)
        return self.mixing @ last.weight, self.mixing @ last.bias

    def forward(self, states: Tensor, weights: Tensor) -> Tensor:
        """Encoded [row, feature] and [row, preference, objective] to scaled values.

        The result is [row, preference, action, objective].
        """
        rows, preferences, objectives = weights.shape
        hidden = torch.cat([states[:, None].expand(-1, preferences, -1), weights * WEIGHT_GAIN], -1)
        for layer in list(self.layers)[:-1]:
            hidden = layer(hidden)
        values = nn.functional.linear(hidden, *self.output_layer())
        return values.view(rows, preferences, self.problem.action_count, objectives)

    def reduced(self, feature_count: int, reference_action: int) -> "QNetwork":
        """A copy that takes the first features only, as if the rest were at their centres.

        Its outcomes are differences from `reference_action`, which is all that shaped rewards leave meaningful.
        """
        features = self.problem.features
        copy = QNetwork(replace(self.problem, features=features[:feature_count]), self.hidden)
        state = self.layers.state_dict()
        state["0.weight"] = torch.cat([state["0.weight"][:, :feature_count], state["0.weight"][:, len(features) :]], 1)
        copy.layers.load_state_dict(state)
        by_action = torch.unflatten(copy.mixing, 0, (self.problem.action_count, -1))
        copy.mixing = (by_action - by_action[reference_action]).flatten(0, 1)
        return copy

    @torch.no_grad()
    def outcomes(self, features: Floats, preferences: Floats) -> Floats:
        """[row, action, objective] in natural units, for one preference a row."""
        values: Tensor = self(self.encoder.states(features), self.encoder.weights(preferences)[:, None])
        return (values[:, 0] * self.encoder.outcome_scales).cpu().numpy()

    def act(self, features: Floats, preferences: Floats, allowed: Mask) -> Indices:
        """The greedy policy."""
        utilities = np.einsum("rao,ro->ra", self.outcomes(features, preferences), preferences)
        actions: Indices = np.where(allowed, utilities, -np.inf).argmax(axis=1)
        return actions
