import psutil
import pytest

import heldout
from tests.shells.support import SYNC, verdicts

CASES = [
    (r"\frac{\sqrt{2}}{2}", r"So it is \boxed{\frac{1}{\sqrt{2}}} after 3 steps.", "pass"),
    ("4a-2", "The answer is $2(2a - 1)$.", "pass"),
    (r"7\pi", r"7 \pi", "pass"),
    (r"\{1, 2\}", r"\boxed{2} and \boxed{1}", "pass"),
    (r"12\frac{3}{5}", "\\[\n\\boxed{12.6}\n\\]", "pass"),
    ("x^2+1", r"It simplifies to $1 + x^2$", "pass"),
    ("3", r"\boxed{3\pi}", "fail"),
    ("3", r"\boxed{5\sqrt{3}}", "fail"),
    ("4", "It is 3 or 4", "fail"),
    ("4", r"<think>\boxed{4}", "fail"),
    ("4", "", "fail"),
]

SIZES = [
    (r"1.6\times10^{-19}", r"\boxed{3.2\times10^{-19}}", "fail"),
    (r"1.6\times10^{-19}", r"\boxed{0}", "fail"),
    (r"1.6\times10^{-19}", r"\boxed{16 \cdot 10^{-20}}", "pass"),
    (r"1.6\times10^{-19}", "It is 1.6e-19 C.", "pass"),
    ("1.6 x 10^-19", r"\boxed{3.2 x 10^-19}", "fail"),
    ("0.0000001", r"\boxed{0.0000004}", "fail"),
    ("0.0000012", r"\boxed{0.0000014}", "fail"),
    (r"\frac{1}{2^{100}}", r"\boxed{\frac{1}{2^{101}}}", "fail"),
    (r"\frac{1}{2^{100}}", r"\boxed{4^{-50}}", "pass"),
    (r"e^{-50}", r"\boxed{e^{-51}}", "fail"),
    (r"(1, 2.5\times10^{-20})", r"\boxed{(1, 3.5\times10^{-20})}", "fail"),
    (r"(1, 2.5\times10^{-20})", r"\boxed{(1, 25\times10^{-21})}", "pass"),
    (r"x = 1.5\times10^{-20}", r"\boxed{x = 2.5\times10^{-20}}", "fail"),
    (r"1.5\times10^{-20} x", r"\boxed{2.5\times10^{-20} x}", "fail"),
    (r"\begin{pmatrix}1\\10^{-20}\end{pmatrix}", r"\boxed{\begin{pmatrix}1\\10^{-21}\end{pmatrix}}", "fail"),
    (r"10^{20}+1", r"\boxed{1.0\times10^{20}}", "fail"),
    (r"10^{20}", r"\boxed{0.1\times10^{21}}", "pass"),
    (r"6.02\times10^{23}", r"\boxed{6.03\times10^{23}}", "fail"),
    (r"\frac{1}{3}", r"\boxed{0.333333}", "pass"),
    (r"\frac{1}{3}", r"\boxed{0.333}", "fail"),
    (r"\frac{1}{300000}", r"\boxed{0.000003}", "fail"),
    (r"\frac{1}{300000}", r"\boxed{0.00000333333}", "pass"),
    ("0.5", r"It is 50%.", "pass"),
]
WORDS = [
    ("12", "The answer is $12$.\nSo the answer is reasonable.", "pass"),
    (r"\sqrt{8}", "The answer is $2\\sqrt{2}$.\nThe answer is in its simplest form.", "pass"),
    ("12", "The answer is $12$.\nSo the answer is undefined.", "fail"),
    ("even", "The answer is $2n$.\nSo the answer is even.", "pass"),
    ("12", "The answer is not $12$.", "fail"),
    (r"\sqrt{2}", r"It is not $\sqrt{2}$.", "fail"),
    ("13", "Es sind 12 oder 13", "fail"),
    ("500", "Il reste 12 500 euros.", "fail"),
    ("512", r"\boxed{12 500}", "fail"),
    ("12", r"\boxed{12 \text{ million}}", "fail"),
    ("12000000", r"\boxed{12 \text{ million}}", "pass"),
    ("3", "The answer is 24 tiles for the 3 rooms.", "fail"),
    ("24", "The answer is 24 tiles for the 3 rooms.", "pass"),
    ("12", "所以一共有12个。", "pass"),
    ("8", "The answer is 8 weeks.", "pass"),
    ("2", "The answer is 2 pi radians.", "fail"),
    ("0.25", "It is - 1/4", "fail"),
    ("x+1", r"\boxed{x+1 \text{ oder } x+2}", "fail"),
]


def evaluate(shell, cases, **options):
    tasks = heldout.tasks_from_rows(
        [{"prompt": str(number), "answer": case[0]} for number, case in enumerate(cases)]
    )
    candidate = shell.Candidate.from_function("a", lambda prompt: cases[int(prompt)][1])
    return shell.run(candidate, tasks, **{"judge": heldout.judges.math()} | options)


def helpers():
    return [child for child in psutil.Process().children() if "math_worker" in " ".join(child.cmdline())]


def test_expressions_are_compared_off_the_main_thread_and_no_process_is_left(shell):
    seen = []
    report = evaluate(shell, CASES, concurrency=2, on_run=lambda _: seen.extend(helpers()))
    assert verdicts(report) == [case[2] for case in CASES]
    assert seen and not helpers()


def test_an_answer_that_cannot_be_computed_in_time_fails_and_the_next_is_judged():
    report = evaluate(SYNC, [("2", r"\boxed{9^{9^{9^{9}}}}"), CASES[0]])
    assert verdicts(report) == ["fail", "pass"]
    assert report.runs[0].public_metrics["judgeTimedOut"] == 1


def test_a_judge_of_the_users_can_call_it():
    math = heldout.judges.math()
    assert verdicts(evaluate(SYNC, CASES[:1], judge=lambda case: math(case))) == ["pass"]


@pytest.mark.parametrize("cases", [SIZES, WORDS], ids=["sizes", "words"])
def test_sizes_count_and_so_do_the_words_around_a_formula(cases):
    judged = verdicts(evaluate(SYNC, cases))
    assert [case for case, verdict in zip(cases, judged, strict=True) if verdict != case[2]] == []


def test_only_a_reply_with_no_readable_answer_is_marked():
    replies = [r"\boxed{2x}", r"\boxed{3x}", "I cannot solve this one.", r"\boxed{2x} or \boxed{3x}", ""]
    report = evaluate(SYNC, [("x+x", reply) for reply in replies])
    assert [run.public_metrics.get("noAnswer") for run in report.runs] == [None, None, 1, 1, 1]
