"""From the cohort to the simulator and back: how well they agree, and what the site can expect."""

from collections.abc import Mapping

import polars as pl

from nextscreen.clinical.dates import DAYS_PER_YEAR
from nextscreen.cohort.write import replacing
from nextscreen.errors import InputError
from nextscreen_training.colorectal.at_site import colorectal_settings, learned, site_parameters, site_rules
from nextscreen_training.colorectal.engine import Outcomes, estimate, simulate
from nextscreen_training.colorectal.local.adherence import observed_adherence
from nextscreen_training.colorectal.local.gates import share
from nextscreen_training.colorectal.local.haemoglobin import FEWEST, Count, Matched
from nextscreen_training.colorectal.local.records import DAY, days_between, usual_interval_years
from nextscreen_training.colorectal.model import Floats
from nextscreen_training.colorectal.parameters import Parameters, to_toml
from nextscreen_training.colorectal.strategies import Strategy, uniform
from nextscreen_training.release.options import ValidateOptions
from nextscreen_training.release.report import Cell, Chart, Figure, Section, Series, Table

PARAMETERS_FILE = "refitted-parameters.toml"
PEOPLE, HEALTHY_SHARE = 500_000, 0.1
OUTCOME_NAMES = {
    "qalys_gained": "QALYs gained",
    "deaths_averted": "Deaths averted",
    "cancers_prevented": "Cancers prevented",
    "net_cost": "Net cost, dollars",
    "colonoscopies": "Colonoscopies",
    "fits": "FITs",
}
ADHERENCE_NAMES = {
    "colonoscopy": "Colonoscopy within a year of a positive FIT",
    "after_attending": "Takes the next round's FIT",
    "after_missing": "Comes back after missing a round",
}


def comparison_section(tests: pl.DataFrame, options: ValidateOptions) -> tuple[Section, Parameters]:
    """The cohort beside the simulator, and the parameters to project with: refitted ones if they were asked for."""
    settings = colorectal_settings(options.site)
    parameters = site_parameters(settings)
    matched = Matched.to(tests, site_rules(settings), options.seed)
    adherence = observed_adherence(tests, settings.last_age)
    simulated = {"Simulator": matched.simulated(parameters)}
    advice = (
        "If these differ much, run again with --refit, which fits the simulator's haemoglobin and "
        "adherence to this cohort."
    )
    if options.refit:
        parameters = _refitted(parameters, matched, adherence, options)
        simulated["Refitted"] = matched.simulated(parameters)
        advice = (
            "The projection below uses the refitted simulator, and the gates do not. To judge or train a "
            "policy on it, copy "
            f'{PARAMETERS_FILE} beside the site file and add parameters = "{PARAMETERS_FILE}" under [colorectal]. '
            "Uptake of the first invitation keeps its published value, as a table of tests leaves out "
            "those who never came."
        )
    method = (
        "Simulated people of this cohort's ages take a first and a second FIT at this site's interval. A "
        "cohort that was "
        "screened before its first row has lower results than they do, and one enriched for cancers has higher ones. "
        f"Shares that rest on fewer than {FEWEST} patients, or that bounds such as <10 leave open, are left out."
    )
    figures: list[Figure] = [
        *_exceedance_charts(matched.observed, simulated),
        _measure_table(matched.observed, simulated),
    ]
    if adherence:
        rows: list[list[Cell]] = [
            [ADHERENCE_NAMES[name], count.total, share(*count)] for name, count in adherence.items()
        ]
        figures.append(Table(title="Adherence in this cohort", columns=["", "Out of", "Share, %"], rows=rows))
    return Section(title="This cohort and the simulator", paragraphs=[method, advice], figures=figures), parameters


def _refitted(
    parameters: Parameters, matched: Matched, adherence: Mapping[str, Count], options: ValidateOptions
) -> Parameters:
    if not matched.observed:
        raise InputError("--refit", f"needs at least {FEWEST} patients with a haemoglobin value")
    path, in_use = options.out / PARAMETERS_FILE, colorectal_settings(options.site).parameters
    if in_use and in_use.resolve() == path.resolve():
        raise InputError("--out", "holds the parameter file that this site uses; choose a new folder")
    options.progress("Refitting the simulator")
    parameters = matched.refit(parameters)
    if adherence:
        rates = {name: count.events / count.total for name, count in adherence.items()}
        parameters = parameters.changed(adherence={"model": "observed"}, observed_adherence=rates)
    with replacing(path) as draft:
        draft.write_text(to_toml(parameters), "utf-8")
    return parameters


