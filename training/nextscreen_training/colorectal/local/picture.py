"""The policy as a picture: the service's advice by age and haemoglobin."""

from datetime import date

import numpy as np

from nextscreen.clinical.case import Case
from nextscreen.clinical.colorectal.history import of_values
from nextscreen.clinical.colorectal.results import reader
from nextscreen.recommender import Answer, Recommender
from nextscreen.site.programmes import ColorectalSettings
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.release.report import PolicyMap, Section

LEVELS = ("Colonoscopy", "FIT in 1 year", "FIT in 2 years", "FIT in 3 years", "Screening ends")
DAY = date(2025, 7, 1)  # any would do
PEOPLE = {
    "A woman's first FIT": (pb.SEX_FEMALE, None),
    "A man's first FIT": (pb.SEX_MALE, None),
    "A man with no blood in his last two FITs": (pb.SEX_MALE, 0.0),
    "A man with half the cutoff in his last two FITs": (pb.SEX_MALE, 0.5),
}  # sex, and earlier results as a share of the cutoff


def picture_section(recommender: Recommender, settings: ColorectalSettings) -> Section:
    ages, read = range(settings.first_age, settings.last_age + 1), reader(settings)
    results = np.unique([*np.floor(np.linspace(0, 1, 20) ** 2 * settings.cutoff_ug_g), settings.cutoff_ug_g]).tolist()

    def level(sex: int, earlier: float | None, age: int, result: float) -> int:
        fits = [(DAY, result)]
        if earlier is not None:
            fits += [(DAY.replace(year=DAY.year - years), earlier * settings.cutoff_ug_g) for years in (2, 4)]
        history = of_values(fits, read)
        (answer,) = recommender.advise([Case("colorectal", DAY, "", date(DAY.year - age, 1, 1), sex, (), history)])
        assert isinstance(answer, Answer)
        months = answer.advice.plan.interval_months
        return len(LEVELS) - 1 if months is None else months // 12

    maps = [
        PolicyMap(
            title=title,
            x_label="Age",
            y_label="This result, µg/g",
            x_ticks=[str(age) for age in ages],
            y_ticks=[f"{result:g}" for result in results],
            levels=LEVELS,
            cells=[[level(*person, age, result) for age in ages] for result in results],
        )
        for title, person in PEOPLE.items()
    ]
    paragraph = (
        "What the service advises under your site file. The top row is the cutoff; earlier FITs are two years apart."
    )
    return Section(title="The policy as a picture", paragraphs=[paragraph], figures=maps)
