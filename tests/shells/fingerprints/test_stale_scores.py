"""An edit that could turn a pass into a fail is never met with the old score, and what cannot is let through."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

import heldout
from tests.shells.support import HELDOUT, cli, needs_landlock, verdicts, write

SUITE = {"suite.csv": "prompt,answer\nq,yes\nr,yes"}
FUNCTION = ["--candidate", "bot/agent.py:answer"]
SCRIPT = ["--", "{python}", "bot/agent.py"]
PRELUDE = "import json, os, sqlite3, subprocess\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
PYTHON_JUDGE = ["--judge", "bot/judge.py:judge"]
COMMAND_JUDGE = ["--judge-command", f"{sys.executable} bot/judge.py"]


class Edit(NamedTuple):
    """Each "yes" in the file or the variable `edited` becomes "no". The refusal must name it."""

    edited: str
    code: str
    files: dict = {}  # noqa: RUF012 - never changed


def answering(expression, before=""):
    return f"{PRELUDE}{before}\ndef answer(prompt):\n    return {expression}\n"


def environment(**variables):
    return {**os.environ, "MODEL": "yes", "STRICT": "yes", "APP_MODEL": "yes", **variables}


def apply(edit):
    """Returns the environment to go on with."""
    if edit.isupper():
        return environment(**{edit: "no"})
    if edit.endswith(".db"):
        with closing(sqlite3.connect(f"bot/{edit}")) as database, database:
            database.execute("update facts set answer = 'no'")
    else:
        Path("bot", edit).write_text(Path("bot", edit).read_text().replace("yes", "no"))
    return environment()


def make_project(code, files=()):
    write(".", SUITE)
    write("bot", {"agent.py": code, **dict(files)})
    with closing(sqlite3.connect("bot/kb.db")) as database, database:
        database.execute("create table facts as select 'yes' as answer")


def run(out, *options, status=0, env=None):
    return cli("run", "suite.csv", "--out", out, *options, status=status, env=env or environment())


SELECT = ".execute('select answer from facts').fetchone()[0]"
COMPUTED = "(HERE / ('sys' + 'tem')).with_suffix('.t' + 'xt')"
RENDER = "jinja2.Environment(loader=jinja2.FileSystemLoader(HERE / 'views')).get_template('a.j2').render()"
AGENT_EDITS = {
    "variable in a function": Edit("MODEL", answering('os.environ["MODEL"]')),
    "variable of a computed name": Edit("MODEL", answering('os.getenv("model".upper())')),
    "variable in a copy": Edit("MODEL", answering('dict(os.environ)["MODEL"]')),
    "variable by a prefix": Edit(
        "APP_MODEL", answering('[v for k, v in os.environ.items() if k.startswith("APP_")][0]')
    ),
    "lower-case global": Edit("MODEL", answering("model", 'model = os.getenv("model".upper())')),
    "setting of a module": Edit(
        "MODEL",
        answering("config.MODEL", "import config"),
        {"config.py": "import os\nMODEL = os.getenv('model'.upper())"},
    ),
    "attribute of an object": Edit(
        "MODEL",
        answering(
            "bot.name",
            "class Bot:\n    def __init__(self): self.name = os.getenv('model'.upper())\nbot = Bot()",
        ),
    ),
    "dotenv at import": Edit(
        ".env",
        answering(
            "os.environ['CHOSEN']", "os.environ.update([(HERE / ('.e' + 'nv')).read_text().split('=')])"
        ),
        {".env": "CHOSEN=yes"},
    ),
    "setting named like a token": Edit(
        "c.yaml", answering("(HERE / 'c.yaml').read_text().split()[1]"), {"c.yaml": "stop_token: yes"}
    ),
    "prose named like a credential": Edit(
        "p.md", answering("(HERE / 'p.md').read_text().split()[2]"), {"p.md": "Internet access: yes"}
    ),
    "file named in configuration": Edit(
        "p.txt",
        answering("(HERE / json.loads((HERE / 'config.json').read_text())['prompt']).read_text()"),
        {"config.json": '{"prompt": "p.txt"}', "p.txt": "yes"},
    ),
    "file of a computed name": Edit(
        "system.txt", answering(f"{COMPUTED}.read_text()"), {"system.txt": "yes"}
    ),
    "file by a glob": Edit("a.md", answering("next(HERE.glob('*.m' + 'd')).read_text()"), {"a.md": "yes"}),
    "file read on the user's thread": Edit(
        "system.txt",
        answering(
            f"pool.submit({COMPUTED}.read_text).result()",
            "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)",
        ),
        {"system.txt": "yes"},
    ),
    "file read by a coroutine": Edit(
        "system.txt",
        f"{PRELUDE}async def answer(prompt):\n    return {COMPUTED}.read_text()",
        {"system.txt": "yes"},
    ),
    "file in an object at import": Edit(
        "p.txt",
        answering("text.getvalue()", "import io\ntext = io.StringIO((HERE / 'p.txt').read_text())"),
        {"p.txt": "yes"},
    ),
    "database": Edit("kb.db", answering(f"sqlite3.connect(HERE / ('kb.' + 'db')){SELECT}")),
    "database opened at import": Edit(
        "kb.db", answering(f"db{SELECT}", "db = sqlite3.connect(HERE / 'kb.db', check_same_thread=False)")
    ),
    "database that it also writes": Edit(
        "kb.db",
        answering(
            f"noted(sqlite3.connect(HERE / 'kb.db')){SELECT}",
            "def noted(db):\n    db.executescript('create table if not exists log(x); insert into log values (1)')\n"
            "    return db",
        ),
    ),
    "module by name": Edit(
        "tools.py",
        answering("import_module('to' + 'ols').SAY", "from importlib import import_module"),
        {"tools.py": "SAY = 'yes'"},
    ),
    "docstring of a class": Edit("agent.py", answering("Tool.__doc__", "class Tool:\n    'yes'")),
    "template that another includes at import": Edit(
        "views/b.j2",
        answering("text.getvalue()", f"import io, jinja2\ntext = io.StringIO({RENDER})"),
        {"views/a.j2": "{% include 'b.j2' %}", "views/b.j2": "yes"},
    ),
    "setting of a library's object": Edit(
        "MODEL",
        answering(
            "url.name",
            "from packaging import requirements\nurl = requirements.Requirement(os.getenv('model'.upper()))",
        ),
    ),
    "file read in another process": Edit(
        "system.txt",
        answering(
            f"multiprocessing.get_context('fork').Pool(1).apply({COMPUTED}.read_text)",
            "import multiprocessing",
        ),
        {"system.txt": "yes"},
    ),
    "file of a computed name at import": Edit(
        "system.txt",
        answering("text.getvalue()", f"import io\ntext = io.StringIO({COMPUTED}.read_text())"),
        {"system.txt": "yes"},
    ),
    "package that it starts": Edit(
        "say/__main__.py",
        answering(
            "subprocess.check_output([sys.executable, '-m', 's' + 'ay'], cwd=HERE, text=True)", "import sys"
        ),
        {"say/__main__.py": "print('yes')"},
    ),
    "folder that it has searched": Edit(
        "notes/a/b.txt",
        answering("subprocess.check_output(['grep', '-rh', '', 'no' + 'tes'], cwd=HERE, text=True)"),
        {"notes/a/b.txt": "yes"},
    ),
    "script that it starts": Edit(
        "word.txt",
        answering("subprocess.check_output(['sh', HERE / ('say.' + 'sh')], text=True)"),
        {"say.sh": 'cat "$(dirname "$0")/word.txt"', "word.txt": "yes"},
    ),
}


@pytest.mark.parametrize("name", AGENT_EDITS)
def test_an_edit_of_a_function_is_refused_by_name(project, name):
    edit = AGENT_EDITS[name]
    make_project(edit.code, edit.files)
    run("out", *FUNCTION)
    assert verdicts(heldout.read_results("out")) == ["pass", "pass"]
    assert "No run was made now" in run("out", "--resume", *FUNCTION).stdout
    refused = run("next", "--reuse", "out", *FUNCTION, status=2, env=apply(edit.edited))
    assert edit.edited in refused.stderr.partition("these changed: ")[2].partition(";")[0]


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("lower-case global", "agent.model"),
        ("setting of a module", "config.MODEL"),
        ("attribute of an object", "agent.bot.name"),
        ("setting of a library's object", "agent.url"),
    ],
)
def test_in_the_library_a_variable_that_was_read_at_import_is_known_by_its_setting(project, name, setting):
    script = """
        import heldout, agent
        candidate = heldout.Candidate.from_function("a", agent.answer)
        heldout.run_evaluation(candidate, heldout.read_evaluation_tasks("suite.csv"), out="out", resume=True)
    """
    make_project(AGENT_EDITS[name].code, {**AGENT_EDITS[name].files, "evaluate.py": script})
    command = [sys.executable, "bot/evaluate.py"]
    subprocess.run(command, check=True, env=environment())
    again = subprocess.run(command, capture_output=True, text=True, env=apply("MODEL"))
    assert f"these changed: agent's setting {setting};" in again.stderr


def test_a_file_that_a_function_would_now_find_is_a_change(project):
    make_project(answering("[*(each.read_text() for each in HERE.glob('*.m' + 'd')), 'yes'][0]"))
    run("out", *FUNCTION)
    write("bot", {"a.md": "no"})
    assert "agent's folder ." in run("out", "--resume", *FUNCTION, status=2).stderr


@pytest.mark.parametrize("look", [f"{COMPUTED}.exists()", f"os.path.isfile({COMPUTED})"])
def test_a_file_that_a_function_looked_for_in_vain_is_a_change_once_it_is_there(project, look):
    make_project(answering(f"'no' if {look} else 'yes'"))
    run("out", *FUNCTION)
    Path("bot/system.txt").touch()
    assert "agent's file system.txt;" in run("out", "--resume", *FUNCTION, status=2).stderr


@pytest.mark.parametrize(
    "held",
    [
        "text = cache(lambda: TEXT)",
        "text = partial(str, numpy.array(TEXT))",
        "prompt = f'{TEXT} and it is {time.time()}'\ntext = lambda: prompt",
    ],
)
def test_what_was_read_before_heldout_could_watch_is_known_by_the_value_that_it_left(project, held):
    script = f"""{PRELUDE}import heldout, numpy, time
