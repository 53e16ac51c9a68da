"""An invented third programme, as docs/extending.md describes: a marker from 0 to 1, retested in one or two years."""

from typing import NamedTuple

import numpy as np

from nextscreen.clinical import advice as why
from nextscreen.clinical.advice import REVIEW, Advice, Question, Reason
from nextscreen.clinical.case import in_order
from nextscreen.clinical.programme import Programme
from nextscreen.site import Site
from nextscreen.site.base import ProgrammeSettings
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.learners import envelope, ordered, training
from nextscreen_training.learners.interface import Feature, Problem, Situations, Transitions
from nextscreen_training.release.export import write_bundle

FEATURES, ACTIONS, OBJECTIVES = ["marker"], ["test_12", "test_24"], ["cases_found_early", "tests"]


class History(NamedTuple):
    results: list  # (date, marker, path in the request)


class ToySettings(ProgrammeSettings):
    test_price: float


class ToySite(Site):
    toy: ToySettings


class Toy(Programme):
    name = "toy"
    test = pb.ACTION_FIT  # a real programme adds its own action to the proto
    choices = ((test, 12), (test, 24))
    review_conditions = why.REVIEW_IN_ANY_PROGRAMME
    exempting_conditions = {pb.CONDITION_HOSPICE: why.HOSPICE}
    read_history = staticmethod(History)

    def __init__(self, settings, bundle):
        bundle.require(self.name, FEATURES, ACTIONS)
        super().__init__(settings, bundle, (True, settings.longest_interval_months >= 24), (1, -settings.test_price))

    def apply_rules(self, case, age):
        if ruled := self.review_by_condition(case) or self.exemption(case) or self.out_of_age_range(case, age):
            return ruled
        if not case.history.results:
            return self.test_now(case, why.FIRST_TEST)
        day, marker, path = in_order(case.history.results, case)[-1]
        if marker >= 1:
            return Advice(REVIEW, Reason("HIGH_MARKER", "the marker is high"), [path])
        row = (marker,)
        return Question(day, row, row, [path])


class ToySimulator:
    """The marker is the chance that an extra test finds a case, so that test pays where the marker beats its price."""

    problem = Problem((Feature("marker", centre=0.5, spread=0.3, monotone=True),), 2, outcome_scales=(1.0, 1.0))

    def sample_preferences(self, count, rng):
        return np.column_stack([np.ones(count), -rng.uniform(0.1, 0.9, count)])

    def collect(self, policy, episodes, rng):
        markers, both = rng.random((episodes, 1)), np.ones((episodes, 2), bool)
        rewards = np.zeros((episodes, 2, 2))
        rewards[:, 0] = np.column_stack([rng.random(episodes) < markers[:, 0], np.ones(episodes)])
        actions, ended = np.tile([0, 1], (episodes, 1)), np.zeros((episodes, 2))
        return Transitions(
            markers, np.ones(episodes), actions, both, rewards, ended, ended[..., None], np.stack([both, both], 1)
        )


def train(options):
    simulator, rng = ToySimulator(), np.random.default_rng(options.seed)
    trained = training.train(simulator, envelope.Settings(rounds=8, updates_per_round=40, hidden=(16, 16)))
    probes = Situations(rng.random((2000, 1)), simulator.sample_preferences(2000, rng), np.ones((2000, 2), bool))
    head = ordered.fit_head(trained.network, probes, ordered.HeadSettings(updates=300, batch_size=256))
    provenance = {"kind": "invented", "description": "A toy."}
    manifest = {"programme": "toy", "actions": ACTIONS, "objectives": OBJECTIVES, "provenance": provenance}
    return write_bundle(options, trained, head, probes, [(0, 1)], {}, **manifest), probes
