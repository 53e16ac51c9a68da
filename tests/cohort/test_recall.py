import json
import os
import zipfile
from datetime import date
from functools import partial

import polars as pl
import pytest

from nextscreen.cohort import processes, reader, recall
from nextscreen.cohort.recall import recommend_table
from nextscreen.errors import InputError, NextscreenError
from nextscreen.messages import response_fields
from nextscreen.recommender import Recommender
from tests.support import TODAY, breast_request, colorectal_request, fit

AS_OF = date.fromisoformat(TODAY)
HEADER = "patient_id,birth_date,sex,fit_date,fit_value,fit_unit"
LOW = "1965-04-02,F,2026-03-10,1,ug/g"


@pytest.fixture
def advise(saved, site_with, capsys):
    def advise(text, programme="colorectal", **settings):
        code = recommend_table(saved(text), programme, site_with(**settings), AS_OF, None, as_json=True)
        answers = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert code == (2 if any("error" in answer for answer in answers) else 0)
        return answers

    return advise


def as_json(site, request):
    return json.loads(json.dumps(response_fields(Recommender(site).recommend([request])[0])))


def test_a_table_gets_the_same_answer_as_a_request(advise, site_with):
    table = (
        f"{HEADER},colonoscopy_date,colonoscopy_finding\n"
        "p1,1965-04-02,F,2026-03-10,25,ng/mL,,\n"
        "p1,1965-04-02,F,2012-04-01,40,ug/g,2012-05-01,normal\n"
        "p1,1965-04-02,F,2024-03-01,<4,ug/g,,\n"
    )
    fits = fit("2012-04-01", 40), fit("2024-03-01", 4, comparator="<"), fit("2026-03-10", 25, "ng/mL")
    assert advise(table) == [as_json(site_with(), colorectal_request(*fits, colonoscopies=[("2012-05-01", "NORMAL")]))]


def test_a_breast_table_gets_the_same_answer_as_a_request(advise, site_with):
    risks = [0.004, 0.008, 0.012, 0.017, 0.022]
    table = "patient_id,birth_date,exam_date,risk_1y,risk_2y,risk_3y,risk_4y,risk_5y,birads\n"
    table += f"p1,1965-04-02,2026-03-10,{str(risks)[1:-1]},2"
    pairs = [{"years": years, "probability": risk} for years, risk in enumerate(risks, start=1)]
    request = breast_request({"date": "2026-03-10", "model": "mirai", "risks": pairs}, mammograms=[("2026-03-10", 2)])
    assert advise(table, "breast") == [as_json(site_with(), request)]
    assert advise(table[:-1] + "4a", "breast")[0]["reason"] == "ABNORMAL_MAMMOGRAM"


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("symptoms", "no", "POLICY"),
        ("symptoms", "", "POLICY"),
        ("Symptoms", "Yes", "SYMPTOMS"),
        ("Family history", "1.0", "FAMILY_HISTORY"),
        ("IBD", "TRUE", "INFLAMMATORY_BOWEL_DISEASE"),
        ("conditions", "hospice; CONDITION_HEREDITARY_SYNDROME", "HEREDITARY_SYNDROME"),
        ("total_colectomy", "x", "TOTAL_COLECTOMY"),
        ("fit_result", "POS", "POSITIVE_FIT"),
        ("diagnosis_date", "2025-01-01", "EARLIER_CANCER"),
        ("death_date", "2026-03-11", "DECEASED"),
        ("colonoscopy_date", "2020-01-01", "UNKNOWN_COLONOSCOPY_RESULT"),
    ],
)
def test_what_any_row_says_about_a_patient_reaches_the_rules(advise, column, cell, reason):
    (answer,) = advise(f"{HEADER},{column}\na,1965-04-02,F,2024-03-10,1,ug/g,{cell}\na,{LOW},\n")
    assert answer["reason"] == reason


@pytest.mark.parametrize("cell", ["unknown", "no?", "-1", "0.5", "rectal bleeding"])
def test_a_doubtful_condition_is_not_read_as_no(advise, cell):
    assert advise(f"{HEADER},symptoms\na,{LOW},{cell}\n")[0]["error"]["field"] == "symptoms"


def test_any_of_several_local_columns_can_mean_symptoms(advise):
    table = f"{HEADER},Bleeding,Weight loss\na,{LOW},n,y\nb,{LOW},y,n\nc,{LOW},n,n\n"
    answers = advise(table, columns={"symptoms": ["Bleeding", "Weight loss"]})
    assert [answer["reason"] for answer in answers] == ["SYMPTOMS", "SYMPTOMS", "POLICY"]


def test_results_without_a_number(advise):
    rows = "a,1965-04-02,F,2026-03-10,Positive,\nb,1965-04-02,F,2026-03-10,neg,\nc,1965-04-02,F,,,\n"
    expected = ["POSITIVE_FIT", "QUALITATIVE_NEGATIVE", "NO_TEST_YET"]
    for header in (HEADER, HEADER.replace("fit_value", "fit_result")):
        assert [answer["reason"] for answer in advise(f"{header}\n{rows}")] == expected


