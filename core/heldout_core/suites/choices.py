"""Multiple choice: finding a row's options, showing them, and reading which of them its answer means.

The same cell can be a letter, an option's text, or an index from 0 or from 1. A file keeps to one of those forms,
so all its rows are looked at together, and the user is asked when they fit two forms that disagree.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from itertools import takewhile
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple
from unicodedata import normalize

from heldout_core.digests import digest
from heldout_core.errors import Refusal
from heldout_core.suites.cells import (
    Cells,
    as_cell,
    as_metadata,
    cell_at,
    cell_text,
    folded,
    is_blank,
    listed,
    optional_text,
    written_list,
)
from heldout_core.suites.task import ExpectedEvidence
from heldout_core.validation.json_text import json_or_none

LIST_NAMES = ("choices", "options", "endings", "answer_choices", "target_scores")
_COLUMN = re.compile(r"(|choices?|options?|opt?|answer|ending|sol)([a-z]|\d\d?)")
_SEVERAL = re.compile(r"\s*(?:[,;|&]|\band\b|\s)\s*")
_LETTER = re.compile(
    r"(?:option |choice )?\(?([A-Z])\)?[.:]?|\(?([A-Z])[).:] ?(.+)", re.IGNORECASE | re.DOTALL
)
_INDEX = re.compile(r"(\d{1,2})(?:\.0)?")
_ONE = 'End your reply with "Answer:" and the letter of the right option.'
_SOME = 'One or more options are right. End your reply with "Answer:" and all their letters.'


class ChoiceForm(StrEnum):
    LETTER = "letter"
    TEXT = "text"
    FROM_0 = "from-0"
    FROM_1 = "from-1"


class Choices(NamedTuple):
    """`labels` are the file's own names for the options. `right` is for a file that marks the right ones."""

    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()
    right: tuple[str, ...] = ()

    def shown(self, several: bool) -> str:
        lines = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, self.texts, strict=False))
        return "\n".join([*lines, "", _SOME if several else _ONE])


# The letters that an answer cell stands for, under each form that fits it.
Readings = Mapping[ChoiceForm, tuple[str, ...]]


def choice_columns(names: Collection[str]) -> tuple[str, ...]:
    """Two or more columns in a series, such as A, B, C or choice0, choice1."""
    series: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if found := _COLUMN.fullmatch(folded(name)):
            series[found[1]][found[2]] = name
    for prefix, members in series.items():
        # Numbered answers are alternatives unless they count from 0, and bare numbers are a table without a header.
        numbers = [] if not prefix else [range(26)] if prefix == "answer" else [range(26), range(1, 27)]
        for keys in (ascii_lowercase, *(map(str, each) for each in numbers)):
            if len(run := tuple(members[key] for key in takewhile(members.__contains__, keys))) > 1:
                return run
    return ()


def _without_letters(texts: Sequence[str]) -> Sequence[str]:
    """Options that come lettered would be lettered twice, and some files have done that already."""
    for _ in range(2):
        marks = [
            re.match(rf"\(?{letter} ?(?:\)|[.:] )\s*(?=\S)", text, re.I)
            for letter, text in zip(ascii_uppercase, texts, strict=False)
        ]
        if not all(marks):
            break
        texts = [text[mark.end() :] for text, mark in zip(texts, filter(None, marks), strict=True)]
    return texts


def _in_one_cell(cell: object, column: str) -> tuple[list[object], list[object], tuple[str, ...]]:
    if isinstance(cell, dict) and folded(column) == "targetscores":
        scores = zip(ascii_uppercase, cell.values(), strict=False)
        return list(cell), [], tuple(letter for letter, score in scores if as_metadata(score) == 1)
    if isinstance(cell, dict) and "text" in cell:
        return listed(cell["text"]), listed(cell.get("label", [])), ()
    if isinstance(cell, dict):
        return list(cell.values()), list(cell), ()
    if isinstance(cell, list):
        labelled = [item for item in cell if isinstance(item, dict)]
        return [item.get("text") for item in labelled] or cell, [item.get("label") for item in labelled], ()
    text = cell_text(cell)
    if isinstance(parsed := written_list(text) or json_or_none(text), list | dict):
        return _in_one_cell(as_cell(parsed), column)
    # A comma is Inspect's separator. The others come first, since options that hold commas need one of them.
    separator = next((each for each in "\n|;," if each in text), None)
    return list(text.split(separator)), [], ()


def choices_of(row: Cells, columns: Sequence[str]) -> Choices | None:
    """None for a row that has no options, which is then an ordinary question."""
    cells = [cell_at(row, column) for column in columns]
    if all(map(is_blank, cells)):
        return None
    items, labels, right = (
        _in_one_cell(cells[0], columns[0]) if len(cells) == 1 else (cells, list(columns), ())
    )
    while items and is_blank(items[-1]):
        items = items[:-1]
    if not 2 <= len(items) <= len(ascii_uppercase) or any(map(is_blank, items)):
        raise Refusal(
            "must be 2 to 26 options, with no empty one among them; correct it, or use --ignore-field"
        )
    texts = _without_letters([cell_text(item).strip() for item in items])
    return Choices(tuple(texts), tuple(optional_text(label) or "" for label in labels[: len(texts)]), right)


