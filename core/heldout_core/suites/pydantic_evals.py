"""The evaluators of pydantic-evals. One that heldout cannot carry out as that library does is named instead."""

from heldout_core.suites.assertions import Assertions, containing, showable_name
from heldout_core.suites.cells import Bare, Cells, as_metadata, is_blank, is_text

# The arguments that we know of each evaluator. The first is the one that may be given without its name.
_ARGUMENTS = {
    "EqualsExpected": ("evaluation_name",),
    "Equals": ("value", "evaluation_name"),
    "Contains": ("value", "case_sensitive", "as_strings", "evaluation_name"),
    "LLMJudge": (
        *("rubric", "model", "model_settings"),
        *("include_input", "include_expected_output", "score", "assertion"),
    ),
}


def _name_and_arguments(entry: object) -> tuple[object, object]:
    """An evaluator is written as `Name`, as `{Name: arguments}`, or as `{name: Name, arguments: ...}`."""
    if not isinstance(entry, dict):
        return entry, {}
    if entry.keys() == {"name", "arguments"}:
        arguments = entry["arguments"]
        is_one = isinstance(arguments, list) and len(arguments) == 1
        if is_one and isinstance(entry["name"], str) and entry["name"] in _ARGUMENTS:
            return entry["name"], {_ARGUMENTS[entry["name"]][0]: arguments[0]}
        return entry["name"], arguments or {}
    if len(entry) != 1:
        return None, {}
    ((name, arguments),) = entry.items()
    if name in _ARGUMENTS and not isinstance(arguments, dict):
        return name, {_ARGUMENTS[name][0]: arguments}
    return name, arguments


def _add_contains(found: Assertions, arguments: Cells) -> None:
    value = arguments.get("value")
    is_whole_number = isinstance(value, Bare) and value.isdecimal()
    if is_text(value) or (is_whole_number and as_metadata(arguments.get("as_strings")) is True):
        ignores_case = as_metadata(arguments.get("case_sensitive")) is False
        found.patterns[containing(str(value), ignores_case)] = "Contains"
    else:
        found.unsupported.append("Contains of a value that is not text")


def add_evaluator(found: Assertions, entry: object) -> None:
    written, arguments = _name_and_arguments(entry)
    name = showable_name(written)
    if name not in _ARGUMENTS or not isinstance(arguments, dict):
        found.unsupported.append(name)
    elif unknown := [key for key in arguments if key not in _ARGUMENTS[name]]:
        found.unsupported.append(f"{name} with {showable_name(unknown[0])}")
    elif name == "EqualsExpected":
        found.equals_the_answer = True
    elif name == "Contains":
        _add_contains(found, arguments)
    elif name == "Equals" and not is_blank(arguments.get("value")):
        found.equals.append((arguments["value"], name))
    elif name == "LLMJudge" and as_metadata(arguments.get("assertion")) is False:
        found.unsupported.append("LLMJudge that only gives a score")
    elif name == "LLMJudge" and is_text(arguments.get("rubric")):
        found.rubrics.append((arguments["rubric"].strip(), name))
    else:
        found.unsupported.append(f"{name} without a value")
