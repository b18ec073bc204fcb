"""Rows in YAML, built from the parser's events.

PyYAML's own loaders read `no` as false and `007` as 7, recurse without bound, and let a repeated key win.
"""

from collections.abc import Iterator

import yaml

from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.limits import NESTING_DEPTH
from heldout_core.suites.cells import unquoted
from heldout_core.suites.file_formats import unwrapped_rows
from heldout_core.suites.rows import Row
from heldout_core.validation.json_text import TOO_DEEP, has_deep_brackets

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")
}
_NODE_BYTES = 32  # so that aliases of empty values have a cost too
_NOT_YAML = "not valid YAML; indent with spaces, and put quotes around text that holds ': '"
_ENDS = (yaml.SequenceEndEvent, yaml.MappingEndEvent)


def _line(event: yaml.Event) -> str:
    return f"line {event.start_mark.line + 1 if event.start_mark else 1}"


class _Reader:
    def __init__(self, text: str, most_bytes: int) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, _PARSER)
        self._most_bytes = most_bytes
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._size = 0  # of everything so far, were its aliases written out
        self._aliased = 0

    def rows(self) -> list[Row]:
        """The items of a list, which may be wrapped in a mapping, or one row for each document."""
        rows: list[Row] = []
        listed = False
        for event in self._events:
            if isinstance(event, yaml.SequenceStartEvent):
                listed = True
                rows += [(_line(item), self._value(item, 2)) for item in self._children()]
            elif isinstance(event, yaml.NodeEvent):
                rows.append((_line(event), self._value(event, 1)))
        if not listed and len(rows) == 1 and isinstance(document := rows[0][1], dict):
            return unwrapped_rows(document, rows[0][0])
        return rows

    def _children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), _ENDS):
            yield event

    def _value(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if (
            not isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
            or event.tag not in _PLAIN_TAGS
        ):
            raise Refusal(f"{_line(event)}: has a tag; put quotes around text that starts with !")
        before = self._size
        self._size += _NODE_BYTES
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = (
                None
                if event.implicit[0] and event.value in _NULLS
                else unquoted(event.value)
                if event.implicit[0]
                else event.value
            )
        elif depth > NESTING_DEPTH:
            raise Refusal(f"{_line(event)}: {TOO_DEEP}")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, event: yaml.AliasEvent) -> object:
        if event.anchor not in self._anchors:
            raise Refusal(
                f"{_line(event)}: an alias has no anchor; put quotes around text that starts with *"
            )
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > self._most_bytes:
            raise Refusal(f"{_line(event)}: aliases expand past {self._most_bytes:,} bytes; use fewer")
        return value

    def _mapping(self, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        for event in self._children():
            key = self._value(event, depth) or ""
            if not isinstance(key, str):
                raise Refusal(
                    f"{_line(event)}: a key is not text; put quotes around text that starts with {{"
                )
            if key in own:
                raise Refusal(f"{_line(event)}: repeats a key; keep one, or start the next task with '- '")
            own[key] = self._value(next(self._events), depth)
        merged = own.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                own = defaults | own
        return own


@returns_result(ErrorCode.INVALID_FIXTURE)
def yaml_rows(text: str, most_bytes: int) -> list[Row]:
    try:
        return _Reader(text, most_bytes).rows()
    except yaml.MarkedYAMLError as error:  # its own text quotes the file
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        # libyaml reads ahead, so it can reach its own limit on nesting before we see ours.
        problem = place + (TOO_DEEP if mark and has_deep_brackets(text[: mark.index]) else _NOT_YAML)
    except yaml.YAMLError:
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        problem = f'line {line}: has a control character; remove it, or escape it in quotes like "\\x1b"'
    raise Refusal(problem)
