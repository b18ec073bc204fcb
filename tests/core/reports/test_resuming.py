"""What counts as a change between stored results and the evaluation at hand, and what may go on despite one."""

import pytest
from attrs import evolve

from heldout_core.reports.records import Stopping
from heldout_core.reports.results_folder import Journal, described, partial_report
from heldout_core.reports.resuming import (
    Changes,
    asks_the_same,
    changes,
    check_folder_is_ours,
    check_resume,
    check_reuse,
    continued,
)
from tests.core.refusals import refusal_text
from tests.core.reports.samples import in_format_1, manifest_of, report_of, row, tasks_of

TASKS = tasks_of("a:one:1", "b:two:2")
NOTHING = Changes([], [], [], [])
MAIN, TOOLS, SETTINGS = "agent's file main.py", "agent's file tools.py", "agent's settings"


def only(**kinds):
    return NOTHING._replace(**{kind: [name] for kind, name in kinds.items()})


def manifest(fingerprints=None, **others):
    return manifest_of(TASKS, fingerprints=fingerprints, **others)


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ({MAIN: "1"}, {MAIN: "1", TOOLS: "1 optional"}, []),
        ({MAIN: "1"}, {MAIN: "1", TOOLS: "1"}, [TOOLS]),
        ({MAIN: "1", TOOLS: "1", SETTINGS: "1"}, {MAIN: "2", SETTINGS: "2"}, [MAIN]),
        ({MAIN: "1", TOOLS: "1", SETTINGS: "1"}, {MAIN: "1", SETTINGS: "2"}, [TOOLS]),
        ({MAIN: "1"}, {MAIN: "1", SETTINGS: "2"}, [SETTINGS]),
    ],
)
def test_the_file_that_changed_is_named_and_nothing_that_followed_from_it(before, after, named):
    assert changes(manifest(before), manifest(after)) == NOTHING._replace(agent=named)


def test_format_1_goes_by_the_dates_of_files_and_by_the_settings_that_it_has():
    old = in_format_1(manifest({"agent's code": "1", SETTINGS: "1"}))
    assert changes(old, manifest({MAIN: "1", SETTINGS: "1"})) == NOTHING
    new = manifest({MAIN: "1", TOOLS: "1", SETTINGS: "2", "agent's command": "1"})
    assert changes(old, new, edited=[TOOLS]).agent == ["agent's command", SETTINGS, TOOLS]
    assert changes(old, manifest({"judge's file j.py": "1"}), ["judge's file j.py"]).judge == [
        "judge's file j.py"
    ]


def test_format_2_knew_no_variables_so_code_that_uses_one_may_have_changed():
    old = evolve(manifest({MAIN: "1", "judge's file j.py": "1"}, judge_digest="source-1"), format_version=2)
    parts = {MAIN: "2", "judge's file j.py": "2"}
    assert changes(old, manifest(parts, judge_digest="own")) == NOTHING
    assert changes(old, manifest(parts | {"agent's variable M": "1"}, judge_digest="own")) == only(
        agent="agent's variable M"
    )


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({"judge_digest": "1"}, {"judge_digest": "2"}, only(judge="judge")),
        (
            {"judge_digest": "1", "fingerprints": {"judge's settings": "1"}},
            {"judge_digest": "2", "fingerprints": {"judge's settings": "2"}},
            only(judge="judge's settings"),
        ),
        (
            {"judge_digest": "1"},
            {"judge_digest": "own", "fingerprints": {"judge's file j.py": "1"}},
            only(judge="judge"),
        ),
        ({}, {"fingerprints": {"check's file a.sh": "1"}}, only(judge="check's file a.sh")),
        ({}, {"fingerprints": {"setup's file a.sh": "1"}}, only(agent="setup's file a.sh")),
        ({}, {"timeout": 600, "sandbox": "none", "metadata_digest": "1", "stopping": Stopping()}, NOTHING),
        ({}, {"timeout": 5}, only(conditions="timeout")),
        ({"sandbox": "landlock"}, {"sandbox": "none"}, only(conditions="sandbox")),
        ({}, {"fingerprints": {"wrapper command": "1"}}, only(conditions="wrapper command")),
        ({"metadata_digest": "1"}, {"metadata_digest": "2"}, only(others="metadata")),
        ({}, {"planned_rounds": 1}, only(others="early stopping")),
        ({"stopping": Stopping()}, {"stopping": Stopping()}, NOTHING),
        (
            {"stopping": Stopping()},
            {"stopping": Stopping(seed=1)},
            only(others="early stopping (its seed, what it asks, or the candidates)"),
        ),
        ({"images": {"base": "1"}}, {"images": {"base": "2", "new": "1"}}, only(agent="the image base")),
        ({"agent_images": {"1": "1"}}, {"agent_images": {"1": "2"}}, only(agent="agent's installation")),
    ],
)
def test_each_change_is_put_down_to_its_owner(before, after, found):
    assert changes(manifest(**before), manifest(**after)) == found


