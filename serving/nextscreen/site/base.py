"""What every section of a site file shares."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator


class Section(BaseModel):
    """A table of the site file. A misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path


SitePath = Annotated[Path, AfterValidator(_beside_site_file)]
Age = Annotated[int, Field(strict=True, ge=18, le=100)]
Positive = Annotated[float, Field(strict=True, gt=0)]


class ProgrammeSettings(Section):
    """One programme's rules and preference. A caller cannot override them."""

    first_age: Age
    """Screening starts on this birthday."""
    last_age: Age
    """The last age, in completed years, at which a routine test is offered."""
    longest_interval_months: int
    """No interval is longer."""
    guideline_interval_months: int
    """The interval when the policy cannot be used."""
    bundle: SitePath | None = None
    """A folder that `train` wrote. Without it the shipped bundle is used."""
    live_report: SitePath | None = None
    """The report.json of a passed validation. Setting it takes the programme live."""

    @model_validator(mode="after")
    def _ages_in_order(self) -> Self:
        if self.first_age > self.last_age:
            raise ValueError("first_age is above last_age")
        return self

    @property
    def guideline_months(self) -> int:
        return min(self.guideline_interval_months, self.longest_interval_months)

    @property
    def shipped_bundle(self) -> str:
        raise NotImplementedError

    @property
    def clinical_values(self) -> dict[str, Any]:
        """The settings less the paths, so that moving a file changes nothing."""
        return {key: value for key, value in self if value is not None and not isinstance(value, Path)}

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.clinical_values, sort_keys=True).encode()).hexdigest()


def describe(error: ValidationError) -> str:
    """Name each key at fault, without pydantic's echo of the input."""
    wording = {"extra_forbidden": "unknown key; check its spelling", "missing": "is required"}
    return "; ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'file'}: "
        + wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()
    )
