"""Damaged files give a valid value or a typed refusal. HELDOUT_FUZZ_SECONDS runs each reader for that long."""

import gzip
import io
import os
import random
import time
from collections import Counter

import pytest

import heldout
from heldout.agents.program import READY
from heldout_core import ErrorCode, EvaluationError, parse_evaluation_report, serialize_evaluation_report
from heldout_core.errors import unwrap
from heldout_core.programs.output import ParsedOutput, parse_block, runtime_output
from heldout_core.programs.rewards import read_rewards, reward_judgement
from heldout_core.programs.settings import read_candidate_file, read_command_settings
from heldout_core.programs.tested import junit_results
from heldout_core.reports.records import Provenance
from heldout_core.reports.results_folder import (
    JOURNAL_HEADER,
    Manifest,
    StoredSettings,
    journal_line,
    manifest_text,
    parse_journal,
    parse_manifest,
)
from heldout_core.suites.identity import suite_aspects
from heldout_core.suites.rules import validate_tasks
from heldout_core.suites.task import TaskStep, Verifier
from tests.core.fuzz.damage import damaged
from tests.core.reports.samples import FIXTURES, GOLDEN
from tests.shells.support import write

SECONDS = float(os.environ.get("HELDOUT_FUZZ_SECONDS", 0))
CASES = 300
RUNS = heldout.parse_evaluation_report(GOLDEN).runs
SETTINGS = StoredSettings(
    tasks=3,
    repetitions=1,
    concurrency=1,
    timeout=1.5,
    cleanup_timeout_ms=1000,
    limits="standard",
    sandbox=None,
)
MANIFEST = Manifest(
    format_version=1,
    candidate_id="adder",
    suite_digest="sha256:00",
    settings=SETTINGS,
    provenance=Provenance(planned_rounds=2),
    fingerprints={"prompts": "sha256:01"},
)
ROWS = [b'{"id":"a","prompt":"word?","answer":42}', b'{"id":7,"prompt":"q","answer":["x","word"]}']


def read_suite(data, path):
    if path.suffix == ".gz":  # every other file is damaged on the outside as well
        packed = gzip.compress(data, mtime=0)
        data = damaged(packed, random.Random(data)) if len(data) % 2 else packed
    path.write_bytes(data)
    tasks = heldout.read_evaluation_tasks(path, skip_unsupported=True)
    assert validate_tasks(tasks, heldout.STANDARD_LIMITS).value_or(None) == tasks


def read_folder(data, path):
    """The file is one of a task in our own form, or in Harbor's."""
    ours = {
        "prompt.md": "q",
        "task.toml": "",
        "hidden/cases/1.in": "1",
        "hidden/cases/1.out": "1",
        "starter/a": "a",
    }
    harbors = dict.fromkeys(["steps/a/instruction.md", "tests/test.sh", "environment/Dockerfile"], "x")
    suite = write(path.parent / "suite/a", harbors if path.name == "harbor.toml" else ours).parent
    (suite / ("suite.toml" if path.name == "suite.toml" else "a/task.toml")).write_bytes(data)
    try:
        tasks = heldout.read_evaluation_tasks(suite)
    except EvaluationError as error:  # a suite's settings are options
        raise EvaluationError(ErrorCode.INVALID_FIXTURE, "") if error.code.is_bad_input else error from None
    assert validate_tasks(tasks).value_or(None) == tasks and suite_aspects(tasks)


def read_candidate(data, _):
    for settings in unwrap(read_candidate_file(data.decode(errors="replace"), "a")):
        own = unwrap(read_command_settings(settings))
        runtime_output(
            parse_block(ParsedOutput(), b"Tokens: 1\n42", own), 0, own, b"", b'{"properties": {"cost": 1}}'
        )


def read_what_tests_left(data, path):
    """These give nothing, and never raise."""
    if path.suffix == ".xml":
        found = junit_results([data])
    elif found := read_rewards(path.name, data.decode(errors="replace")):
        reward_judgement([TaskStep(instruction="i", verifier=Verifier(folders=()))], [found])
    if not found:
        raise EvaluationError(ErrorCode.INVALID_REPORT, "")


def read_report(data, _):
    report = heldout.parse_evaluation_report(data.decode(errors="replace"))
    assert serialize_evaluation_report(report).bind(parse_evaluation_report).value_or(None) == report


def read_others(data, path):
    if path.name == "result.json":  # a trial of a Harbor job
        path.write_text("{}")
        (path.parent / "trial").mkdir(exist_ok=True)
    (path.parent / "trial" / path.name if path.name == "result.json" else path).write_bytes(data)
    for report in heldout.read_all_results(path.parent if path.name == "result.json" else path).values():
        heldout.render(heldout.summarize(report), "json")


def read_manifest(data, _):
    manifest = unwrap(parse_manifest(data.decode(errors="replace")))
    assert parse_manifest(manifest_text(manifest)).value_or(None) == manifest


def read_journal(data, _):
    def parse(lines):
        return parse_journal(lines, "adder", {run.run_id: run.task_id for run in RUNS})

    journal = unwrap(parse(io.BytesIO(data)))
    assert journal.whole_bytes == data.rfind(b"\n") + 1
    assert parse([JOURNAL_HEADER, *map(journal_line, journal.runs)]).unwrap().runs == journal.runs


