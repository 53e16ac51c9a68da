"""One bundle at one site's settings, measured on a cohort beside its baselines and controls."""

from collections.abc import Sequence
from functools import cached_property

from nextscreen.bundle import Bundle
from nextscreen.clinical.breast.features import ACTIONS, feature_names
from nextscreen.clinical.breast.rules import preference
from nextscreen.errors import InputError
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.breast import rules
from nextscreen_training.breast.controls import choose_controls, measure_controls
from nextscreen_training.breast.evaluation import Outcomes, Sample, Strategy
from nextscreen_training.breast.learned import learned, progression_of, risk_model, supervised
from nextscreen_training.breast.trajectories import Mask, Trajectories, thinned

LEARNED = "learned"
SUPERVISED = "supervised"
GUIDELINE = "guideline"
# Benefit is measured on the women with cancer and volume on the rest. More women than this narrow no interval that
# matters, so a larger cohort is sampled down to (with cancer, without) and weighted back.
MOST_JUDGED = (12_000, 15_000)
MOST_CHOOSING = (4000, 4000)


def served(bundle: Bundle, settings: BreastSettings) -> Strategy:
    """The policy as the service would run it at this site."""
    bundle.require("breast", feature_names(risk_model(bundle).horizons_years), ACTIONS)
    rule = learned(bundle, preference(settings, bundle), settings.longest_interval_months)
    return Strategy(rule, progression_of(bundle))


def strategies(bundle: Bundle, settings: BreastSettings, names: Sequence[str] = ()) -> dict[str, Strategy]:
    """The strategies that `--policy` can name: those in `names`, or else all."""
    known = {
        LEARNED: served(bundle, settings),
        GUIDELINE: Strategy(rules.every(settings.guideline_months)),
        **{name: Strategy(rule) for name, rule in rules.BASELINES.items()},
        SUPERVISED: Strategy(supervised(bundle, 0.0, settings.longest_interval_months), progression_of(bundle)),
    }
    if unknown := [name for name in names if name not in known]:
        raise InputError("policy", f"{unknown[0]!r} is not one of {', '.join(known)}")
    return {name: known[name] for name in names or known}


class Study:
    """Anything that is chosen is chosen on `choosing`; anything that is judged is judged on the other women."""

    def __init__(
        self,
        bundle: Bundle,
        settings: BreastSettings,
        choosing: Trajectories,
        judged: Trajectories,
        cap_months: int,
        policies: Sequence[str] = (),
    ) -> None:
        self.bundle, self.settings = bundle, settings
        self.choosing = Sample(thinned(choosing, *MOST_CHOOSING), cap_months)
        self.judged = Sample(thinned(judged, *MOST_JUDGED), cap_months)
        self.strategies = strategies(bundle, settings, [LEARNED, GUIDELINE, "annual", *policies] if policies else ())

    @cached_property
    def screens(self) -> dict[str, Mask]:
        return {name: strategy.screens(self.judged.trajectories) for name, strategy in self.strategies.items()}

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        return {name: self.judged.outcomes(screens) for name, screens in self.screens.items()}

    @property
    def policy(self) -> Outcomes:
        return self.outcomes[LEARNED]

    @cached_property
    def controls(self) -> dict[str, Outcomes]:
        """At the policy's volume."""
        weights, longest = preference(self.settings, self.bundle), self.settings.longest_interval_months
        pairs = choose_controls(self.bundle, weights, longest, self.policy.volume.value, self.choosing.trajectories)
        return measure_controls(pairs, self.judged, self.policy.volume)
