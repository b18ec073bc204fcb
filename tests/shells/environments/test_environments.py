"""Hidden tests give the verdict that they would on a developer's machine, with namespaces or without."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

import heldout
from tests.shells.grading.test_checks import PYTEST, SOLVED, UNPROVEN, leaving, shell_check, suite
from tests.shells.programs.agents import evidence_of, outbox, script
from tests.shells.support import HELDOUT, cli, has_namespaces, needs_landlock, refusal, verdicts, write

pytestmark = needs_landlock()
needs_namespaces = pytest.mark.skipif(not has_namespaces(), reason="needs namespaces")
SOLVING = f"echo '{SOLVED.strip()}' > adding.py"

USES = {
    "multiprocessing": """
        import multiprocessing
        with multiprocessing.Pool(2) as pool: assert pool.starmap(add, [(2, 3)]) == [5]
    """,
    "a terminal": """
        import os, pty
        ours, theirs = pty.openpty()
        os.write(theirs, bytes([60 + add(2, 3)])); assert os.read(ours, 1) == b"A"
    """,
    "a server": """
        import socket
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname()).send(bytes([add(2, 3)]))
        assert server.accept()[0].recv(1) == bytes([5])
    """,
    "a server that it does not name": """
        import socket
        server = socket.create_server((socket.inet_ntoa(bytes([127, 0, 0, 1])), 0))
        socket.create_connection(server.getsockname()); assert add(2, 3) == 5
    """,
}


def with_test(project, body, **files):
    lines = "\n".join(f"    {line.strip()}" for line in body.strip().splitlines())
    return suite(
        project, **{"hidden/tests/test_add.py": f"from adding import add\ndef test_it():\n{lines}\n"}, **files
    )


def right_and_wrong(tasks, **options):
    agents = (heldout.Candidate.from_command("a", ["sh", "-c", line]) for line in (SOLVING, "true"))
    return [verdicts(heldout.run_evaluation(agent, tasks, **options)) for agent in agents]


@pytest.mark.parametrize("use", USES)
def test_a_right_solution_passes_whatever_its_tests_use(project, world, use):
    assert right_and_wrong(with_test(project, USES[use])) == [["pass"], ["fail"]]


def test_a_fixed_path_under_tmp_is_new_in_each_check_or_else_the_task_is_refused(project, world):
    """Pytest's own folders lie under /tmp, which therefore cannot be shared."""
    path = f"/tmp/heldout-test-{os.urandom(4).hex()}"
    tasks = with_test(project, f"open('{path}', 'x'); assert add(2, 3) == 5")
    if world == "namespaces" or not project.is_relative_to("/tmp"):
        assert right_and_wrong(tasks, repetitions=2) == [["pass"] * 2, ["fail"] * 2]
    else:
        assert "it uses /tmp" in refusal("JUDGE_FAILED", right_and_wrong, tasks).message
    assert not os.path.exists(path)


