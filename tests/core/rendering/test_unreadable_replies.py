"""What every format says when the judge could read no answer in some replies."""

import json
import re
from html import unescape
from xml.etree import ElementTree

import pytest

import heldout
from tests.core.statistics.reports import report_of


def with_unreadable(count, name="agent"):
    """Of 20 replies, beside two runs that gave none."""
    verdicts = "f" * 12 + "p" * 8 + "ee"
    return report_of(verdicts, name, lambda position: {"noAnswer": 1} if position < count else {})


def first_sentence(findings, format):
    text = heldout.render(findings, format)
    if format == "json":
        text = json.loads(text)["answer"]
    elif format == "junit":
        text = ElementTree.fromstring(text).find(".//property").get("value")
    elif format == "html":
        text = unescape(re.sub("<.*?>", "", re.search("<h1>(.*)</h1>", text)[1]))
    return re.split(r"\.(?:\s|\*|$)", text.replace("`", ""))[0]


@pytest.mark.parametrize("format", ["text", "markdown", "html", "json", "junit"])
def test_the_first_sentence_says_that_many_replies_could_not_be_read(format):
    many, none = with_unreadable(4, "new"), with_unreadable(0, "old")
    findings = {
        "replies,": heldout.summarize(many),
        "replies of the candidate": heldout.assess(none, many),
        "replies of the baseline": heldout.assess(many, none),
    }
    if format != "junit":
        findings |= {
            "replies of new": heldout.rank([none, many]),
            "replies of new,": heldout.trend([none, many]),
        }
    for words, each in findings.items():
        sentence = first_sentence(each, format)
        assert f"no answer could be read in 4 of the 20 {words}" in sentence and "--extract" in sentence


def test_a_few_such_replies_get_a_note_and_none_get_nothing():
    few, none = with_unreadable(3, "new"), with_unreadable(0, "old")
    for each in (heldout.summarize(few), heldout.assess(none, few), heldout.rank([none, few])):
        assert "--extract" not in first_sentence(each, "text")
        assert "\nNo answer could be read in 3 of the 20 replies" in str(each)
    assert "--extract" not in str(heldout.summarize(none))
    assert json.loads(heldout.render(heldout.summarize(few), "json"))["unreadableRuns"] == 3


def test_a_long_ranking_names_only_the_first_few():
    ranking = heldout.rank([with_unreadable(9, name) for name in "abcde"])
    assert "replies of c and some of 2 more" in first_sentence(ranking, "text")
