from datetime import date

import torch

from nextscreen.clinical.case import Case
from nextscreen.messages import response_fields
from nextscreen.recommender import PROGRAMMES, Recommender
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.release.bundle_gates import agreement_gate, mask_gate, monotonicity_gate
from nextscreen_training.release.train_options import TrainOptions
from tests.product import toy_programme as toy


def test_a_third_programme_is_learned_gated_and_served_by_the_shared_parts(tmp_path, monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setitem(PROGRAMMES, "toy", toy.Toy)
    rules = {"first_age": 30, "last_age": 70, "longest_interval_months": 24, "guideline_interval_months": 12}
    site = toy.ToySite(format_version=1, name="Toy", toy={**rules, "test_price": 0.5, "bundle": tmp_path})

    bundle, probes = toy.train(TrainOptions(site, tmp_path))
    gates = agreement_gate(bundle), mask_gate(bundle, probes), monotonicity_gate(bundle, probes, ("marker",), "marker")
    assert [gate.verdict for gate in gates] == ["pass"] * 3

    today = date(2026, 3, 12)
    cases = [
        Case("toy", today, "p", date(1970, 1, 1), pb.SEX_MALE, conditions, toy.History([(today, marker, "toy")]))
        for marker, conditions in [(0.2, []), (0.8, []), (1.5, []), (0.2, [pb.CONDITION_SYMPTOMS])]
    ]
    responses = [pb.RecommendResponse(**response_fields(answer)) for answer in Recommender(site).advise(cases)]
    assert [(response.reason, response.due_date) for response in responses] == [
        ("POLICY", "2028-03-12"),
        ("POLICY", "2027-03-12"),
        ("HIGH_MARKER", ""),
        ("SYMPTOMS", ""),
    ]