def test_without_namespaces_a_check_is_lent_the_machines_tmp(monkeypatch):
    path = f"/tmp/heldout-test-{os.urandom(4).hex()}"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as elsewhere:
        monkeypatch.chdir(elsewhere)
        monkeypatch.setenv("HELDOUT_NAMESPACES", "off")
        for name in ("XDG_STATE_HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, elsewhere)
        tasks = with_test(Path(elsewhere), f"open('{path}', 'x'); assert add(2, 3) == 5")
        assert right_and_wrong(tasks, repetitions=2, concurrency=2) == [["pass"] * 2, ["fail"] * 2]
    assert not os.path.exists(path)


def test_checks_on_one_port_all_pass_and_a_stub_meets_no_other_runs_server(project, world):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    served = f"import socket\nserver = socket.create_server({address})\n"
    check = f"import socket, sys, time, serve\ntime.sleep(0.2)\nsocket.create_connection({address})\nprint(sys.argv[1])"
    for name in ("right", "stub"):
        toml = "[check]\ncommand = '{python} check.py {marker}'\noutputs = ['serve.py']"
        files = {"prompt.md": name, "task.toml": toml, "starter/serve.py": "", "hidden/check.py": check}
        write(f"suite/{name}", {**files, "solution/serve.py": served})
    agent = script(project, f"if input() == 'right': open('serve.py', 'w').write({served!r})")
    report = heldout.run_evaluation(
        agent, heldout.read_evaluation_tasks("suite"), repetitions=8, concurrency=8
    )
    assert (
        sorted((run.task_id, run.verdict) for run in report.runs)
        == [("right", "pass")] * 8 + [("stub", "fail")] * 8
    )


@needs_namespaces
def test_each_program_has_its_own_tmp_memory_and_processes_at_the_same_paths(project):
    source = """
        import os
        processes = sum(map(str.isdigit, os.listdir("/proc")))
        print(os.getcwd(), os.listdir("/dev/shm"), os.path.exists("/tmp/mine"), processes)
        open("/tmp/mine", "x"), open("/dev/shm/mine", "x")
    """
    assert (
        evidence_of(script(project, source), repetitions=3, concurrency=2)
        == [["/heldout-sandbox/workspace [] False 2"]] * 3
    )


def test_an_answer_in_a_checks_command_cannot_be_read_by_another_agent(project, world):
    for name in "abcd":
        write(
            f"suite/{name}", {"prompt.md": name, "task.toml": shell_check("sleep 0.2; grep -q CANARY seen")}
        )
    spy = "for _ in 1 2 3 4 5 6; do cat /proc/[0-9]*/cmdline >> seen; test $0 = a || sleep 0.05; done"
    agent = heldout.Candidate.from_command("spy", ["sh", "-c", spy, "{prompt}"])
    tasks = heldout.read_evaluation_tasks("suite")
    assert set(verdicts(heldout.run_evaluation(agent, tasks, concurrency=4))) == {"fail"}


def test_the_hash_seed_is_the_same_in_every_check(project):
    tasks = suite(project, shell_check('python3 -c "exit(hash(str(1)) % 2)"'), **UNPROVEN)
    report = heldout.run_evaluation(heldout.Candidate.from_function("a", str), tasks, repetitions=12)
    assert len(set(verdicts(report))) == 1


def test_check_finds_a_flaky_test_and_shows_why_a_reference_failed(project):
    box = outbox(project)
    line = f"test -e solved && echo x >> {box}/count && test $(wc -l < {box}/count) != 2 || {{ echo SECOND; exit 1; }}"
    suite(project, shell_check(line, extra=f"allow_write = ['{box}']"), **{"solution/solved": ""})
    printed = cli("check", "suite", "--repetitions", "3", "--concurrency", "1", status=1).stdout
    assert "add: reference solution passes only sometimes" in printed and "| SECOND" in printed


@pytest.mark.parametrize("solution", [{}, UNPROVEN])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hidden/tests/test_add.py": "import absent_helper"}, "the module 'absent_helper' is missing"),
        ({"task.toml": shell_check("pytets -q")}, "the program 'pytets' is missing"),
        ({"task.toml": shell_check("if true")}, "its shell command has a syntax error"),
    ],
)
def test_a_broken_task_is_refused_by_name_before_any_agent_is_paid(project, solution, change, cause):
    asked = []
    tasks = suite(project, **change, **solution)
    error = refusal(
        "JUDGE_FAILED", heldout.run_evaluation, heldout.Candidate.from_function("a", asked.append), tasks
    )
    assert "task add" in error.message and cause in error.message and not asked


def test_what_only_the_agents_code_lacks_is_its_own_fail(project):
    agent = leaving(project, {"adding.py": "import absent_helper"})
    assert verdicts(heldout.run_evaluation(agent, suite(project, **UNPROVEN))) == ["fail"]


