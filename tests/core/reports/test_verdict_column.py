"""Which column of another runner's results is the verdict."""

import pytest

from heldout_core import ErrorCode, Provenance
from heldout_core.reports.result_rows import ResultOptions, header_score, reports_of_rows
from heldout_core.suites.tables import rows_below
from tests.core.suites.samples import refusal


def read(table, **chosen):
    options = ResultOptions(**chosen)
    rows = rows_below(table, lambda names: header_score(names, options)).unwrap()
    return reports_of_rows(rows, "a", options, None, Provenance(source="table")).map(
        lambda reports: reports[0]
    )


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("id,status,accuracy\na,success,0", "status, or in accuracy"),
        ("id,status,output\na,Success,42", "status, or in output"),
        ("id,success,Exact Match\na,true,1", "success, or in Exact Match"),
        ("id,result,judge_rating\na,pass,2", "result, or in judge_rating"),
        ("id,outcome,quality\na,success,0.4", "outcome, or in quality"),
        ("id,result,status\na,success,failed", "result, or in status"),
        ("id,verdict,correct\na,pass,false", "verdict, or in correct"),
    ],
)
def test_two_columns_that_could_be_it_are_refused(table, columns):
    assert refusal(read(table), ErrorCode.INVALID_REPORT).startswith(
        f"is ambiguous: the verdict could be in {columns}; name its column with --verdict-field"
    )


@pytest.mark.parametrize(
    ("table", "chosen", "verdict"),
    [
        ("id,status,accuracy\na,success,0", {"score_field": "accuracy"}, "fail"),
        ("id,status,accuracy\na,success,0", {"verdict_field": "accuracy"}, "fail"),
        ("id,status,accuracy\na,success,0", {"verdict_field": "status"}, "pass"),
        ("id,status,score\na,success,0", {}, "fail"),
        (",id,status,cost,model\n0,a,success,0.5,m", {}, "pass"),
        ("id,status,steps,notes\na,passed,12,slow", {}, "pass"),
        ("id,passed,accuracy\na,true,0.5", {}, "pass"),
        ("id,verdict,passed\na,error,0", {}, "error"),
    ],
)
def test_one_that_is_named_or_has_no_rival_is_read(table, chosen, verdict):
    assert read(table, **chosen).unwrap().runs[0].verdict == verdict