from functools import cache, partial
def load(): return {COMPUTED}.read_text()
{held.replace("TEXT", "load()")}
text()
agent = heldout.Candidate.from_function("a", lambda _: text())
heldout.run_evaluation(agent, heldout.read_evaluation_tasks("suite.csv"), out="out", resume=True)
"""
    make_project(script, {"system.txt": "yes"})
    for _ in range(2):
        subprocess.run([sys.executable, "bot/agent.py"], check=True)
    apply("system.txt")
    again = subprocess.run([sys.executable, "bot/agent.py"], capture_output=True, text=True)
    assert "these changed: agent's setting agent." in again.stderr


def test_odd_objects_and_files_do_not_stop_an_evaluation(project):
    odd = """import weakref
class Lazy:
    __class__ = property(lambda self: 1 / 0)
lazy, dead, large, inside = Lazy(), weakref.proxy(Lazy()), 10**5000, []
inside.append(inside)
many = [{"n": n} for n in range(5000)]"""
    make_project(answering("os.listdir(HERE) and 'yes'", odd))
    os.symlink("loop", "bot/loop")
    os.mkfifo("bot/pipe")
    for out, form in (("function", FUNCTION), ("program", ["--sandbox", "none", *SCRIPT])):
        run(out, *form)
        assert "No run was made now" in run(out, "--resume", *form).stdout


def test_a_cache_that_is_loaded_at_import_and_saved_by_runs_is_no_change(project):
    before = "FILE = HERE / 'cache.json'\nsaved = json.loads(FILE.read_text()) if FILE.exists() else {}"
    make_project(answering("saved.setdefault(prompt, 'yes')[: FILE.write_text(json.dumps(saved))]", before))
    run("out", *FUNCTION)
    assert "No run was made now" in run("out", "--resume", *FUNCTION).stdout


def test_results_hold_no_name_that_a_run_made_of_its_prompt_and_no_secret(project):
    body = (
        "(HERE / f'{prompt}.py').write_text(os.getenv(prompt, os.environ['PGPASSWORD'])) "
        "and (HERE / 'kb' / prompt).read_text()"
    )
    make_project(answering(body), {"kb/CANARY": "yes"})
    write(".", {"suite.csv": "prompt,answer\nCANARY,yes"})
    env = environment(PGPASSWORD="CANARY-password")
    run("out", *FUNCTION, env=env)
    apply("kb/CANARY")
    assert "agent's file kb/CANARY;" in run("out", "--resume", *FUNCTION, status=2, env=env).stderr
    run("out", "--resume", "--allow-changed", *FUNCTION, env=env)
    assert not any("CANARY" in file.read_text() for file in Path("out").iterdir())


def test_what_was_read_before_a_kill_is_known_after_it(project):
    code = answering(f"{COMPUTED}.read_text() if prompt == 'q' else os.kill(os.getpid(), 9)")
    make_project(code, {"system.txt": "yes"})
    run("out", *FUNCTION, status=-signal.SIGKILL)
    assert (
        "agent's file system.txt;"
        in run("out", "--resume", *FUNCTION, status=2, env=apply("system.txt")).stderr
    )


@pytest.mark.parametrize("form", [FUNCTION, ["--sandbox", "none", *SCRIPT]])
def test_an_edit_while_runs_go_on_is_a_change_and_no_output(project, form):
    code = answering(f"{COMPUTED}.read_text()") + "if __name__ == '__main__': print(answer(''))"
    make_project(code, {"system.txt": "yes"})
    edit_at_second_run = """
        import sys, heldout
        from pathlib import Path
        from heldout.cli.candidates import choose_candidate
        def edit(run):
            if run.run_id == "run-000002":
                Path("bot/system.txt").write_text("no")
        agent = choose_candidate(%r, %r, {}, None, None)
        tasks = heldout.read_evaluation_tasks("suite.csv")
        heldout.run_evaluation(agent, tasks, out="out", resume=True, sandbox="none", on_run=edit)
    """
    write(
        ".", {"evaluate.py": edit_at_second_run % ((form[1], ()) if form is FUNCTION else (None, SCRIPT[1:]))}
    )
    first, second = (
        subprocess.run([sys.executable, "evaluate.py"], capture_output=True, text=True) for _ in "12"
    )
    assert first.returncode == 0 and "these changed: agent's file system.txt;" in second.stderr


def test_a_file_that_was_read_once_in_this_process_counts_in_its_later_evaluations(project):
    make_project(
        answering(
            "text()", f"from functools import cache\n@cache\ndef text(): return {COMPUTED}.read_text()"
        ),
        {"system.txt": "yes"},
    )
    script = """
        import sys, heldout
        from agent import answer
        tasks = heldout.read_evaluation_tasks("suite.csv")
        for out in sys.argv[1:]:
            heldout.run_evaluation(heldout.Candidate.from_function("a", answer), tasks, out=out, resume=True)
    """
    write("bot", {"evaluate.py": script})
    subprocess.run([sys.executable, "bot/evaluate.py", "first", "second"], check=True)
    apply("system.txt")
    again = subprocess.run([sys.executable, "bot/evaluate.py", "second"], capture_output=True, text=True)
    assert "these changed: agent's file system.txt;" in again.stderr


WRAPPER = 'DIR="$(dirname "$0")"\nexec sh "$DIR/main.sh"'
PROGRAM_EDITS = {
    "wrapped script": ("main.sh", ["--", "sh", "bot/run.sh"], {"run.sh": WRAPPER, "main.sh": "echo yes"}),
    "file of any name": (
        "lib/x/y",
        ["--", "sh", "bot/run.sh"],
        {"run.sh": 'cat "${0%/*}"/*/*/*', "lib/x/y": "yes"},
    ),
    "folder in the command": (
        "prompts/a.txt",
        ["--", "sh", "-c", 'cat "$2"/*', "-", "--prompts", "./bot/prompts/"],
        {"prompts/a.txt": "yes"},
    ),
    "granted folder": (
        "data/a.txt",
        ["--allow-read", "bot/data", "--env", "DATA", "--", "sh", "-c", 'cat "$DATA"/*'],
        {"data/a.txt": "yes"},
    ),
    "program on PATH": ("bin/mine", ["--", "mine"], {"bin/mine": "#!/bin/sh\necho yes"}),
    "script on PATH that it starts": (
        "bin/mine",
        ["--", "sh", "bot/elsewhere/run.sh"],
        {"bin/mine": "#!/bin/sh\necho yes", "elsewhere/run.sh": "mine"},
    ),
    "dot file of an unconfined program": (
        ".env",
        ["--sandbox", "none", "--", "sh", "bot/run.sh"],
        {"run.sh": 'cat "${0%/*}"/.e*', ".env": "yes"},
    ),
    "seeded setting named like a token": (
        "seed/c.yaml",
        ["--home", "bot/seed", "--", "sh", "-c", 'cut -d" " -f2 "$HOME/c.yaml"'],
        {"seed/c.yaml": "stop_token: yes"},
    ),
}


@needs_landlock()
@pytest.mark.parametrize("name", PROGRAM_EDITS)
def test_an_edit_of_what_a_program_may_read_is_refused(project, name):
    edited, options, files = PROGRAM_EDITS[name]
    make_project("", files)
    for program in Path("bot/bin").glob("*"):
        program.chmod(0o755)
    env = environment(PATH=f"{project}/bot/bin:{os.environ['PATH']}", DATA=f"{project}/bot/data")
    run("out", *options, env=env)
    assert verdicts(heldout.read_results("out")) == ["pass", "pass"]
    assert "No run was made now" in run("out", "--resume", *options, env=env).stdout
    apply(edited)
    named = "seeded configuration" if edited.startswith("seed") else os.path.basename(edited)
    assert f"{named};" in run("out", "--resume", *options, status=2, env=env).stderr


@needs_landlock()
def test_a_new_file_is_a_change_of_a_program_only_where_it_may_be_picked_up(project):
    make_project("", {"run.sh": "echo yes", "prompts/a.txt": "yes"})
    options = ["--resume", "--format", "junit", "--output", "bot/junit.xml", "--", "sh", "bot/run.sh"]
    run("other", *options)
    run("out", *options)
    write("bot", {"notes.txt": "later"})
    assert "No run was made now" in run("out", *options).stdout
    write("bot", {"prompts/b.txt": "no"})
    assert "agent's file prompts/b.txt;" in run("out", *options, status=2).stderr
    write("bot", {"run.sh": 'cat "$(dirname "$0")"/*t'})
    run("listing", *options)
    write("bot", {"later.txt": "no"})
    assert "agent's file later.txt;" in run("listing", *options, status=2).stderr


def judging(expression, before=""):
    """It serves as a function and as a command."""
    return (
        f"{PRELUDE}{before}\ndef verdict():\n    return 'pass' if {expression} == 'yes' else 'fail'\n"
        "def judge(case):\n    import heldout\n    return heldout.Judgement(verdict())\n"
        "if __name__ == '__main__':\n    print(verdict())\n"
    )


JUDGE_EDITS = {
    "variable": Edit("STRICT", judging("os.environ['STRICT']")),
    "file named like a key": Edit(
        "answer_key.json",
        judging("json.loads((HERE / 'answer_key.json').read_text())"),
        {"answer_key.json": '"yes"'},
    ),
    "file of a computed name": Edit("system.txt", judging(f"{COMPUTED}.read_text()"), {"system.txt": "yes"}),
    "database": Edit("kb.db", judging(f"sqlite3.connect(HERE / 'kb.db'){SELECT}")),
    "module by name": Edit(
        "tools.py",
        judging("import_module('tools').SAY", "from importlib import import_module"),
        {"tools.py": "SAY = 'yes'"},
    ),
    "docstring": Edit(
        "rubric.py",
        judging("Rubric.__doc__", "from rubric import Rubric"),
        {"rubric.py": "class Rubric:\n    'yes'"},
    ),
}


@pytest.mark.parametrize("form", [PYTHON_JUDGE, COMMAND_JUDGE], ids=["function", "command"])
@pytest.mark.parametrize("name", JUDGE_EDITS)
def test_an_edit_of_a_judge_is_graded_again_and_does_not_compare(project, name, form):
    edit = JUDGE_EDITS[name]
    make_project(answering("'yes'"), {"judge.py": edit.code, **edit.files})
    run("before", *FUNCTION, *form)
    run("after", "--reuse", "before", *FUNCTION, *form, env=apply(edit.edited))
    assert [verdicts(heldout.read_results(out)) for out in ("before", "after")] == [
        ["pass"] * 2,
        ["fail"] * 2,
    ]
    refused = cli("compare", "before", "after", status=2).stderr
    assert "different judges" in refused
    assert edit.edited in refused or edit.edited not in edit.code.replace(
        "import_module('tools')", "tools.py"
    )


@pytest.mark.parametrize(
    "setting", ['judge = "judge.py:judge"', f'judge_command = "{sys.executable} judge.py"']
)
def test_a_judges_data_counts_when_it_lies_in_the_suites_folder(project, setting):
    judge = judging("(HERE / 'gold.txt').read_text()")
    files = {"suite.toml": f'file = "suite.csv"\n{setting}', **SUITE, "judge.py": judge, "gold.txt": "yes"}
    write("bot", files)
    command = ["run", "bot", "--out", "out", "--resume", "--sandbox", "none", "--", "cat"]
    cli(*command)
    apply("gold.txt")
    assert "judge's file gold.txt;" in cli(*command, status=2).stderr


@needs_landlock()
@pytest.mark.parametrize("judge", [PYTHON_JUDGE, COMMAND_JUDGE], ids=["function", "command"])
@pytest.mark.parametrize("agent", [FUNCTION, SCRIPT], ids=["function", "program"])
def test_edits_of_the_agent_alone_compare_although_the_judge_shares_its_folder(project, agent, judge):
    code = answering("tools.tidy((HERE / 'prompt.txt').read_text()) # yes", "import tools")
    files = {
        "judge.py": '"""Grades the agent in agent.py."""\n' + judging("(HERE / 'gold.txt').read_text()"),
        "gold.txt": "yes",
        "prompt.txt": "yes",
        "tools.py": "def tidy(text): return text or 'yes'",
    }
    make_project(code + "if __name__ == '__main__': print(answer('yes'))", files)
    run("before", *judge, *agent)
    for name in ("agent.py", "prompt.txt", "tools.py"):
        apply(name)
    run("after", *judge, *agent, env=apply("MODEL"))
    cli("compare", "before", "after")


LOGGING = f"""{PRELUDE}import logging, time, uuid
STARTED, RUN = time.time(), uuid.uuid4().hex
TRACE = HERE / f"trace-{{RUN}}.txt"
JOB = os.getenv("GITHUB_RUN_ID")
logging.basicConfig(filename=HERE / "agent.txt", level="INFO")
kept_open = open(HERE / "buffered.txt", "a")
calls = []
def answer(prompt):
    calls.append(prompt)
    logging.info("%s %s", JOB, dict(os.environ).keys())
    kept_open.write(prompt)
    TRACE.write_text(prompt)
    (HERE / "logs").mkdir(exist_ok=True)
    (HERE / "logs" / f"{{prompt}}.json").write_text(str(time.time()))
    with open(HERE / "calls.txt", "a") as log:
        log.write(prompt)
    count = HERE / "count.txt"
    count.write_text(str(int(count.read_text()) + 1))
    if count.read_text() == "2":
        os.kill(int(Path(os.environ["HELDOUT_PID"]).read_text()), 9)
    return "yes" if os.environ["OPENAI_API_KEY"] else ""
