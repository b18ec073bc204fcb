import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from returns.pipeline import is_successful

from heldout.suites.yaml_rows import yaml_rows
from tests.core.suites.samples import CANARY, QUICK, refusal


def read(text):
    return yaml_rows(text, 1_000_000)


def test_values_stay_as_typed():
    typed = ["007", "1.50", "no", "True", "0x1F", "1:30", "2020-01-01", "1_000", ".inf", "None"]
    assert read(f"- [{', '.join(typed)}, 'null', !!str null, null, ~]").unwrap() == [
        ("line 1", [*typed, "null", "null", None, None])
    ]


def test_anchors_and_merge_keys():
    text = "- &base {prompt: &p hi, split: dev}\n\n- split: test\n  <<: *base\n  answer: [*p]\n"
    assert read(text).unwrap()[1] == ("line 3", {"prompt": "hi", "split": "test", "answer": ["hi"]})


def test_each_document_may_be_a_row():
    assert read("a: 1\n---\na: |\n  two\n").unwrap() == [("line 1", {"a": "1"}), ("line 3", {"a": "two\n"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks:\n- a: 1\nrows:\n- a: 1", "holds several lists"),
        (f"- a: 1\n  b: {CANARY}: c", "line 2, column 17: not valid YAML"),
        (f"- a: 1\n  a: {CANARY}", "line 2: repeats a key"),
        (f"- a: *{CANARY}", "line 1: an alias has no anchor"),
        ("- &a [*a]", "line 1: an alias has no anchor"),
        (f"- a: !{CANARY} b", "line 1: has a tag"),
        ("- !!python/object/apply:print [1]", "line 1: has a tag"),
        (f"- a: {{{{{CANARY}}}}}", "line 1: a key is not text"),
        (f"- a: 1\n- a: {CANARY}\x1b", "line 2: has a control character"),
    ],
)
def test_refusals(text, message):
    assert refusal(read(text)).startswith(message)


def test_nesting_is_bounded():
    assert is_successful(read("[" * 64 + "]" * 64))
    for depth in (65, 200_000):
        assert refusal(read("[" * depth + "]" * depth)).endswith(": is nested more than 64 deep; flatten it")


def test_an_alias_bomb_is_refused():
    levels = [f"- &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]" for level in range(30)]
    assert "aliases expand past 1,000,000 bytes" in refusal(read("\n".join(["- &a0 []", *levels])))


@QUICK
@given(st.lists(st.dictionaries(st.sampled_from(["prompt", "answer"]), st.text()), min_size=1))
def test_what_pyyaml_writes_is_read_back(rows):
    assert [row for _, row in read(yaml.safe_dump(rows)).unwrap()] == rows


@QUICK
@given(
    st.lists(st.sampled_from([*"\n[]{},'\"?|#%\t", "- ", ": ", "a", "&a ", "*a ", "<<", "---", "\\ud800"]))
)
def test_any_text_gives_rows_or_a_typed_refusal(pieces):
    result = read("".join(pieces))
    assert is_successful(result) or refusal(result)