def _rate(counts: Mapping[str, Count], name: str) -> float | None:
    return counts[name].events / counts[name].total if name in counts and counts[name].total else None


def _measure_table(observed: Mapping[str, Count], simulated: Mapping[str, Mapping[str, Count]]) -> Table:
    return Table(
        title="Positivity at each threshold",
        columns=["", "This cohort, %", *(f"{name}, %" for name in simulated)],
        rows=[
            [name, share(*count), *(_rate(each, name) for each in simulated.values())]
            for name, count in observed.items()
        ],
    )


def _exceedance_charts(observed: Mapping[str, Count], simulated: Mapping[str, Mapping[str, Count]]) -> list[Chart]:
    charts = []
    for test in ("First FIT", "Second FIT"):
        if names := [name for name in observed if name.startswith(test)]:
            series = [
                Series(name=source, x=range(len(names)), y=[_rate(counts, name) or 0 for name in names], style="bars")
                for source, counts in {"This cohort": observed, **simulated}.items()
            ]
            labels = [name.split()[-2] for name in names]
            charts.append(
                Chart(
                    title=test, x_label="Haemoglobin, µg/g", y_label="At or above, %", series=series, categories=labels
                )
            )
    return charts


def projection_section(tests: pl.DataFrame, parameters: Parameters, options: ValidateOptions) -> Section:
    settings = colorectal_settings(options.site)
    years = usual_interval_years(tests)
    practice = years or settings.guideline_months // 12
    strategies: dict[str, Strategy] = {
        f"FIT every {12 * practice} months ({'as here' if years else 'the guideline'})": uniform(
            site_rules(settings), practice
        ),
        "The policy": learned(settings, options.bundle),
    }
    table, (baseline, policy) = lifetime_table(strategies, parameters, options)
    paragraph = (
        "These are simulated lives under this site's ages, cutoff and life table, "
        f"with {parameters.adherence.model} adherence. The intervals cover sampling error and not the "
        "model's assumptions."
    )
    span_years = tests.select(days_between(DAY.min(), DAY.max())).item() / DAYS_PER_YEAR
    if span_years < 0.5:  # no yearly rate can be had from an undated table or a few weeks
        return Section(title="Projection for this site", paragraphs=[paragraph], figures=[table])
    scale = tests.height / span_years / baseline.mean("fits")
    demand = Table(
        title="Yearly demand, once everyone has been on the strategy from the first age",
        columns=table.columns,
        rows=[
            _row(f"{OUTCOME_NAMES[name]} a year", baseline[name] * scale, policy[name] * scale)
            for name in ("colonoscopies", "fits")
        ],
        note=f"For a population that takes {tests.height / span_years:,.0f} FITs a year at the first "
        "column's interval, as "
        "this cohort did. Surveillance is included. The first years differ: see the referrals in the replay above.",
    )
    return Section(title="Projection for this site", paragraphs=[paragraph], figures=[table, demand])


def lifetime_table(
    strategies: Mapping[str, Strategy], parameters: Parameters, options: ValidateOptions
) -> tuple[Table, list[Outcomes]]:
    """Two strategies on the same simulated lives."""
    outcomes = simulate(
        parameters, list(strategies.values()), options.people or PEOPLE, options.seed, options.workers, HEALTHY_SHARE
    )
    rows = [_row(label, *(each[name] for each in outcomes)) for name, label in OUTCOME_NAMES.items()]
    title = "Lifetime outcomes per 1000 simulated 40-year-olds, against no screening"
    return Table(title=title, columns=["", *strategies, "Difference"], rows=rows), outcomes


def _row(label: str, before: Floats, after: Floats) -> list[Cell]:
    return [label, *(estimate(each).reported() for each in (before, after, after - before))]
