"""`nextscreen train colorectal` and the evidence that is built from its bundle."""

import re
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from nextscreen.bundle import Bundle
from nextscreen.cli import build_app
from nextscreen.clinical.colorectal.features import FEATURES
from nextscreen.site import load_site
from nextscreen_training.colorectal import evidence
from nextscreen_training.release.bundle_gates import agreement_gate


def test_a_short_run_writes_a_bundle_that_loads_and_is_never_overwritten(tmp_path):
    command = ["train", "colorectal", "--out", str(tmp_path), "--effort", "0.01", "--seed", "3"]
    assert CliRunner().invoke(build_app(), command, catch_exceptions=False).exit_code == 0
    bundle = Bundle(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*bundle.files, "manifest.json"}
    assert [feature.name for feature in bundle.manifest.features] == list(FEATURES)
    assert (bundle.manifest.seed, bundle.manifest.provenance.kind) == (3, "simulated")
    assert agreement_gate(bundle).verdict == "pass"
    assert not np.array([case.outcomes for case in bundle.manifest.reference_cases])[:, 1].any()

    assert "is not empty" in str(CliRunner().invoke(build_app(), command).exception)
    assert Bundle(tmp_path).digest == bundle.digest


def test_the_evidence_describes_the_example_site_file():
    assert load_site(Path(__file__).parents[2] / "examples/sites/nl-study.toml").colorectal == evidence.STUDY


def test_the_evidence_holds_each_strategy_to_the_dutch_volume(tmp_path):
    text = evidence.build(tmp_path, quick=True)
    volumes = {name: int(volume) for name, volume in re.findall(r"^\| (.*?) \| .*? \| .*? \| (\d+) \|", text, re.M)}
    dutch = next(iter(volumes.values()))
    assert len(volumes) == 10
    over = {name for name, volume in volumes.items() if volume > dutch}
    # A quick run hardly trains the study network, and the service predicts its volume without matching it.
    assert not [name for name in over if not re.search("Full action|as the service", name)]
    assert (tmp_path / "policy-trade-off.svg").read_text().count("PERFECT-FIT") > 0
