"""The tests of promptfoo. What heldout cannot carry out as promptfoo 0.121 does is named instead."""

import re
from collections.abc import Collection, Iterator

from heldout_core.errors import Refusal
from heldout_core.suites.assertions import Assertions, all_of, containing, equal_to, negated, showable_name
from heldout_core.suites.cells import Bare, Cells, as_metadata, cell_at, cell_text, is_blank, listed
from heldout_core.suites.javascript_patterns import python_pattern

_FILE_REFERENCE = "file://"
_LISTS = ("contains-any", "contains-all", "icontains-any", "icontains-all")
_CARRIED_OUT = ("equals", "contains", "icontains", "starts-with", "regex", "llm-rubric", *_LISTS)
# A cell that starts with no such name is the text that the reply must equal. Whole families are listed, so that a
# later member of one is not taken for text.
_TYPE_IN_A_CELL = re.compile(
    r"((?:not-)?(?:(?:i?contains|is|llm|model-graded|context|conversation|answer|word|trace|tool)-[a-z0-9-]+"
    r"|trajectory:[a-z-]+|similar(?::(?:cosine|dot|euclidean))?|(?:agent|search)-rubric|perplexity(?:-score)?"
    r"|i?contains|equals|regex|starts-with|javascript|python|ruby|webhook|classifier|factuality|g-eval|pi"
    r"|bleu|gleu|meteor|rouge-n|levenshtein|cost|latency|finish-reason|guardrails|moderation|skill-used)"
    r"|(?:fn|eval|grade)(?=:))"
    r"(?:\([\d.]+\))?(?::(.*))?",
    re.DOTALL,
)
_OLDER_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_VARIABLE = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_TEMPLATE_SYNTAX = re.compile(r"\{[{%#]|#\}")
_ITEM = re.compile(r'[\s,]*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+(?=,|\Z)|([^",][^,]*+)|\Z)', re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\(["\\])|"(")')
# JavaScript would write any other number or truth value differently, such as 1.50 as 1.5.
_WRITTEN_ALIKE = re.compile(r"true|false|0|-?(?:[1-9]\d*|(?:0(?!\.0{6})|[1-9]\d*)\.\d*[1-9])")
_MOST_EXACT_DIGITS = 15
# These keys of an assertion do not bear on whether it passes, or only choose the model that grades.
_HARMLESS_KEYS = ("type", "value", "metric", "weight", "threshold", "provider", "description")
_TEST_SETTINGS = ("threshold", "assertScoringFunction", "providerOutput", "extensions")
_OPTIONS = ("prefix", "suffix", "transformVars", "rubricPrompt", "storeOutputAs")
_SETTING_COLUMN = re.compile(r"__(?:threshold|prefix|suffix|providerOutput|config:.*)")
_TRANSFORMS = ("transform", "postprocess")


class _UnsupportedError(Exception):
    """Its text names the feature, as it follows "contains with"."""


def _object(cell: object) -> Cells:
    return cell if isinstance(cell, dict) else {}


def _variables(row: Cells) -> Cells:
    """In a table, every column is one."""
    return _object(row["vars"]) if "vars" in row else row


def variable_names(cell: str) -> list[str]:
    return _VARIABLE.findall(cell)


def _plain_text(value: object) -> str:
    if isinstance(value, bool):
        return cell_text(value)
    if not isinstance(value, str):
        raise _UnsupportedError("a value that is not text")
    if isinstance(value, Bare) and not (_WRITTEN_ALIKE.fullmatch(value) and len(value) <= _MOST_EXACT_DIGITS):
        raise _UnsupportedError("a number that is not in quotes")
    for prefix in (_FILE_REFERENCE, "package:"):
        if value.startswith(prefix):
            raise _UnsupportedError(prefix)
    return str(value)


def _rendered(value: object, row: Cells) -> str:
    """Of promptfoo's template language, only `{{name}}` is carried out."""

    def filled(found: re.Match[str]) -> str:
        if found[1] not in _variables(row):
            raise _UnsupportedError("a variable that its row lacks")
        text = _plain_text(_variables(row)[found[1]])
        if _TEMPLATE_SYNTAX.search(text):
            raise _UnsupportedError("a template inside a variable")
        return text.removesuffix("\n")

    template = _plain_text("" if value is None else value)
    if _TEMPLATE_SYNTAX.search(_VARIABLE.sub("", template)):
        raise _UnsupportedError("a template that is more than {{name}}")
    rendered = _VARIABLE.sub(filled, template)
    if not rendered.strip():
        raise _UnsupportedError("an empty value")
    return rendered


def _items(text: str) -> list[str]:
    """Commas separate them, except inside double quotes."""
    items, position = [], 0
    while position < len(text):
        found = _ITEM.match(text, position)
        if found is None:
            raise _UnsupportedError("a misplaced quotation mark")
        if found[1] is not None:
            items.append(_QUOTED_ESCAPE.sub(lambda escape: escape[1] or escape[2], found[1]))
        elif found[2] is not None:
            items.append(found[2].strip())
        position = found.end()
    return items


def _listed_texts(value: object, row: Cells) -> list[str]:
    if isinstance(value, list):
        return [_rendered(item, row) for item in value]
    return _items(_rendered(value, row))


def _list_pattern(kind: str, value: object, row: Cells) -> str:
    texts = _listed_texts(value, row)
    if not texts or not all(texts):
        raise _UnsupportedError("an empty value")
    patterns = [containing(text, ignores_case=kind.startswith("i")) for text in texts]
    return all_of(patterns) if kind.endswith("-all") else "|".join(patterns)


def _pattern(kind: str, value: object, row: Cells) -> str:
    if kind in _LISTS:
        return _list_pattern(kind, value, row)
    text = _rendered(value, row)
    if kind == "equals":
        return equal_to(text)
    if kind == "starts-with":
        return rf"\A{containing(text)}"
    if kind != "regex":
        return containing(text, ignores_case=kind == "icontains")
    pattern = python_pattern(text)
    if pattern is None:
        raise _UnsupportedError("syntax that JavaScript and Python do not share")
    return pattern


def _carry_out(found: Assertions, name: str, assertion: Cells, row: Cells) -> None:
    for key in _TRANSFORMS:
        if _object(row.get("options")).get(key):
            raise _UnsupportedError(key)
    for key in assertion:
        if key not in _HARMLESS_KEYS or (key == "threshold" and name == "llm-rubric"):
            raise _UnsupportedError(showable_name(key))
    value, kind = assertion.get("value"), name.removeprefix("not-")
    if name == "llm-rubric":
        found.rubrics.append((_rendered(value, row).strip(), name))
    elif name == "equals":
        found.equals.append((_rendered(value, row), name))
    else:
        pattern = _pattern(kind, value, row)
        found.patterns[pattern if kind == name else negated(pattern)] = name


def unsupported_variables(row: Cells, in_prompt: Collection[str]) -> Iterator[str]:
    """promptfoo puts a file's content in the place of its name, and makes a test of each text in a list."""
    cells = [cell_at(row, path) for path in in_prompt]
    variables = [each for cell in cells for each in (cell.values() if isinstance(cell, dict) else [cell])]
    if any(isinstance(each, str) and each.startswith(_FILE_REFERENCE) for each in variables):
        yield f"a prompt from {_FILE_REFERENCE}"
    expands = "vars" in row and not _object(row.get("options")).get("disableVarExpansion")
    if expands and any(
        isinstance(each, list) and len(each) > 1 and isinstance(each[0], str) for each in variables
    ):
        yield "a test for each value of a variable"


def add_assertion(found: Assertions, assertion: Cells, row: Cells) -> None:
    name = showable_name(assertion["type"])
    if as_metadata(assertion.get("weight")) == 0:  # promptfoo lets it pass whatever the reply is
        return
    if name.removeprefix("not-") not in _CARRIED_OUT or name == "not-llm-rubric":
        found.unsupported.append(name)
    else:
        try:
            _carry_out(found, name, assertion, row)
        except _UnsupportedError as feature:
            found.unsupported.append(f"{name} with {feature}")


def add_cell(found: Assertions, cell: object, row: Cells) -> None:
    """A cell under `__expected`, such as `icontains: paris`."""
    text = cell_text(cell).strip()
    typed = _TYPE_IN_A_CELL.fullmatch(text)
    if typed is None:
        add_assertion(found, {"type": "equals", "value": text}, row)
        return
    name, written = _OLDER_NAMES.get(typed[1], typed[1]), (typed[2] or "").strip()
    try:
        # In a cell, a list is split before its variables are filled in.
        value = _items(written) if name.removeprefix("not-") in _LISTS else written
    except _UnsupportedError as feature:
        found.unsupported.append(f"{name} with {feature}")
    else:
        add_assertion(found, {"type": name, "value": value}, row)


def unsupported_settings(row: Cells, in_prompt: Collection[str]) -> Iterator[str]:
    """What a test says beside its assertions that would change its prompt or its verdict."""
    for column, cell in row.items():
        if _SETTING_COLUMN.fullmatch(column) and not is_blank(cell) and column not in in_prompt:
            yield showable_name(column)
    if "vars" in row or "assert" in row:
        yield from (key for key in _TEST_SETTINGS if not is_blank(row.get(key)))
        yield from (key for key in _OPTIONS if _object(row.get("options")).get(key))


def with_defaults(test: Cells, configuration: Cells) -> Cells:
    """A test of a whole configuration, with what that says of all its tests."""
    if configuration.get("scenarios") and "tests" in configuration:
        raise Refusal("has promptfoo's scenarios, which heldout does not read; write each as a test")
    defaults, merged = configuration.get("defaultTest"), dict(test)
    if configuration.get("extensions") and "vars" in test:
        merged["extensions"] = configuration["extensions"]
    if isinstance(defaults, dict):
        for key in ("vars", "options"):
            if isinstance(defaults.get(key), dict) and isinstance(test.get(key) or {}, dict):
                merged[key] = {**defaults[key], **_object(test.get(key))}
        for key in _TEST_SETTINGS:
            if key in defaults and test.get(key) is None:
                merged[key] = defaults[key]
        is_exempt = as_metadata(_object(test.get("options")).get("disableDefaultAsserts")) is True
        shared = [] if is_exempt else listed(defaults.get("assert") or [])
    else:
        shared = [{"type": "defaultTest"}] if defaults else []  # it names a file, which we do not read
    if shared:
        merged["evaluators"] = [*listed(test.get("evaluators") or []), *shared]
    return merged
