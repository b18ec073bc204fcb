import pytest

from heldout_core.reports.fingerprints import at_most_a_few, differing, output_pattern

MAIN, LOG, MODEL, SETTING = (
    "agent's file main.py",
    "agent's file logs/a.txt",
    "agent's variable M",
    "agent's setting m",
)
LOGS = {"agent's output logs/*.txt": "excused"}


@pytest.mark.parametrize(
    ("one", "other", "is_change"),
    [
        ("1", "2", True),
        ("1 optional", "2 optional", True),
        ("1", None, True),
        ("1 named", "absent named", True),
        ("1 2 read", "2 named", False),
        ("1 optional", None, False),
        ("absent", None, False),
        ("excused", "2 read", False),
    ],
)
def test_whatever_no_mark_excuses_is_a_change(one, other, is_change):
    sides = {MAIN: one}, {MAIN: other} if other else {}
    assert bool(differing(*sides)) is bool(differing(*reversed(sides))) is is_change


@pytest.mark.parametrize(
    ("mark", "outputs", "is_change"),
    [
        ("", {}, True),
        ("", LOGS, False),
        ("named", LOGS, True),
        ("named", {"agent's output logs/a.txt": "excused"}, False),
        ("read", {"agent's output logs/a.txt": "excused"}, True),
    ],
)
def test_a_file_like_those_that_runs_wrote_is_excused_unless_it_is_known_to_be_read(mark, outputs, is_change):
    assert differing({LOG: "1", **outputs}, {LOG: f"2 {mark}"}) == ([LOG] if is_change else [])


def test_the_cause_is_named_and_nothing_that_followed_from_it():
    before = {MAIN: "1", LOG: "1", MODEL: "1", SETTING: "1"}
    assert differing(before, {MAIN: "2", MODEL: "2", SETTING: "2"}) == [MAIN]
    assert differing(before, {MAIN: "1", MODEL: "2", SETTING: "2"}) == [LOG, MODEL]
    assert differing(before, before | {SETTING: "2"}) == [SETTING]
    assert at_most_a_few(list("abcdefghij")) == [*"abcdefgh", "2 more"]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("run-12.txt", "run-*.txt"),
        ("out/2027-01-04/0fa3b2c4-77aa-4bcd.mp3", "out/*-*-*/*.mp3"),
        ("logs/what is [x].tar.gz", "logs/*.tar.gz"),
        ("../calls.txt", "../calls.txt"),
        ("a[b]*.txt", "a?b]?.txt"),
    ],
)
def test_an_output_stands_for_those_that_differ_in_a_number_or_share_its_folder(path, pattern):
    assert output_pattern(path, is_alone=False) == pattern
    assert "*" not in output_pattern(path, is_alone=True)
