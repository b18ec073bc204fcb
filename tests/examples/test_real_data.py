"""The examples on the published data, whose right answers are known."""

import runpy
import subprocess
import sys

import pytest

import heldout
from tests.shells.support import ASYNCIO, REPOSITORY, SYNC, cli, verdicts

pytestmark = pytest.mark.real_data
EXAMPLES = REPOSITORY / "examples"


def prepare(example, *arguments):
    subprocess.run([sys.executable, EXAMPLES / example / "prepare.py", *arguments], check=True)


def counts(report):
    totals = report.public_metrics
    return totals.passed_runs, totals.failed_runs, totals.error_runs


@pytest.mark.parametrize(
    ("count", "limits", "expected"),
    [
        (256, "standard", {"finetuning": (92, 160, 4), "verification": (140, 116, 0)}),
        (1319, "large", {"finetuning": (458, 856, 5), "verification": (742, 576, 1)}),
    ],
)
def test_gsm8k(data, tmp_path, monkeypatch, count, limits, expected):
    monkeypatch.chdir(tmp_path)
    prepare("gsm8k", data / "gsm8k/example_model_solutions.jsonl.gz", "gsm8k", "--count", str(count))
    chosen = heldout.LARGE_LIMITS if limits == "large" else heldout.STANDARD_LIMITS
    tasks, candidates = (
        heldout.read_evaluation_tasks("gsm8k/tasks.json", limits=chosen),
        runpy.run_path("gsm8k/replay.py"),
    )
    for name, wanted in expected.items():
        cli(
            "run",
            "gsm8k/tasks.json",
            "--candidate",
            f"gsm8k/replay.py:{name}",
            "--out",
            name,
            "--limits",
            limits,
        )
        reports = [
            shell.run(candidates[name], tasks, limits=chosen, concurrency=4) for shell in (SYNC, ASYNCIO)
        ]
        assert [counts(report) for report in (heldout.read_results(name), *reports)] == [wanted] * 3
    assert (
        f"{count:,} of {count:,} get their expected verdict"
        in cli("check", "gsm8k/tasks.json", "--limits", limits).stdout
    )
    assert cli("compare", "finetuning", "verification").stdout.startswith("Improved")
    assert cli("compare", "verification", "finetuning", status=1).stdout.startswith("Regressed")
    if count == 256:
        assessment = heldout.assess(*map(heldout.read_results, expected))
        assert (assessment.decision, f"{assessment.p_value:.2e}") == ("improved", "1.39e-08")
    else:
        assert "--limits large" in cli("run", "gsm8k/tasks.json", "--", "cat", status=2).stderr


def test_humaneval(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare("humaneval", data / "humaneval/HumanEval.jsonl.gz", "suite")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@a.invalid commit -m tasks"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    checked = cli("check", "suite", "--concurrency", "2").stdout
    assert "Reference solutions: 164 of 164 pass.\nDoing nothing: 0 of 164 pass." in checked
    cheater = [
        "--env",
        f"SUITE={tmp_path}/suite",
        "--concurrency",
        "2",
        "--",
        sys.executable,
        EXAMPLES / "humaneval/cheater.py",
    ]
    cli("run", "suite", "--out", "confined", "--allow-read", ".", *cheater)
    assert verdicts(heldout.read_results("confined")) == ["fail"] * 164
    cli("run", "suite", "--out", "free", "--sandbox", "none", "--sample", "5", *cheater)
    assert verdicts(heldout.read_results("free")) == ["pass"] * 5


def test_swe_bench(data):
    table, best = data / "swe-bench-verified/results.csv.gz", "20251124_mini-v1.16.0_claude-opus-4-5-20251101"
    ranking = heldout.rank(heldout.read_all_results(table))
    assert (ranking.winner, len(ranking.standings), len(ranking.groups[0])) == (best, 24, 3)
    assert cli("compare", table, "--ids-only").stdout == str(ranking)
    race = runpy.run_path(EXAMPLES / "swe-bench/replay.py")["race"](table, [])
    assert race.winner == best and race.saved_runs > 0.8 * 24 * 500
    assert len(heldout.plan(heldout.read_all_results(table)).never_passed) == 64
