"""Which options a reply picks. A reply that states none, as when it was cut off, picks none: nothing is guessed."""

import re
from collections.abc import Mapping, Sequence
from itertools import repeat
from string import ascii_uppercase
from typing import cast

from heldout_core.lazy_patterns import on_first_use
from heldout_core.replies import Marked, first_sentence, last_line, marked_answers
from heldout_core.replies.doubts import is_denied, is_denied_afterwards, is_supposed, says_there_is_none
from heldout_core.replies.languages import (
    AND,
    MAYBE,
    OPTION,
    OR,
    SHORT_OR,
    SPACED_LETTER,
    THEREFORE,
    any_of,
)
from heldout_core.replies.text import without_full_width

_MARKUP = re.compile(r"\\(?:text\w*|math\w+|boxed)|\\[()\[\]]|[*_`$\"{}“”„«»「」『』]")
_QUOTED_LETTER = re.compile(r"(?<!\w)(?:['\u2018【]|\[\[)([A-Za-z])(?:['\u2019】]|\]\])")
_OPTION = rf"(?:{any_of(OPTION)} ?:? ?)"
_LEAD_IN = on_first_use(
    rf"(?:[-•>] |\[(?=[A-Z],)|(?i:the |la |die |a )?{_OPTION}|la (?=\(?[A-Z]\b)"
    rf"|{any_of(THEREFORE)},? )*+"
)
_LETTER = on_first_use(
    rf"{_OPTION}?(?:[(\[]([A-Za-z])[)\]]|([A-Z])(?!{SPACED_LETTER}|[\d'\u2019]|[-.](?:{SPACED_LETTER}|\d))\)?)(?:选?项)?"
)
_AND = on_first_use(rf" ?(?:[,;]? ?{any_of(AND)}|[,;&+、]| (?=[(\[]?[A-Z]\b)) ?")
_OR = on_first_use(
    rf"\W{{0,3}}?(?:{any_of(OR, SHORT_OR, MAYBE)}|/)(?: ?{any_of(MAYBE)}| else)? ?(?=[(\[]?[A-Z]|\([a-z]\)|{_OPTION})"
)
# Another letter that the same sentence offers, as in "(A) Sydney or (C) Canberra".
_OFFERED_LATER = on_first_use(
    rf"(?:(?:{any_of(OR, MAYBE)} ?){{1,2}}|(?:{any_of(AND)}|[,;、]) ?){_OPTION}?"
    r"(?:\(([A-Z])\)|([A-Z])(?:\)|\.(?!\w)|$))(?! (?:is|are|and)\b|,)"
)
# After "A" or "I", any other word shows an article or a pronoun.
_AFTER_A_LETTER = on_first_use(
    rf"(?! {SPACED_LETTER}| \d)| (?:is|because|since|as|which)\b| {any_of(AND, OR, SHORT_OR)}| [A-Z]\b"
)
_LETTERS_TOGETHER = re.compile(r"\(?([A-Z]{2,}+)(?=$|[.!)。]| ?<)")
_ANOTHER_LABEL = re.compile(r" ([A-Z])[.)] ")
_IS_RIGHT = re.compile(
    r"(?:^|[.,] )(?:(?i:option|choice) )?\(?([A-Z])\)? is (?:the )?(?:correct|right|best)\b(?!\?)"
)
_ENDS_ON_IT = re.compile(
    r"\b(?i:it is|it's|choose|pick|select|go with|say|must be) (?i:option |choice )?(\(?[A-Z]\)?)[.!]?$"
)
_LISTED = re.compile(r"^[-* ]{0,4}\(?([A-Z])[.):] ", re.MULTILINE)
_LETTER_ON_THE_NEXT_LINE = re.compile(
    r"\n[-*>• ]{0,4}\(?(?P<letter>[A-Z])(?:(?P<label>[.):]\** )|[.)*]*\r?$)", re.MULTILINE
)
_LETTERS_ON_THE_LAST_LINES = re.compile(
    r"(?:^[-*>•( ]{0,4}[A-Z][.)* \r]{0,4}(?:\n|\Z)){2,26}\Z", re.MULTILINE
)
_LONGEST_STATEMENT = 2000


def _plain(text: str) -> str:
    text = _QUOTED_LETTER.sub(r"(\1)", without_full_width(text[:_LONGEST_STATEMENT]))
    return " ".join(_MARKUP.sub("", text).split())


def _comparable(text: str) -> str:
    return _plain(text).casefold().rstrip(".。")