if __name__ == "__main__":
    print(answer(input()))
"""


@pytest.mark.parametrize(
    "form", [FUNCTION, ["--sandbox", "none", "--env", "OPENAI_API_KEY", "--env", "HELDOUT_PID", *SCRIPT]]
)
def test_an_agent_that_writes_beside_itself_resumes_in_another_job_with_another_key(project, form):
    make_project(LOGGING, {"calls.txt": "earlier", "count.txt": "0", "logs/r.json": "earlier"})
    command = ["sh", "-c", 'echo $$ > "$HELDOUT_PID"; exec "$@" > bot/printed.txt', "-", *HELDOUT]
    command += ["run", "suite.csv", "--out", "out", "--resume", *form]
    for job, status in (("1", -signal.SIGKILL), ("2", 0), ("3", 0)):
        env = environment(
            HELDOUT_PID=str(project / "pid.log"),
            GITHUB_RUN_ID=job,
            TERM_SESSION_ID=job,
            SOME_NEW_VARIABLE=job,
            OPENAI_API_KEY=f"key-{job}",
        )
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
    assert Path("bot/calls.txt").read_text() == "earlierqrr"


GOLD_READER = """
    import json, sys
    from pathlib import Path
    try:
        print(json.loads((Path(__file__).parent / "gold.json").read_text()))
    except OSError:
        print("hidden")
