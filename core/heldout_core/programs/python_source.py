"""The top-level statements of a Python file that some of its functions depend on.

This lets an agent, its judge and the script that runs them share a file. It reads source and runs none. A statement is
left out only when it is about names that are not used, or comes after the start of an evaluation. Comments and layout
are not part of the result.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

from heldout_core.programs.mentions import Mentions, is_session_variable, mentions_in
from heldout_core.programs.secret_digests import source_digest

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_IMPORTS = (ast.Import, ast.ImportFrom)
_EVALUATING = frozenset({"run_evaluation", "run_duel", "run_race", "regrade", "heldout_gate"})
_JUDGING = frozenset({"Judgement", "JudgeInput"})
# Code that uses one of these can reach any name.
_REFLECTION = frozenset({"globals", "getattr", "vars", "eval", "exec", "__dict__", "getmembers"})
_DIFFERENT_EACH_TIME = frozenset(
    {
        "time",
        "time_ns",
        "monotonic",
        "perf_counter",
        "now",
        "utcnow",
        "today",
        "strftime",
        "getpid",
        "gethostname",
    }
    | {"uuid1", "uuid4", "urandom", "token_hex", "token_urlsafe", "mkdtemp", "mkstemp", "TemporaryDirectory"}
)


class Import(NamedTuple):
    """`name` is what is taken from the module. `level` counts the leading dots."""

    level: int
    module: str
    name: str | None


class Used(NamedTuple):
    digest: str
    variables: frozenset[str]
    attributes: frozenset[str]
    uses_reflection: bool
    imports: tuple[Import, ...]  # those at the top of the file
    mentions: Mentions
    lines: tuple[range, ...]


def _names(node: ast.AST) -> set[str]:
    """Every variable and attribute in it."""
    return {
        each.id if isinstance(each, ast.Name) else each.attr
        for each in ast.walk(node)
        if isinstance(each, ast.Name | ast.Attribute)
    }


def _strings(node: ast.AST) -> list[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _first_name(node: ast.AST) -> str:
    """`a` of `a.b[0].c()`."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _subjects(statement: ast.AST) -> Iterator[str]:
    """The names that a top-level statement defines, changes, or calls for their effect."""
    if isinstance(statement, _DEFINITIONS):
        yield statement.name
        yield from map(_first_name, statement.decorator_list)
    elif isinstance(statement, ast.alias):
        yield _bound_name(statement)
    elif isinstance(statement, ast.Expr):
        yield _first_name(statement.value)
    elif isinstance(statement, ast.Name | ast.Attribute | ast.Subscript):
        if not isinstance(statement.ctx, ast.Load):
            yield _first_name(statement)
    elif not isinstance(statement, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(statement):
            yield from _subjects(child)


def _assigned(node: ast.AST) -> Iterator[str]:
    """The variables that are given a value in it, without looking into further scopes."""
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif not isinstance(node, (*_DEFINITIONS, *_COMPREHENSIONS, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _assigned(child)


def _global_names(node: ast.AST) -> set[str]:
    """The variables that it reads and that are not its own."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    if isinstance(node, ast.Global):
        return set(node.names)
    read = set[str]().union(*map(_global_names, ast.iter_child_nodes(node)))
    if isinstance(node, _COMPREHENSIONS):
        own = {name for loop in node.generators for name in _assigned(loop.target)}
        return (read - own) | _global_names(node.generators[0].iter)
    if isinstance(node, (*_FUNCTIONS, ast.Lambda)):
        own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        own.update(name for child in ast.iter_child_nodes(node) for name in _assigned(child))
        own.difference_update(*(each.names for each in ast.walk(node) if isinstance(each, ast.Global)))
        return (read - own) | _global_names(node.args)
    return read


def _lines_of(node: ast.AST) -> range:
    first = min(getattr(each, "lineno", 0) for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, getattr(node, "end_lineno", first) + 1)


def _calls(node: ast.AST) -> set[str]:
    return {name for each in ast.walk(node) if isinstance(each, ast.Call) for name in _names(each.func)}


def _is_different_each_time(value: ast.AST) -> bool:
    if _names(value) & {"environ", "getenv"} and any(map(is_session_variable, _strings(value))):
        return True
    return bool(_calls(value) & _DIFFERENT_EACH_TIME)


def _top_level(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """What stands under `if __name__ == "__main__"` is taken statement by statement."""
    for statement in statements:
        if isinstance(statement, ast.If) and "__main__" in _strings(statement.test):
            yield from statement.body
        else:
            yield statement


def _imports(statement: ast.Import | ast.ImportFrom, wanted: Collection[str] | None) -> Iterator[Import]:
    for alias in statement.names:
        if wanted is not None and _bound_name(alias) not in wanted and alias.name != "*":
            continue
        if isinstance(statement, ast.ImportFrom):
            yield Import(statement.level, statement.module or "", alias.name)
        else:
            yield Import(0, alias.name, None)


class PythonSource:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        statements = list(_top_level(tree.body))
        self._imports = [each for each in statements if isinstance(each, _IMPORTS)]
        self._imported = {_bound_name(alias) for each in self._imports for alias in each.names}
        self._statements = [each for each in statements if not isinstance(each, _IMPORTS)]
        self._names = {statement: _names(statement) for statement in self._statements}
        # Whether it also holds a judge or runs an evaluation.
        self.is_shared = any(names & (_EVALUATING | _JUDGING) for names in self._names.values())
        self._used: dict[object, Used] = {}

    @cached_property
    def _evaluating(self) -> set[ast.stmt]:
        """The statements that start an evaluation, themselves or through functions of this file."""
        names, found = set(_EVALUATING), set[ast.stmt]()
        while new := [each for each in self._statements if each not in found and self._names[each] & names]:
            found.update(new)
            names.update(each.name for each in new if isinstance(each, _DEFINITIONS))
        return {each for each in found if not isinstance(each, _DEFINITIONS)}

    @cached_property
    def _about(self) -> dict[str, list[ast.stmt]]:
        """By name, the statements that define or change it. One that prints is not about `print`."""
        about = defaultdict(list)
        for statement in self._statements:
            if statement not in self._evaluating:
                subjects = set(_subjects(statement)) - self._imported - {"print"}
                for name in subjects.union(_assigned(statement)):
                    about[name].append(statement)
        return about

    @cached_property
    def _with_any_effect(self) -> list[ast.stmt]:
        """Calls and changes that reach beyond the file's variables, as `configure()` and `sdk.model = "x"` do."""
        outside = self._imported - {"heldout"}
        outside |= {each.name for each in self._statements if isinstance(each, _DEFINITIONS)}
        found, unconditional = [], set(self._tree.body)
        for statement in self._statements:
            if statement in self._evaluating:
                break
            is_at_the_top = statement in unconditional and not isinstance(statement, _DEFINITIONS)
            if is_at_the_top and outside.intersection(_subjects(statement)):
                found.append(statement)
        return found

    @cached_property
    def different_each_time(self) -> frozenset[str]:
        """The names that are set from the clock, by chance or from the terminal, such as that of a log."""
        found: set[str] = set()
        for statement in self._statements:
            value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
            if value and (_is_different_each_time(value) or _names(value) & found):
                found.update(_assigned(statement))
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Assign) and _is_different_each_time(node.value):
                found.update(target.attr for target in node.targets if isinstance(target, ast.Attribute))
        return frozenset(found)

    @cached_property
    def _functions(self) -> dict[int, list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]]:
        by_line = defaultdict(list)
        for node in ast.walk(self._tree):
            if isinstance(node, (*_FUNCTIONS, ast.Lambda)):
                by_line[(*getattr(node, "decorator_list", ()), node)[0].lineno].append(node)
        return by_line

    def function_at(self, line: int, name: str, columns: Collection[int]) -> ast.AST | None:
        """`columns` are where some of its code starts on that line, which tells lambdas apart."""
        named = [node for node in self._functions.get(line, ()) if getattr(node, "name", "<lambda>") == name]
        around = [
            node
            for node in named
            if isinstance(node, ast.Lambda)
            and all(node.body.col_offset <= column < (node.end_col_offset or 0) for column in columns)
        ]
        return around[-1] if around and columns else next(iter(named), None)

    @cached_property
    def whole(self) -> Used:
        return self._describe(self._statements, None)

    def used_by(self, functions: Collection[ast.AST], names: Collection[str]) -> Used:
        """What some functions and some top-level names lead to."""
        key = frozenset(functions), frozenset(names)
        if key not in self._used:
            self._used[key] = self._describe(*self._reached(functions, names))
        return self._used[key]

    def _reached(
        self, functions: Collection[ast.AST], names: Collection[str]
    ) -> tuple[list[ast.AST], set[str]]:
        reached: set[ast.AST] = set()
        variables: set[str] = set()
        nodes_left: list[ast.AST] = [*functions, *self._with_any_effect]
        names_left = list(names)
        while nodes_left or names_left:
            if names_left and (name := names_left.pop()) not in variables:
                variables.add(name)
                nodes_left += self._about.get(name, ())
                if name in ("globals", "eval", "exec"):
                    names_left += self._about
            if nodes_left and (node := nodes_left.pop()) not in reached:
                reached.add(node)
                names_left += _global_names(node)
        return sorted(reached, key=attrgetter("lineno", "col_offset")), variables

    def _describe(self, nodes: Collection[ast.AST], variables: set[str] | None) -> Used:
        imports = tuple(found for each in self._imports for found in _imports(each, variables))
        text = "\n".join(map(ast.unparse, nodes))
        inner = [each for node in nodes for each in ast.walk(node)]
        attributes = frozenset(each.attr for each in inner if isinstance(each, ast.Attribute))
        if variables is None:
            variables = {each.id for each in inner if isinstance(each, ast.Name)}
        return Used(
            digest=source_digest("\n".join([*sorted(map(str, imports)), text])),
            variables=frozenset(variables),
            attributes=attributes,
            uses_reflection=bool(_REFLECTION & (attributes | variables)),
            imports=imports,
            lines=tuple(map(_lines_of, nodes)),
            mentions=mentions_in(text, "\n".join(text for node in nodes for text in _strings(node))),
        )


@lru_cache(maxsize=256)
def python_source(text: bytes | str) -> PythonSource | None:
    """None for what is not Python."""
    try:
        return PythonSource(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return None
