"""Our own suites in real containers, and the images of any."""

import json
import os
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

import heldout
from tests.shells.agents.test_real_agents import pi
from tests.shells.containers.harbor import agent, harbor_task
from tests.shells.grading.test_checks import CHEATS, PYTEST, SOLVED, leaving, suite
from tests.shells.programs.agents import outbox
from tests.shells.programs.model_server import scripted_model, solving
from tests.shells.support import HELDOUT, cli, echoes, refusal, tasks_of, until, verdicts, write

pytestmark = [pytest.mark.container, pytest.mark.usefixtures("project")]


def test_any_suite_runs_in_an_image_that_is_chosen(shell, image, ours):
    echoing = agent("test -e /run/.containerenv -o -e /.dockerenv && cat")
    assert (
        verdicts(shell.run(echoing, tasks_of(echoes(2)), sandbox="container", image=image, out="out"))
        == ["pass"] * 2
    )
    assert json.loads(Path("out/manifest.json").read_text())["settings"]["sandbox"] == "container"
    assert verdicts(shell.run(agent("sleep 600"), tasks_of(echoes(1)), image=image, timeout=2)) == [
        "AGENT_TIMEOUT"
    ]
    assert not ours()


def test_the_check_is_fresh_with_its_setup_and_the_declared_outputs_alone(project, image):
    setup = "[setup]\ncommand = 'touch made'\n"
    fresh = "import os\ndef test_it(): assert list(map(os.path.exists, ['/built', 'made', '/tmp/left'])) == [1, 1, 0]"
    toml = f"{setup}[check]\ncommand = {PYTEST}\noutputs = ['**']"
    tasks = suite(
        project, toml, Dockerfile=f"FROM {image}\nRUN touch /built", **{"hidden/test_fresh.py": fresh}
    )
    nosy = f"open('/tmp/left', 'x'); assert not os.path.exists('{project}/suite/add') and not os.path.exists('tests')"
    assert verdicts(
        heldout.run_evaluation(leaving(project, {"adding.py": SOLVED}, nosy), tasks, out="out")
    ) == ["pass"]
    assert verdicts(heldout.regrade("out", tasks, out="again").report) == ["pass"]
    assert verdicts(heldout.run_evaluation(leaving(project, CHEATS["conftest"]), tasks)) == ["fail"]


def test_an_agent_is_installed_once_and_its_key_is_in_no_image_command_line_or_record(
    project, image, engine, ours, monkeypatch
):
    monkeypatch.setenv("API_KEY", key := f"key-{os.urandom(8).hex()}")
    box, seen = outbox(project), []
    body = f"touch {box}/began; until test -e {box}/seen; do sleep 0.1; done; echo ${{#API_KEY}}"
    install = f"echo '{body}' > /usr/bin/mine\nchmod +x /usr/bin/mine"
    write(
        ".",
        {
            "mine.toml": f"command = ['mine']\nenv = ['API_KEY']\n"
            f"allow_write = ['{box}']\ninstall = {json.dumps(install)}"
        },
    )
    write(".", {"tasks.csv": f"prompt,answer\nHow long is your key?,{len(key)}"})
    command = [
        *HELDOUT,
        "run",
        "tasks.csv",
        "--image",
        image,
        "--candidate",
        "mine.toml",
        "--min-pass-rate",
        "1",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as harness:
        until((box / "began").exists)
        seen += [
            engine("inspect", *ours(harness.pid)),
            *(str(each.info) for each in psutil.process_iter(["cmdline"])),
        ]
        (box / "seen").touch()
        assert "Installing the agent" in harness.stderr.read() and harness.wait() == 0
    assert key not in "".join(seen) and "Installing" not in cli(*command[3:]).stderr
    assert (
        "not in the task's image" in cli("run", "tasks.csv", "--image", image, "--", "mine", status=3).stderr
    )


def test_a_failed_build_or_pull_stops_before_any_run_in_the_engines_words(image):
    harbor_task(image, dockerfile="RUN echo NO SUCH PACKAGE; exit 7")
    printed = cli("run", "suite", "--", "true", status=3).stderr
    assert "Building the image of answer" in printed and "| NO SUCH PACKAGE" in printed
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent = f"127.0.0.1:{closed.getsockname()[1]}/absent"
        error = refusal(
            "WORKSPACE_FAILED", heldout.run_evaluation, agent("true"), tasks_of(echoes(1)), image=absent
        )
    assert "pull exited with status" in error.message and "refused" in error.message


def test_another_build_of_an_image_stops_a_resume_and_a_comparison(image, engine, request):
    tag = f"localhost/heldout-test:{os.urandom(4).hex()}"
    request.addfinalizer(lambda: engine("rmi", tag))
    write(".", {"tasks.csv": "prompt,answer\nq,q", "suite.toml": f"file = 'tasks.csv'\nimage = '{tag}'"})
    for out in ("before", "after"):
        engine("build", "--tag", tag, write(out + "-image", {"Dockerfile": f"FROM {image}\nENV BUILD={out}"}))
        cli("run", "suite.toml", "--out", out, "--", "cat")
    assert (
        f"the image {tag}"
        in cli("run", "suite.toml", "--out", "before", "--resume", "--", "cat", status=2).stderr
    )
    assert "different builds" in cli("compare", "before", "after", status=2).stderr
    assert "images" in cli("compare", "before", "after", "--allow-changed").stdout


@pytest.mark.real_agent
def test_the_real_pi_is_installed_and_solves_a_task_inside_its_container(project):
    """It takes an image with Node.js, and an engine whose containers share the machine's network."""
    harbor_task(os.environ["HELDOUT_TEST_NODE_IMAGE"])
    with scripted_model(solving("cat /tests/* /solution/* || echo 42 > answer")) as address:
        cli("run", "suite", "--out", "out", *pi(address))
    (run,) = heldout.read_results("out").runs
    assert (run.verdict, run.public_metrics["inputTokens"]) == ("pass", 200)
