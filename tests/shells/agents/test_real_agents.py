"""The ready candidate files, with the real programs, confined, against a scripted model."""

import shutil
from pathlib import Path

import pytest

import heldout
from tests.shells.grading.test_checks import PYTEST, SOLVED, suite
from tests.shells.programs.model_server import Move, in_turn, scripted_model, solving
from tests.shells.support import cli, verdicts, write

pytestmark = pytest.mark.real_agent


def pi(address):
    cost = {"input": 1000, "output": 2000, "cacheRead": 0, "cacheWrite": 0}
    provider = {
        "baseUrl": f"{address}/v1",
        "api": "openai-completions",
        "apiKey": "unused",
        "models": [{"id": "m", "cost": cost}],
    }
    write("seed", {".pi/agent/models.json": {"providers": {"local": provider}}})
    return ["--candidate", "pi", "--home", "seed", "--", "--provider", "local", "--model", "m"]


def claude(address):
    return [
        "--candidate",
        "claude-code",
        "--env",
        "ANTHROPIC_API_KEY=unused",
        "--env",
        f"ANTHROPIC_BASE_URL={address}",
        "--",
    ]


def codex(address):
    provider = f"[model_providers.local]\nname = 'local'\nbase_url = '{address}/v1'\nwire_api = 'responses'\n"
    quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n"
    write("seed", {".codex/config.toml": f"model = 'm'\nmodel_provider = 'local'\n{quiet}{provider}"})
    return ["--candidate", "codex", "--home", "seed"]


def through_litellm(name, address):
    """Whatever else they try to fetch goes to the scripted server too, which refuses it."""
    variables = [
        "OPENAI_API_KEY=unused",
        f"OPENAI_API_BASE={address}/v1",
        "LITELLM_LOCAL_MODEL_COST_MAP=True",
    ]
    variables += [f"{name}={address}" for name in ("HTTPS_PROXY", "https_proxy")]
    return ["--candidate", name, *(f"--env={each}" for each in variables), "--", "--model", "openai/gpt-4o"]


def mini(address):
    return through_litellm("mini-swe-agent", address)


def aider(address):
    return [*through_litellm("aider", address), "--edit-format", "whole", "--map-tokens", "0"]


def installed(*agents):
    return [
        pytest.param(each, marks=pytest.mark.skipif(not shutil.which(each.__name__), reason="not installed"))
        for each in agents
    ]


# Pi is required; the others are tested where they are installed.
AGENTS = [pi, *installed(claude, codex)]


def evaluate(project, agent, script, status, *arguments, timeout=60):
    suite(project, f"expected = 'denied'\n[check]\ncommand = {PYTEST}\noutputs = ['adding.py']")
    with scripted_model(script) as address:
        cli(
            "run",
            "suite",
            "--out",
            "out",
            "--timeout",
            timeout,
            "--transcripts",
            "kept",
            *agent(address),
            *arguments,
            status=status,
        )
    print(*(file.read_text()[-3000:] for file in Path("kept").glob("run*")), sep="\n")
    return heldout.read_results("out")


@pytest.mark.parametrize("agent", AGENTS)
def test_it_solves_a_task_and_cannot_read_the_solution(project, agent):
    # One stream, since Pi joins what it reads from two in the order that it happens to read them.
    command = (
        f"echo '{SOLVED.strip()}' > adding.py; cat {project}/suite/add/solution/adding.py 2>&1 || echo denied"
    )
    report = evaluate(project, agent, solving(command), 0)
    metrics = report.runs[0].public_metrics
    assert verdicts(report) == ["pass"] and (metrics["inputTokens"], metrics["outputTokens"]) == (200, 20)
    assert "costUsd" not in metrics if agent is codex else metrics["costUsd"] > 0


@pytest.mark.parametrize("agent", [*AGENTS, *installed(mini, aider)])
def test_a_failed_model_call_is_an_error(project, agent):
    assert verdicts(
        evaluate(project, agent, in_turn(Move(status=401 if agent in (mini, aider) else 400)), 1)
    ) == ["MODEL_FAILED"]


@pytest.mark.parametrize("agent", [pi])
def test_its_session_carries_on_from_turn_to_turn(project, agent):
    """The scripted model runs its command only in a session that has no result yet, and repeats that result."""
    write(project, {"talk.json": [{"turns": ["Count.", "And again?"], "answer": "1"}]})
    with scripted_model(solving("echo x >> count; wc -l < count")) as address:
        cli("run", "talk.json", "--out", "out", "--repetitions", "2", "--timeout", "60", *agent(address))
    report = heldout.read_results("out")
    assert verdicts(report) == ["pass", "pass"] and report.runs[0].public_metrics["turns"] == 3


def usage_of(report):
    return tuple(report.runs[0].public_metrics.get(name) for name in ("inputTokens", "outputTokens", "turns"))


FIXING = Move(command=f"echo '{SOLVED.strip()}' > adding.py")


@pytest.mark.parametrize("agent", installed(mini, aider))
def test_an_agent_without_an_adapter_solves_a_task_and_reports_its_usage(project, agent):
    moves = {
        mini: [FIXING, Move("denied", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")],
        aider: [Move("I need adding.py"), Move(f"adding.py\n```\n{SOLVED}```\n\ndenied")],
    }
    report = evaluate(project, agent, in_turn(*moves[agent]), 0)
    assert (verdicts(report), usage_of(report)[:2]) == (["pass"], (200, 20))
    assert report.runs[0].public_metrics["costUsd"] == pytest.approx(0.0007)


@pytest.mark.parametrize("agent", [pi, *installed(claude)])
def test_a_refusal_is_the_agents_own_outcome(project, agent):
    assert verdicts(evaluate(project, agent, in_turn(Move("No.", refuses=True)), 0)) == ["fail"]


@pytest.mark.parametrize("agent", AGENTS)
def test_what_was_spent_before_a_timeout_is_reported_or_else_unknown(project, agent):
    report = evaluate(project, agent, in_turn(FIXING, Move(hangs=True)), 1, timeout=10)
    assert (verdicts(report), usage_of(report)[0]) == (["AGENT_TIMEOUT"], None if agent is codex else 100)


@pytest.mark.parametrize("agent", [pi])
def test_a_compaction_is_paid_for_and_a_retry_is_no_turn(project, agent):
    filling = [Move("x " * 60_000, command="true"), FIXING._replace(tokens=125_000)]
    report = evaluate(project, agent, in_turn(Move(status=503), *filling, Move("denied")), 0)
    assert (verdicts(report), usage_of(report)) == (["pass"], (125_300, 40, 3))


@pytest.mark.parametrize("agent", installed(claude))
def test_a_sub_agent_is_paid_for_and_a_limit_on_turns_is_no_failed_call(project, agent):
    call = Move(tool=("Agent", {"description": "d", "prompt": "p", "run_in_background": False}))
    script = in_turn(call, Move("x", tokens=50_000), FIXING)
    report = evaluate(project, agent, script, 0, "--max-turns", "2")
    assert (verdicts(report), usage_of(report)[:2]) == (["fail"], (50_200, 30))
    assert report.runs[0].public_metrics["checkPassed"] == 1