def test_a_patient_with_a_bad_row_gets_no_advice_from_the_others(advise):
    table = (
        f"{HEADER}\na,{LOW}\nb,{LOW}\nc,{LOW}\nb,1965-04-02,F,2025-13-01,300,ug/g\nc,1965-04-02,F,2026-09-01,1,ug/g\n"
    )
    a, b, c = advise(table)
    assert a["action"] == "ACTION_FIT"
    assert (b["patient_id"], b["error"]["message"]) == ("b", "row 5, fit_date: is not a whole, possible date")
    assert (c["patient_id"], c["error"]["field"]) == ("c", "fit_date")


def test_a_table_of_nothing_but_bad_rows_lists_them(advise):
    assert [answer["error"]["field"] for answer in advise(f"{HEADER}\na,{LOW[:-4]}\n")] == ["fit_unit"]


def test_several_processes_print_and_list_what_one_does(saved, site_with, tmp_path, monkeypatch, capsys):
    rows = (f"p{n % 37},1965-04-02,F,{2026 - n // 37}-01-{n % 35:02},{n % 23},ug/g" for n in range(100))
    table, outputs = saved("\n".join([HEADER, *rows])), []
    monkeypatch.setattr(reader, "CHUNK_ROWS", 100)
    monkeypatch.setattr(recall, "PATIENTS_WORTH_A_PROCESS", 1)
    for workers in (1, 2):
        monkeypatch.setattr(recall, "default_workers", partial(int, workers))
        out = tmp_path / f"recall-{workers}.csv"
        assert recommend_table(table, "colorectal", site_with(), AS_OF, out, as_json=True) == 2
        outputs.append((capsys.readouterr().out, out.read_text()))
    assert outputs[0] == outputs[1]
    assert [json.loads(line)["patient_id"] for line in outputs[1][0].splitlines()] == [f"p{n}" for n in range(37)]


def test_a_process_that_dies_is_an_error_and_not_a_shorter_list():
    with pytest.raises(NextscreenError, match="stopped before the table was done"):
        list(processes.in_order(partial(partial, os._exit), [(9,)], 2))


def test_a_value_that_overflows_in_conversion_refuses_only_its_patient(saved, site_with, capsys):
    site = site_with()
    site = site.model_copy(update={"colorectal": site.colorectal.model_copy(update={"ng_ml_factor": 10.0})})
    table = saved(f"{HEADER}\na,{LOW}\nb,1965-04-02,F,2026-03-10,1e308,ng/mL\n")
    recommend_table(table, "colorectal", site, AS_OF, None, as_json=True)
    assert ["error" in json.loads(line) for line in capsys.readouterr().out.splitlines()] == [False, True]


def test_the_recall_list_puts_the_most_pressing_first(saved, site_with, tmp_path):
    table = f"{HEADER}\nlate,{LOW}\nsoon,1965-04-02,F,2021-03-10,1,ug/g"
    table += f"\npositive,{LOW.replace(',1,', ',99,')}\nbad,{LOW}?\n"
    assert recommend_table(saved(table), "colorectal", site_with(), AS_OF, tmp_path / "recall.csv", as_json=False) == 2
    assert pl.read_csv(tmp_path / "recall.csv").select("patient_id", "action", "due_date", "overdue").rows() == [
        ("bad", "No advice", None, None),
        ("positive", "Colonoscopy", "2026-03-10", True),
        ("soon", "FIT", "2024-03-10", True),
        ("late", "FIT", "2029-03-10", False),
    ]


def test_no_cell_of_a_recall_list_can_run_as_a_formula(saved, site_with, tmp_path):
    ids = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "{=1+1}", "x;=1+1", "http://example.org"]
    table = saved(HEADER + "".join(f"\n{each},{LOW}" for each in ids))
    for name in ("recall.csv", "recall.xlsx"):
        recommend_table(table, "colorectal", site_with(), AS_OF, tmp_path / name, as_json=False)
    quoted = ["'=1+1", "'+1+1", "'-1+1", "'@SUM(A1)", "{=1+1}", "x;'=1+1", "http://example.org"]
    assert pl.read_csv(tmp_path / "recall.csv")["patient_id"].to_list() == quoted
    assert pl.read_excel(tmp_path / "recall.xlsx")["patient_id"].to_list() == ids
    with zipfile.ZipFile(tmp_path / "recall.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml").decode()
    assert not any(tag in sheet for tag in ("<f>", "<f ", "<hyperlink"))


def test_an_existing_file_is_never_overwritten(saved, site_with):
    table = saved(f"{HEADER}\na,{LOW}\n")
    with pytest.raises(InputError, match="already exists"):
        recommend_table(table, "colorectal", site_with(), AS_OF, table, as_json=False)
    assert table.read_text() == f"{HEADER}\na,{LOW}\n"
