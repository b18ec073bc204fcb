import pytest

from heldout_core.reports.fingerprints import at_most_a_few, differing, is_output, output_pattern, withheld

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


def stored(path):
    return "/".join(piece if piece in ("..", "logs") else withheld(piece) for piece in path.split("/"))


@pytest.mark.parametrize(
    ("written", "like", "unlike"),
    [
        ("run-12.txt", "run-7.txt", "note-7.txt"),
        ("logs/2027-01-04/0fa3b2c4-77aa-4bcd.mp3", "logs/2028-02-05/9999aaaa-0000-4bcd.mp3", "logs/a/1.mp3"),
        ("logs/what is [x].json", "logs/other.json", "logs/other.txt"),
        ("../calls.txt", "../calls.txt", "../other.txt"),
    ],
)
def test_an_output_stands_for_those_that_differ_in_a_number_or_share_its_subfolder(written, like, unlike):
    patterns = [output_pattern(stored(written), is_alone=False)]
    assert [is_output(stored(each), patterns) for each in (written, like, unlike)] == [True, True, False]
    assert output_pattern(stored(written), is_alone=True) == stored(written)


def test_a_withheld_name_keeps_only_its_suffix():
    assert [withheld(name)[13:] for name in ("Paris.txt", "It is x.Paris", "a.tar.gz")] == [".txt", "", ".gz"]
    assert len({withheld(name) for name in ("a1.txt", "a2.txt", "b1.txt")}) == 3