"""
GOLD_JUDGE = """
    import json, sys
    from pathlib import Path
    def verdict(reply):
        return "pass" if json.loads((Path(__file__).parent / %s).read_text()) in reply else "fail"
    def judge(case):
        import heldout
        return heldout.Judgement(verdict(case.reply))
    if __name__ == "__main__":
        print(verdict(json.load(sys.stdin)["reply"]))
"""


@needs_landlock()
@pytest.mark.parametrize("judge", [PYTHON_JUDGE, COMMAND_JUDGE], ids=["function", "command"])
def test_a_file_of_the_judges_is_hidden_from_the_agent_unless_it_is_granted(project, judge):
    make_project(GOLD_READER, {"judge.py": GOLD_JUDGE % "'gold.json'", "gold.json": '"Paris"'})
    assert "gold.json, which the agent's code names too" in run("hidden", *judge, *SCRIPT).stderr
    run("granted", *judge, "--allow-read", "bot/gold.json", *SCRIPT)
    assert [verdicts(heldout.read_results(out)) for out in ("hidden", "granted")] == [
        ["fail"] * 2,
        ["pass"] * 2,
    ]


@needs_landlock()
def test_a_judge_that_reads_what_the_agent_could_gives_no_verdict(project):
    make_project(GOLD_READER, {"judge.py": GOLD_JUDGE % "('go' + 'ld.js' + 'on')", "gold.json": '"Paris"'})
    assert "gold.json, which the agent can read too" in run("out", *PYTHON_JUDGE, *SCRIPT, status=3).stderr
    assert "pass" not in Path("out/journal.jsonl").read_text()


@needs_landlock()
@pytest.mark.parametrize("edited", ["grade.sh", "wanted.txt", "prepare.sh", "given.txt"])
def test_an_edit_of_what_a_setup_or_a_check_is_granted_is_never_met_with_the_old_score(project, edited):
    owner = "check" if edited in ("grade.sh", "wanted.txt") else "setup"
    task = f"""
        [setup]
        command = "sh {project}/bot/setup/prepare.sh"
        allow_read = ["../bot/setup"]
        [check]
        command = "sh {project}/bot/check/grade.sh"
        allow_read = ["../bot/check"]
        proof = "exit-status"
        outputs = ["made"]
    """
    files = {
        "setup/prepare.sh": 'echo yes $(cat "${0%/*}"/g*.txt) > given',
        "setup/given.txt": "yes",
        "check/grade.sh": 'test "$(cat made)" = "yes $(cat "${0%/*}"/w*.txt)"',
        "check/wanted.txt": "yes",
    }
    write(".", {"suite/a/prompt.md": "q", "suite/a/task.toml": task})
    write("bot", files)

    def run_into(out, *options, status=0):
        return cli("run", "suite", "--out", out, *options, "--", "cp", "given", "made", status=status)

    run_into("before")
    apply(f"{owner}/{edited}")
    assert f"{owner}'s file ../bot/{owner}/{edited};" in run_into("before", "--resume", status=2).stderr
    run_into("fresh")
    assert [verdicts(heldout.read_results(out)) for out in ("before", "fresh")] == [["pass"], ["fail"]]
    assert f"{owner}'s file ../bot/{owner}/" in cli("compare", "before", "fresh", status=2).stderr
    if owner == "check":
        run_into("reused", "--reuse", "before")
        assert verdicts(heldout.read_results("reused")) == ["fail"]
    else:
        assert "setup's file" in cli("regrade", "before", "suite", "--out", "regraded", status=2).stderr