def _leading_letters(text: str) -> tuple[set[str], str] | None:
    """The letters that open a statement, and what follows them. None is no statement.

    A hedge has no letters.
    """
    letters: set[str] = set()
    position = end = 0
    while found := _LETTER().match(text, position):
        if (
            found[2] in ("A", "I")
            and not found[0].endswith(")")
            and not _AFTER_A_LETTER().match(text, found.end())
        ):
            break
        if is_denied_afterwards(text, found.end()):
            break
        letters.add((found[1] or found[2]).upper())
        end = found.end()
        doubt = _OR().match(text, end)
        if doubt and _LETTER().match(text, doubt.end()):
            return set(), ""
        if not (joint := _AND().match(text, end)):
            break
        position = joint.end()
    return (letters, text[end:].lstrip(" .:,-。]")) if letters else None


def _option_with_text(text: str, options: Mapping[str, str]) -> set[str] | None:
    said = _comparable(text)
    same = {letter for letter, option in options.items() if option and option == said}
    return same if len(same) == 1 else None


def _offers_another(rest: str, letters: set[str], options: Mapping[str, str]) -> bool:
    if not rest:
        return False
    if len({*_ANOTHER_LABEL.findall(rest)} & (options.keys() - letters)) > 1:  # all the options, on one line
        return True
    sentence = first_sentence(rest)
    # The full stop of "and C. Canberra" ends no sentence.
    for other in _OFFERED_LATER().finditer(rest, 0, len(sentence) + 1):
        is_own_text = any(_comparable(other[0]) in options[each] for each in letters)
        if (other[1] or other[2]) in options.keys() - letters and not is_own_text:
            return True
    return False


def _stated(statement: str, options: Mapping[str, str], marked: bool) -> set[str] | None:
    """Unless a statement is `marked` as the answer, its letters count only alone or before their option's text."""
    whole = _plain(statement)
    text = whole[cast(re.Match[str], _LEAD_IN().match(whole)).end() :]
    bare = text.strip(".!() 。")
    if len(bare) == 1 and bare.upper() in options:
        return {bare.upper()}
    for said in dict.fromkeys((whole, text, first_sentence(text) if marked else text)):
        if named := _option_with_text(said, options):
            return named
    together = _LETTERS_TOGETHER.match(text) if marked else _LETTERS_TOGETHER.fullmatch(bare)
    if together and list(together[1]) == sorted(options.keys() & set(together[1])):  # "ACD"
        return set(together[1])
    if (found := _leading_letters(text)) is None or not found[0] <= options.keys():
        return None
    letters, rest = found
    if _offers_another(rest, letters, options):
        return set()
    own_text = any(
        options[letter] and _comparable(rest).strip("()").startswith(options[letter].strip("()"))
        for letter in letters
    )
    # Without the options' texts, "C) ..." is all there is to go by.
    labelled = not any(options.values()) and _LISTED.match(text)
    return letters if marked or not rest or own_text or labelled else None


def _marked(text: str, mark: Marked, options: Mapping[str, str]) -> set[str] | None:
    letters = _stated(mark.text, options, marked=True)
    if letters is None:
        return set() if says_there_is_none(mark.text) else None
    below = _LETTER_ON_THE_NEXT_LINE.match(text, mark.end)
    if mark.boxed or below is None or below["letter"] not in options.keys() - letters:
        return letters
    if "\n" in text[mark.start : mark.end]:
        return None  # a list, which may pick these options or only go through them
    return letters if below["label"] else set()


def _concluded(line: str) -> str | None:
    """The letter of a line that ends as "I choose C" does, or says of just one that it is right."""
    ending = _plain(line[-_LONGEST_STATEMENT:])
    if found := _ENDS_ON_IT.search(ending):
        is_doubted = is_denied(ending, found.start()) or is_supposed(ending, found.start())
        return None if is_doubted else found[1]
    right = _IS_RIGHT.findall(ending)
    return right[0] if len(right) == 1 else None


def chosen_letters(text: str, choices: Sequence[str]) -> frozenset[str]:
    """Without `choices`, which a prompt may hold in its own way, any letter can be picked."""
    options = dict(zip(ascii_uppercase, map(_comparable, choices) if choices else repeat(""), strict=False))
    for mark in marked_answers(text):
        if (letters := _marked(text, mark, options)) is not None:
            return frozenset(letters)
    text = text.strip()
    first, last = text.partition("\n")[0], last_line(text)
    # A reply that goes through the options has picked neither the one it starts with nor the one it stops at.
    if len(set(_LISTED.findall(text))) > 1:
        statements = [] if _LISTED.match(_plain(last)) else [last]
    elif letters_below := _LETTERS_ON_THE_LAST_LINES.search(text[-_LONGEST_STATEMENT:]):
        statements = [" ".join(re.findall("[A-Z]", letters_below[0]))]
    else:
        statements = [text, last, first] if "\n" in text else [text]
    if letter := _concluded(last):
        statements.insert(0, letter)
    stated = (_stated(statement, options, marked=False) for statement in statements)
    return frozenset(next((letters for letters in stated if letters is not None), ()))