def test_attempts_outlast_a_change_of_grading_but_not_of_what_is_asked():
    assert asks_the_same(manifest(), manifest_of(tasks_of("a:one:9", "b:two:2")), only(judge="j", others="o"))
    assert not any(
        asks_the_same(manifest(), manifest(), only(**{kind: "x"})) for kind in ("agent", "conditions")
    )
    assert not any(
        asks_the_same(manifest(), each, NOTHING) for each in (manifest_of(TASKS[::-1]), manifest_of(TASKS, 2))
    )


def test_a_folder_that_goes_on_keeps_what_holds_for_its_runs():
    old = manifest({MAIN: "1"}, grading_rules=1, labels={"a": "1", "b": "1"}, allowed_changes=("earlier",))
    old = evolve(old, attempts_id="old", reused_cost=3)
    new = evolve(manifest({MAIN: "2"}, grading_rules=2, labels={"b": "2"}), attempts_id="new", reused_cost=1)
    assert continued(old, new, None) == evolve(new, attempts_id="old")
    assert continued(old, new, NOTHING) == evolve(
        old, fingerprints=new.fingerprints, provenance=evolve(old.provenance, labels={"a": "1", "b": "2"})
    )
    for found in (only(agent="x"), only(judge="x")):
        after = continued(old, new, found)
        assert (after.fingerprints, after.provenance.allowed_changes) == ({MAIN: "2"}, ("earlier", "x"))
    upgraded = continued(in_format_1(manifest({MAIN: "1"})), new, NOTHING)
    assert (upgraded.fingerprints, upgraded.attempts_id, upgraded.reused_cost) == ({MAIN: "2"}, "new", 1)


def resuming(found, resume=True, finished=False, allow_changed=False):
    return refusal_text(
        check_resume, "out", found, resume=resume, finished=finished, allow_changed=allow_changed
    )


def test_results_are_never_written_over():
    taken = "out already holds results; choose another --out"
    assert [
        refusal_text(check_folder_is_ours, "out", files) for files in ([], ["journal.jsonl"], ["report.json"])
    ] == [
        None,
        None,
        taken,
    ]
    assert resuming(None) == resuming(NOTHING, resume=False, finished=True) == taken
    assert resuming(NOTHING, resume=False) == taken.replace(
        "choose", "add --resume to finish them, or choose"
    )


def test_a_refused_resume_names_the_changes_and_the_cheapest_way_on():
    assert resuming(NOTHING) is resuming(only(agent="a", judge="j"), allow_changed=True) is None
    assert resuming(only(agent="a", judge="j")) == (
        "out cannot be resumed, because these changed: a, j; undo that, or start afresh with another --out. "
        "If that cannot matter, add --allow-changed"
    )
    assert resuming(only(judge="j", others="o"), allow_changed=True) == (
        "out cannot be resumed, because these changed: o; "
        "undo that, or keep the answers with --reuse out and another --out"
    )


def test_only_a_change_to_the_agent_or_its_conditions_prevents_reuse():
    found = only(agent="a", judge="j", conditions="c")
    assert refusal_text(check_reuse, "out", found, False) == (
        "out cannot be reused, because these changed: a, c; undo that, or leave out --reuse. "
        "If that cannot matter, add --allow-changed"
    )
    assert (
        refusal_text(check_reuse, "out", found, True)
        is refusal_text(check_reuse, "out", only(judge="j"), False)
        is None
    )


def test_a_report_in_format_1_gets_the_facts_that_its_manifest_implies():
    def made(stored):
        own = described(report_of("pass", "pass"), stored).provenance
        return dict(own.conditions), own.in_rounds, own.skipped_runs

    duel = in_format_1(manifest(timeout=1.5, sandbox="none", planned_rounds=3))
    assert made(in_format_1(manifest())) == ({"timeout": "none"}, False, 0)
    assert made(evolve(duel, report_digest="d")) == ({"timeout": "1.5 s", "sandbox": "none"}, True, 4)
    assert made(duel)[2] == made(evolve(manifest(planned_rounds=1), report_digest="d"))[2] == 0


def test_an_unfinished_folder_gives_its_last_tries_marked_as_partial():
    journal = Journal((row(2, "error"), row(1, "fail"), row(2, "pass")), 0)
    report = partial_report(manifest(repetitions=3), journal).unwrap()
    assert (report, report.provenance.planned_runs) == (report_of("fail", "pass"), 6)
    assert refusal_text(partial_report, manifest(), Journal((), 0)) == (
        "holds no finished run yet; run its command again with --resume"
    )
