"""What the math judge settles by itself, and what it hands on to be compared."""

import pytest

from heldout_core.judges.expressions import math_judgement
from heldout_core.messages import JudgeInput


def judged(reply, *expected, met=None, any_one=False):
    asked = []
    case = JudgeInput("t", "r", "p", expected, (reply,), None, None, any_one=any_one)
    return math_judgement(case, lambda *both: asked.append(both) or met), asked


@pytest.mark.parametrize(
    ("reply", "expected", "verdict"),
    [
        ("So\n\\boxed{x. y}\nDone", "x. y", "pass"),
        ("Answer: 2x. That is all", "2x", "pass"),
        ("So\n2x\n", "2x", "pass"),
        ("\\boxed{0.5}", "1/2", "pass"),
        ("", "2x", "fail"),
        ("\\boxed{x or y}", "x", "fail"),
    ],
)
def test_plain_cases_start_no_comparison(reply, expected, verdict):
    for others, any_one, wanted in (((), False, verdict), (("9",), True, verdict), (("9",), False, "fail")):
        judgement, asked = judged(reply, *others, expected, any_one=any_one)
        assert (judgement.verdict, asked) == (wanted, [])


@pytest.mark.parametrize(
    ("reply", "expected", "compared"),
    [
        ("\\boxed{ab + 1}", "$x$", (["$x$"], "\\boxed{ab + 1}")),
        ("0.333", "\\$1", (["\\boxed{\\$1}"], "\\boxed{0.333}")),
        ("It is $2x$", "\\(x\\)", (["\\(x\\)"], "It is $2x$")),
        ("\\sin x", "x", (["\\boxed{x}"], "\\boxed{\\sin x}")),
        *(
            ("\\boxed{1 or 2}", each, ([f"\\boxed{{{each}}}"], "\\boxed{1 or 2}"))
            for each in ("1, 2", "2 or 1", "\\pm 1")
        ),
    ],
)
def test_the_rest_is_compared_as_latex(reply, expected, compared):
    judgement, asked = judged(reply, expected, met=[True])
    assert (judgement.verdict, asked) == ("pass", [compared])


def test_a_comparison_that_takes_too_long_is_marked():
    assert judged("y", "x", "z", met=[False, True], any_one=True)[0].verdict == "pass"
    slow, wrong = (judged("y", "x", met=met)[0] for met in (None, [False]))
    assert (slow.verdict, slow.public_metrics) == ("fail", {**wrong.public_metrics, "judgeTimedOut": 1})
