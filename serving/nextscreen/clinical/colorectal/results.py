"""What one FIT result says, read against the site's cutoff. Errors name a field of the result alone."""

from collections.abc import Callable
from math import inf, nextafter

from nextscreen.errors import InputError
from nextscreen.site.programmes import ColorectalSettings
from nextscreen.v1 import screening_pb2 as pb

# A reading's status. Of two samples on one day, the one that sorts last counts.
INCONCLUSIVE, WITHOUT_VALUE, NEGATIVE, STRADDLES, POSITIVE = range(5)
Reading = tuple[int, float, float]  # status, highest and lowest µg/g
Reader = Callable[[str, float | None, str, int], Reading]  # from comparator, value, unit and interpretation

PER_GRAM = ("ug/g", "µg/g", "μg/g", "mcg/g", "mg/kg", "ug{hb}/g", "ughb/g", "µghb/g", "μghb/g")
PER_MILLILITRE = ("ng/ml", "ug/l", "µg/l", "μg/l", "mcg/l", "ng{hb}/ml", "nghb/ml")
_INTERPRETATIONS = frozenset(pb.Interpretation.values())


def reader(settings: ColorectalSettings) -> Reader:
    cutoff, ng_ml_factor = settings.cutoff_ug_g, settings.ng_ml_factor

    def read(comparator: str, value: float | None, unit: str, interpretation: int) -> Reading:
        if value is None:
            if comparator or not interpretation:
                raise InputError("value", "is required unless an interpretation stands alone")
            status, low, high = WITHOUT_VALUE, 0.0, nextafter(cutoff, 0)
        else:
            if not 0.0 <= value < inf:
                raise InputError("value", "must be a finite number that is not negative")
            low = high = value if unit == "ug/g" else micrograms_per_gram(value, unit, ng_ml_factor)
            if comparator:
                low, high = _bounds(comparator, low)
            status = NEGATIVE if high < cutoff else POSITIVE if low >= cutoff else STRADDLES
        if interpretation:
            if interpretation not in _INTERPRETATIONS:
                raise InputError("interpretation", "is not a known interpretation")
            if interpretation == pb.INTERPRETATION_POSITIVE:
                status = POSITIVE
            elif interpretation == pb.INTERPRETATION_INCONCLUSIVE and status < STRADDLES:
                status = INCONCLUSIVE
        return status, high, low

    return read


def micrograms_per_gram(value: float, unit: str, ng_ml_factor: float | None) -> float:
    spelling = unit.lower().replace(" ", "")
    if spelling in PER_GRAM:
        return value
    if spelling not in PER_MILLILITRE:
        raise InputError("unit", "must be ug/g or ng/mL" if spelling else "is required with a value")
    if ng_ml_factor is None:
        raise InputError("unit", "ng/mL needs the device's factor: set colorectal.ng_ml_factor in the site file")
    return round(value * ng_ml_factor, 9)  # so that binary rounding cannot take a value off the cutoff


def _bounds(comparator: str, value: float) -> tuple[float, float]:
    match comparator:
        case "<" if value == 0:
            raise InputError("value", "cannot be below zero")
        case "<":
            return 0.0, nextafter(value, 0)
        case "<=" | "≤":
            return 0.0, value
        case ">" | ">=" | "≥":
            return value, inf
        case "=":
            return value, value
    raise InputError("comparator", "must be <, <=, >= or >")