def shuffled_choices(right: Sequence[str], wrong: Sequence[str], question: str) -> Choices:
    """The order is drawn from the texts alone, so it is the same in every run and says nothing of which is right."""
    if len(right) != 1:
        raise Refusal("must be one option, since the row has wrong ones; correct it, or use --ignore-field")
    seed = normalize("NFC", " ".join(question.split()))
    texts = sorted({*right, *wrong}, key=lambda text: digest([seed, normalize("NFC", text)]))
    if not 2 <= len(texts) <= len(ascii_uppercase):
        raise Refusal("must make 2 to 26 different options with the wrong ones; correct the row")
    return Choices(tuple(texts), right=(ascii_uppercase[texts.index(right[0])],))


def _position_of_letter(item: str, choices: Choices) -> int | None:
    if item in choices.labels and not (item.isdecimal() and choices.labels[0] not in ("0", "1")):
        return choices.labels.index(item)
    if not (found := _LETTER.fullmatch(item)) or not item[:9].isascii():
        return None
    position = ascii_uppercase.find((found[1] or found[2]).upper())
    return position if found[1] or found[3] in choices.texts[position : position + 1] else None


def readings_of(answers: Sequence[str], choices: Choices) -> Readings:
    parts = [part for each in answers for part in _SEVERAL.split(each) if part]
    run_together = list(answers[0]) if len(answers) == 1 and answers[0].isupper() else answers
    texts = [text.casefold() for text in choices.texts]
    indexes = [int(found[1]) if (found := _INDEX.fullmatch(part)) else None for part in parts]
    attempts: list[tuple[ChoiceForm, Sequence[int | None]]] = [
        *(
            (ChoiceForm.LETTER, [_position_of_letter(each, choices) for each in items])
            for items in (answers, parts, run_together)
        ),
        (ChoiceForm.TEXT, [choices.texts.index(each) if each in choices.texts else None for each in answers]),
        (
            ChoiceForm.TEXT,
            [texts.index(each.casefold()) if texts.count(each.casefold()) == 1 else None for each in answers],
        ),
        (ChoiceForm.FROM_0, indexes),
        (ChoiceForm.FROM_1, [None if index is None else index - 1 for index in indexes]),
    ]
    readings: dict[ChoiceForm, tuple[str, ...]] = {}
    for form, positions in attempts:
        letters = {ascii_uppercase[at] for at in positions if at is not None and 0 <= at < len(texts)}
        if form not in readings and letters and len(letters) == len(positions):
            readings[form] = tuple(sorted(letters))
    return readings


def usual_base(columns: Sequence[str], answer_column: str, unquoted_answers: bool) -> ChoiceForm | None:
    """Where the names of the columns say what an index counts from."""
    first = folded(columns[0])
    if len(columns) > 1 and first[-1] in "01" and not first.isdecimal():
        return ChoiceForm.FROM_0 if first[-1] == "0" else ChoiceForm.FROM_1
    # A JSON number beside `choices` is the layout of MMLU and of all that copy it.
    is_index = folded(answer_column).endswith(("index", "idx")) or (
        unquoted_answers and first in ("choices", "a")
    )
    return ChoiceForm.FROM_0 if is_index else None


def form_of(rows: Sequence[Readings], usual: ChoiceForm | None) -> ChoiceForm:
    """The form that fits most rows. `usual` settles only between the two ways to count."""
    counts = Counter(form for readings in rows for form in readings)
    forms = [form for form in ChoiceForm if counts[form] == max(counts.values(), default=0)]
    if usual and {ChoiceForm.FROM_0, ChoiceForm.FROM_1} <= set(forms):
        forms = [form for form in forms if form is usual or form in (ChoiceForm.LETTER, ChoiceForm.TEXT)]
    if ChoiceForm.LETTER in forms:  # a file's own labels may be numbers
        forms = [form for form in forms if form in (ChoiceForm.LETTER, ChoiceForm.TEXT)]
    if any(len({readings[form] for form in forms if form in readings}) > 1 for readings in rows):
        meanings = {
            ChoiceForm.LETTER: "letters",
            ChoiceForm.TEXT: "the options' own text",
            ChoiceForm.FROM_0: "counted from 0",
            ChoiceForm.FROM_1: "counted from 1",
        }
        raise Refusal(
            f"the answers could be {' or '.join(meanings[form] for form in forms)}; "
            f"say which with {' or '.join(f'--choice-answers {form}' for form in forms)}"
        )
    return forms[0]


def letters_in(readings: Readings, form: ChoiceForm) -> tuple[str, ...]:
    """A file may give some answers as letters and others as text, but it counts in one way only."""
    mixed = (ChoiceForm.LETTER, ChoiceForm.TEXT) if form in (ChoiceForm.LETTER, ChoiceForm.TEXT) else ()
    return next((readings[each] for each in (form, *mixed) if each in readings), ())


def right_letters(readings: Readings, form: ChoiceForm, choices: Choices, any_one: bool) -> ExpectedEvidence:
    """Several letters are all required, unless `any_one`. A right option that stands twice is right both times."""
    if not (letters := letters_in(readings, form)):
        raise Refusal(
            "is not the letter, number or text of an option; correct it, or use --ignore-field on the options, "
            "or --distractors-field if they are only the wrong ones"
        )
    if len(letters) == 1:
        text = choices.texts[ascii_uppercase.index(letters[0])]
        letters = tuple(
            letter for letter, each in zip(ascii_uppercase, choices.texts, strict=False) if each == text
        )
        any_one = True
    return ExpectedEvidence(letters, any_one=any_one and len(letters) > 1)