READERS = {
    "fixture.json": (read_suite, (FIXTURES / "eval-tasks.json").read_bytes()),
    "rows.json": (read_suite, b"[%s]" % b",".join(ROWS)),
    "rows.jsonl": (read_suite, b"\n".join(ROWS)),
    "rows.jsonl.gz": (read_suite, b"\n".join(ROWS)),
    "rows.csv": (read_suite, b'id,prompt,answer,split\r\na,"word, ""b""",42,held-out\r\n7,q,007,dev\r\n'),
    "rows.yaml": (
        read_suite,
        b'- id: a\n  prompt: &p "word"\n  answer: 42\n- {id: 7, prompt: *p, answer: [x]}\n',
    ),
    "choices.jsonl": (
        read_suite,
        b'{"question":"q?","choices":["A) x","B) 1"],"answer":0,"tags":["t"],"level":2}\n'
        b'{"question":"r?","choices":{"text":["x","y"],"label":["1","2"]},"answer":[1],"metadata":{"level":1}}',
    ),
    "chats.json": (
        read_suite,
        b'{"cases":[{"input":[{"role":"system","content":"s"},{"role":"user","content":"q"}],"ideal":["a","b"]},'
        b'{"input":{"n":1},"ideal":{"m":[2]},"rubric":"r","assert":[{"type":"contains-any","value":["a"]}]}],'
        b'"evaluators":[{"LLMJudge":{"rubric":"kind"}},"IsInstance"]}',
    ),
    "turns.tsv": (read_suite, b"turns\tA\tB\tanswers\n['q', 'r']\tx\ty\t['A']\ns\t1\t2\t['B', 'A']\n"),
    "task.toml": (
        read_folder,
        b"git = true\nimage = 'a:1'\ncpus = 2\n[setup]\ncommand = 'npm ci'\ninputs = ['a*']\n"
        b"[check]\ncommand = ['./main']\nbuild = 'cc a.c'\ncases = 'cases'\ntolerance = 1e-6\noutputs = ['a']\n",
    ),
    "suite.toml": (
        read_folder,
        b"image = 'a'\n[defaults.check]\ncommand = 't'\nreports = ['*.xml']\nmust_pass = ['a']\noutputs = ['a']\n",
    ),
    "harbor.toml": (
        read_folder,
        b"artifacts = ['/a', {source = '/b', exclude = ['c']}]\n[task]\nkeywords = ['k']\n"
        b"[metadata]\ntags = ['t']\nlevel = 2\n[environment]\nmemory = '2G'\ncpus = 1\nenv = {A = '${B:-c}'}\n"
        b"[verifier]\nenvironment_mode = 'separate'\ncollect = [{command = 'x', user = 1}]\n"
        b"[[steps]]\nname = 'a'\nmin_reward = {a = 0.5}\nagent.timeout_sec = 9\nhealthcheck.command = 'true'\n",
    ),
    "agent.toml": (read_candidate, READY["aider"].read_bytes()),
    "junit.xml": (read_what_tests_left, (FIXTURES / "test-reports/vitest/failing/r.xml").read_bytes()),
    "reward.json": (read_what_tests_left, b'{"reward": 0.5, "word": 1, "b c": true}'),
    "report.json": (read_report, GOLDEN.encode()),
    "results.csv": (
        read_others,
        b"task,model,trial,score,cost,tags\na,m,0,1,0.5,x\nb,m,0,0.5,,y\nb,n,1,,2,\n",
    ),
    "results.jsonl": (
        read_others,
        b'{"id":1,"pass":true,"seconds":2,"tags":["x"]}\n{"id":"b","pass":"error"}',
    ),
    "inspect.json": (
        read_others,
        gzip.decompress((FIXTURES / "other-runners/inspect-bad.json.gz").read_bytes()),
    ),
    "inspect.eval": (read_others, (FIXTURES / "other-runners/inspect-good.eval").read_bytes()),
    "result.json": (
        read_others,
        next(FIXTURES.glob("other-runners/harbor-job/half*/result.json")).read_bytes(),
    ),
    "manifest.json": (read_manifest, manifest_text(MANIFEST).encode()),
    "journal.jsonl": (read_journal, JOURNAL_HEADER + b"".join(map(journal_line, RUNS))),
}


@pytest.mark.filterwarnings("ignore::heldout.SuiteWarning")
@pytest.mark.parametrize("name", READERS)
def test_only_typed_refusals_come_out(name, tmp_path):
    read, valid = READERS[name]
    code = {read_suite: ErrorCode.INVALID_FIXTURE, read_folder: ErrorCode.INVALID_FIXTURE}.get(
        read, ErrorCode.INVALID_OPTIONS if read is read_candidate else ErrorCode.INVALID_REPORT
    )
    draw, end, outcomes = random.Random(name), time.monotonic() + SECONDS, Counter()
    while outcomes.total() < CASES or time.monotonic() < end:
        data = damaged(valid, draw)
        try:
            read(data, tmp_path / name)
            outcomes["accepted"] += 1
        except EvaluationError as error:
            assert error.code is code, data
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"the input was {data!r}")
            raise
    print(f"\n{name}: {outcomes['accepted']:,} accepted, {outcomes['refused']:,} refused")
    assert outcomes["accepted"] and outcomes["refused"]
