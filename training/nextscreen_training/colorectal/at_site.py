"""From a site file to the simulator's terms, and strategies by the names that commands take."""

import re

from nextscreen.bundle import POLICY_FILE, Bundle
from nextscreen.clinical.colorectal.features import ACTIONS, FEATURES
from nextscreen.clinical.colorectal.preference import colonoscopy_price, weights
from nextscreen.errors import ConfigError, InputError
from nextscreen.site import Site
from nextscreen.site.programmes import ColorectalSettings
from nextscreen_training.colorectal.model import END_AGE, START_AGE
from nextscreen_training.colorectal.parameters import Dwell, Parameters, load_parameters
from nextscreen_training.colorectal.strategies import (
    DUTCH,
    PERFECT_FIT,
    Colonoscopies,
    NoScreening,
    Personalised,
    Rules,
    Strategy,
    uniform,
)
from nextscreen_training.release.exported import OnnxPolicy

LEARNED = "learned"
_FIXED: dict[str, Strategy] = {
    "none": NoScreening(),
    "dutch": DUTCH,
    "perfect-fit": PERFECT_FIT,
    "uspstf-fit": uniform(Rules(45, 75, cutoff=20), interval_years=1),
    "uspstf-colonoscopy": Colonoscopies(45, 75, interval_years=10),
}
_AGES_AND_YEARS = r"(\d{1,3})-(\d{1,3}):([1-9]\d?)"


def colorectal_settings(site: Site) -> ColorectalSettings:
    settings = site.settings("colorectal")
    assert isinstance(settings, ColorectalSettings)
    return settings


def site_parameters(settings: ColorectalSettings, dwell: Dwell = "middle") -> Parameters:
    """The site's parameter file, if it has one, and its life table unless that file names another than the US's."""
    parameters = load_parameters(settings.parameters, dwell)
    if parameters.population.life_table != "us":
        return parameters
    return parameters.changed(population={"life_table": settings.life_table})


def site_rules(settings: ColorectalSettings) -> Rules:
    if settings.first_age < START_AGE:
        raise ConfigError(f"colorectal.first_age: the simulator follows people from the age of {START_AGE}")
    ages = settings.first_age, settings.last_age
    return Rules(*ages, settings.cutoff_ug_g, settings.longest_interval_months, settings.pause_years)


def learned(settings: ColorectalSettings, bundle: Bundle, price: float | None = None) -> Personalised:
    """The bundle under the site's rules, at the price on colonoscopies that the service would use or at `price`."""
    bundle.require("colorectal", FEATURES, ACTIONS)
    rules = site_rules(settings)
    _require_trained_for(rules, bundle)
    price = colonoscopy_price(settings, bundle) if price is None else price
    return Personalised(rules, OnnxPolicy(bundle.files[POLICY_FILE], weights(settings.willingness_to_pay, price)))


def _require_trained_for(rules: Rules, bundle: Bundle) -> None:
    """Beyond these ranges the service gives the guideline's answer, so the policy's outcomes would mislead."""
    ranges = {feature.name: feature for feature in bundle.manifest.features}
    for key, feature, value in (
        ("first_age", "age", rules.first_age),
        ("last_age", "age", rules.last_age),
        ("cutoff_ug_g", "cutoff", rules.cutoff),
        ("pause_years", "pause_years", rules.pause_years),
    ):
        low, high = ranges[feature].low, ranges[feature].high
        if not low <= value <= high:
            raise ConfigError(f"colorectal.{key}: the bundle was trained for {low:g} to {high:g}")


def named_strategy(name: str, settings: ColorectalSettings, bundle: Bundle | None = None) -> Strategy:
    """Without `bundle`, the learned policy is the site's."""
    if name in _FIXED:
        return _FIXED[name]
    if name == LEARNED:
        return learned(settings, bundle or Bundle.for_settings(settings))
    if name == "guideline":
        return uniform(site_rules(settings), settings.guideline_months // 12)
    fit = re.fullmatch(rf"fit:{_AGES_AND_YEARS}:(\d{{1,3}}(?:\.\d+)?)", name)
    schedule = fit or re.fullmatch(f"colonoscopy:{_AGES_AND_YEARS}", name)
    if schedule is None:
        names = ", ".join([*_FIXED, "guideline", LEARNED, "fit:FIRST-LAST:YEARS:CUTOFF"])
        raise InputError("--policy", f"{name!r} is not one of {names} or colonoscopy:FIRST-LAST:YEARS")
    first_age, last_age, years = map(int, schedule.groups()[:3])
    if not START_AGE <= first_age <= last_age <= END_AGE:
        raise InputError("--policy", f"the ages of {name!r} must be in order, from {START_AGE} to {END_AGE}")
    if fit is None:
        return Colonoscopies(first_age, last_age, years)
    return uniform(Rules(first_age, last_age, float(fit[4]), pause_years=settings.pause_years), years)
