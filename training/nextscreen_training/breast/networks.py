"""The two small networks that a bundle carries beside its policy: risk progression and the supervised baseline."""

from collections.abc import Callable

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from nextscreen.clinical.breast.features import INTERVAL_MONTHS
from nextscreen_training.breast.environment import LOG_RISK_OFFSET, Screening, balanced_draw, joined
from nextscreen_training.breast.learned import policy_inputs
from nextscreen_training.breast.progression import real_scores
from nextscreen_training.breast.rollout import Visits, roll_out
from nextscreen_training.breast.rules import hindsight
from nextscreen_training.breast.trajectories import Ints, Trajectories
from nextscreen_training.learners.network import Encoder, descent, perceptron
from nextscreen_training.release.graph import Graph, affines

MEMORY_SIZE = 16  # the paper's has 2 x 100; every simulated step of every policy runs this network
TRAINED_STEPS = 16
SKIP_CHANCE = 0.3  # real exams hidden in training, because policies skip exams too
BATCH_SIZE = 512


def _minimise(network: nn.Module, loss: Callable[[], Tensor], updates: int) -> None:
    step = descent(network, 0.01, updates)
    for _ in range(updates):
        step(loss())


class RiskProgression(nn.Module):
    """A GRU with an additive hazard head: each horizon's logit is the last one's plus a rectified term."""

    def __init__(self, risks: Tensor) -> None:
        super().__init__()
        horizons = risks.shape[1]
        self.centre = (risks + LOG_RISK_OFFSET).log().mean(dim=0)
        self.cell = nn.GRUCell(horizons + 1, MEMORY_SIZE)
        self.base = nn.Linear(horizons + 1 + MEMORY_SIZE, 1)
        self.hazards = nn.Linear(horizons + 1 + MEMORY_SIZE, horizons)
        self.cumulate = torch.ones(horizons, horizons).triu()
        with torch.no_grad():  # start at the mean risks, with every rectifier open
            self.base.bias.fill_(self.centre[0] - 1)
            self.hazards.bias.copy_(self.centre.diff(prepend=self.base.bias))
            self.hazards.weight.mul_(0.1)

    def forward(self, risks: Tensor, observed: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The next step's logits, and the memory."""
        inputs = torch.cat([(risks + LOG_RISK_OFFSET).log() - self.centre, observed], dim=1)
        memory = self.cell(inputs, memory)
        both = torch.cat([inputs, memory], dim=1)
        return self.base(both) + self.hazards(both).relu() @ self.cumulate, memory

    def to_onnx(self) -> bytes:
        graph, cell = Graph(), self.cell
        logs = graph.op("Sub", graph.op("Log", graph.op("Add", "risks", torch.tensor(LOG_RISK_OFFSET))), self.centre)
        inputs = graph.op("Concat", logs, "observed", axis=1)
        new, old = (
            [graph.affine(value, gate) for gate in zip(weight.chunk(3), bias.chunk(3), strict=True)]
            for value, weight, bias in (
                (inputs, cell.weight_ih, cell.bias_ih),
                ("memory", cell.weight_hh, cell.bias_hh),
            )
        )
        reset, keep = (graph.op("Sigmoid", graph.op("Add", new[gate], old[gate])) for gate in (0, 1))
        candidate = graph.op("Tanh", graph.op("Add", new[2], graph.op("Mul", reset, old[2])))
        kept = graph.op("Mul", keep, graph.op("Sub", "memory", candidate))
        both = graph.op("Concat", inputs, graph.op("Add", candidate, kept, output="next_memory"), axis=1)
        hazards = graph.op("Relu", graph.affine(both, (self.hazards.weight, self.hazards.bias)))
        logits = graph.op("Gemm", hazards, self.cumulate, graph.affine(both, (self.base.weight, self.base.bias)))
        graph.op("Sigmoid", logits, output="next_risks")
        risks, memory = (TensorProto.FLOAT, [len(self.centre)]), (TensorProto.FLOAT, [MEMORY_SIZE])
        return graph.serialise(
            {"risks": risks, "observed": (TensorProto.FLOAT, [1]), "memory": memory},
            {"next_risks": risks, "next_memory": memory},
        )


def fit_progression(trajectories: Trajectories, updates: int, rng: np.random.Generator) -> RiskProgression:
    """Minimise the Bernoulli KL divergence from real scores to predicted ones."""
    network = RiskProgression(torch.as_tensor(trajectories.risks))
    drawn = rng.choice(len(trajectories), (updates, BATCH_SIZE), p=trajectories.weight / trajectories.weight.sum())
    batches = iter(drawn)

    def loss() -> Tensor:
        scores = torch.as_tensor(real_scores(trajectories.take(next(batches)), TRAINED_STEPS))
        real = scores.isfinite().all(dim=2, keepdim=True)
        shown = real & torch.as_tensor(rng.random(real.shape) > SKIP_CHANCE)
        shown[0] = True
        scores = scores.nan_to_num()
        risks, memory, predictions = scores[0], torch.zeros(BATCH_SIZE, MEMORY_SIZE), []
        for score, observed in zip(scores[:-1], shown[:-1], strict=True):
            logits, memory = network(torch.where(observed, score, risks), observed.float(), memory)
            risks = logits.sigmoid()
            predictions.append(logits)
        # Cross-entropy differs from the KL divergence by a constant.
        return nn.functional.binary_cross_entropy_with_logits(torch.stack(predictions), scores[1:], real[1:].float())

    _minimise(network, loss, updates)
    return network


def fit_supervised(screening: Screening, updates: int, rng: np.random.Generator) -> bytes:
    """The paper's supervised baseline, as ONNX from `features` to `logits`.

    It learns the interval that was best in hindsight, with half of its trajectories leading to a cancer.
    """
    drawn, _ = balanced_draw(screening.trajectories, 25 * updates, rng)
    best, seen = hindsight(drawn), []

    def recording(visits: Visits) -> Ints:
        seen.append(visits.take(visits.step < drawn.censor[visits.trajectory]))
        return best(visits)

    roll_out(drawn, recording, screening.progression)
    visits, encoder = joined(seen), Encoder(screening.problem)
    states = encoder.states(policy_inputs(visits.age, visits.risks, INTERVAL_MONTHS[-1])[0])
    labels = torch.as_tensor(best(visits) - 1)
    layers = perceptron(states.shape[1], (32, 32), len(INTERVAL_MONTHS))

    def loss() -> Tensor:
        rows = torch.as_tensor(rng.integers(len(labels), size=BATCH_SIZE))
        return nn.functional.cross_entropy(layers(states[rows]), labels[rows])

    _minimise(layers, loss, updates)
    graph, (*hidden, last) = Graph(), affines(layers)
    graph.op("Identity", graph.affine(graph.hidden(graph.states("features", encoder), hidden), last), output="logits")
    return graph.serialise(
        {"features": (TensorProto.FLOAT, [states.shape[1]])}, {"logits": (TensorProto.FLOAT, [len(INTERVAL_MONTHS)])}
    )