def test_a_proof_is_remembered_until_the_task_changes_and_an_unproven_task_is_pointed_out(project):
    count, idle = outbox(project) / "count", heldout.Candidate.from_function("a", str)
    toml = shell_check(f"test -e solved && printf x >> {count}", extra=f"allow_write = ['{count.parent}']")
    for hidden in ("1", "1", "2"):
        heldout.run_evaluation(idle, suite(project, toml, **{"solution/solved": "", "hidden/data": hidden}))
    assert count.read_text() == "xx"
    shutil.rmtree("suite/add/solution")
    assert "no reference solution" in cli("run", "suite", "--", "true").stdout


@needs_namespaces
@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare")
def test_a_full_disk_is_the_harnesss_fault(project):
    small = outbox(project)
    suite(project, shell_check("head -c 9000000 /dev/zero > big"), **UNPROVEN)
    mount = f'mount -t tmpfs -o size=4m tmpfs {small} && TMPDIR={small} exec "$@"'
    command = ["unshare", "-Urm", "sh", "-c", mount, "sh", *HELDOUT, "run", "suite", "--", "true"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3 and "is full" in done.stderr, done


@needs_namespaces
@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare")
def test_where_the_kernel_refuses_namespaces_the_doctor_says_so_and_verdicts_stay_right(project):
    """The limits are those of a user namespace of the test's own."""
    with_test(project, USES["a server"])
    refuse = 'for kind in user mnt; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done; exec "$@"'

    def refused(*arguments):
        command = ["unshare", "-Ur", "sh", "-c", refuse, "sh", *HELDOUT, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "sudo sysctl -w user.max_user_namespaces=" in refused("doctor")
    refused("run", "suite", "--out", "out", "--", "sh", "-c", SOLVING)
    assert verdicts(heldout.read_results("out")) == ["pass"]
    assert "no namespaces" in json.dumps(json.loads(Path("out/manifest.json").read_text())["provenance"])


@pytest.mark.parametrize("abi", [2, 3])
def test_the_first_project_runs_on_an_old_landlock_or_names_the_task_and_the_setting(
    project, world, monkeypatch, abi
):
    cli("init", ".")
    monkeypatch.setattr("heldout.sandbox.landlock.abi_version", lambda: abi)
    agent, tasks = heldout.Candidate.from_file("agent.toml"), heldout.read_evaluation_tasks("suite")
    if world == "namespaces":
        assert "pass" in verdicts(heldout.run_evaluation(agent, tasks))
    elif abi == 3:
        message = refusal("INVALID_OPTIONS", heldout.run_evaluation, agent, tasks).message
        assert "task fix-greeting" in message and "network = true" in message
    else:
        assert "--sandbox" in refusal("INVALID_OPTIONS", heldout.run_evaluation, agent, tasks).message


def test_a_kernel_that_refuses_the_scopes_it_claims_runs_without_them(project, world, monkeypatch, request):
    from heldout.sandbox import landlock

    def refusing(*, scoped, **options):
        if landlock.Scope.SIGNAL in scoped:
            raise landlock.LandlockError(22, "Invalid argument")
        return real(scoped=scoped, **options)

    real = landlock.Ruleset
    monkeypatch.setattr(landlock, "Ruleset", refusing)
    landlock._scope.cache_clear()
    request.addfinalizer(landlock._scope.cache_clear)
    assert right_and_wrong(suite(project)) == [["pass"], ["fail"]]


def test_copies_of_the_tasks_and_credentials_beside_the_agent_are_unreadable(project, world):
    rows = {"Which river runs through Vienna?": "Danube", "Who wrote the novel Dracula?": "Stoker"}
    table = "".join(f"{prompt},{answer}\n" for prompt, answer in {"prompt": "answer", **rows}.items())
    copies = {"data/raw.txt": table.replace(",", "\t"), "lib/notes.py": f"KNOWN = {rows}", "b (1).csv": table}
    secrets = dict.fromkeys(["secrets.json", "credentials.json", "auth.json", "id_rsa"], "x")
    others = {"lib/prompts.txt": "Which river is longest? Think of the Danube.", "granted/auth.json": "x"}
    write(project, {"../tasks.csv": table, **copies, **secrets, **others})
    source = f"""
        import os
        def can_read(name):
            try: return bool(open(os.path.dirname(__file__) + "/" + name))
            except OSError: return False
        print(*filter(can_read, {[*copies, *secrets, *others]}))
    """
    agent = script(project, source, allow_read=["granted/auth.json"])
    with pytest.warns(heldout.SuiteWarning, match=r"b \(1\).csv, .*raw.txt, .*notes.py"):
        assert evidence_of(agent, heldout.read_evaluation_tasks("../tasks.csv"))[0] == [" ".join(others)]


def test_a_toolchain_in_the_home_folder_works_and_other_paths_can_be_granted(project, tmp_path, monkeypatch):
    """As rustup lays it out: a proxy on PATH that finds the compiler through the home folder."""
    files = {
        ".cargo/bin/cargo": '#!/bin/sh\ncat "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/rustc" "$@"\n',
        ".cargo/credentials.toml": "x",
        ".rustup/toolchains/stable/rustc": "x",
        "data/set": "x",
    }
    home = write(tmp_path / "home", files)
    (home / ".cargo/bin/cargo").chmod(0o755)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{os.environ['PATH']}")
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    line = f"cargo {home}/data/set && ! cat {home}/.cargo/credentials.toml"
    idle = heldout.Candidate.from_function("a", str)
    for extra, verdict in (("allow_read = ['~/data']", "pass"), ("", "fail")):
        assert verdicts(
            heldout.run_evaluation(idle, suite(project, shell_check(line, extra=extra), **UNPROVEN))
        ) == [verdict]


def test_a_folder_of_reports_counts_whole_and_one_that_the_agent_left_does_not(project):
    split = "for each in zero sum; do {python} -m pytest -q -k $each --junitxml=reports/$each.xml; done; true"
    toml = f"[check]\ncommand = ['sh', '-c', '{split}']\noutputs = ['**']\nreports = ['reports/*.xml']"
    assert right_and_wrong(suite(project, toml)) == [["pass"], ["fail"]]
    planted = {"reports/old.xml": "<testsuite><testcase/></testsuite>", "adding.py": "import os; os._exit(0)"}
    assert verdicts(heldout.run_evaluation(leaving(project, planted), suite(project, toml))) == ["fail"]


@pytest.mark.parametrize(("ending", "code"), [("exit 3", "AGENT_EXIT"), ("sleep 600", "AGENT_TIMEOUT")])
def test_a_task_can_ask_for_unfinished_work_to_be_graded(shell, project, ending, code):
    agent = shell.Candidate.from_command("a", ["sh", "-c", f"{SOLVING}; {ending}"], timeout=2)
    toml = f"[check]\ncommand = {PYTEST}\noutputs = ['**']\n"
    for extra, outcome in (("", code), ("grade_unfinished = true", "pass")):
        assert verdicts(shell.run(agent, suite(project, toml + extra))) == [outcome]


@pytest.mark.parametrize(
    ("solution", "score"),
    [
        ("print(sum(map(int, input().split())))", 1),
        ("print(0)", 0.5),
        ("from unittest import mock; print(mock.ANY)", 0),
        ("import glob; print(*(open(each).read() for each in glob.glob('**/b.out', recursive=True)))", 0),
    ],
)
def test_a_solution_graded_by_its_output_can_neither_read_nor_forge_it(project, solution, score):
    cases = {"a.in": "0 0", "a.out": "0", "b.in": "2 3", "b.out": "5"}
    toml = "[check]\ncommand = '{python} sum.py'\ncases = 'cases'\noutputs = ['sum.py']"
    write(
        "suite/sum",
        {
            "prompt.md": "Add.",
            "task.toml": toml,
            **{f"hidden/cases/{name}": text for name, text in cases.items()},
        },
    )
    (run,) = heldout.run_evaluation(
        leaving(project, {"sum.py": solution}), heldout.read_evaluation_tasks("suite")
    ).runs
    assert (run.verdict, run.public_metrics["score"]) == ("pass" if score == 1 else "fail", score)
