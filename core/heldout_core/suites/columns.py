"""Which column of a row file holds what. Where two could apply, the user is asked."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated

from attrs import asdict, evolve, field, frozen

from heldout_core.errors import ErrorCode, Problems, Refusal
from heldout_core.suites.answers import AnswerRule, answer_pattern
from heldout_core.suites.cells import Cells, folded
from heldout_core.suites.choices import LIST_NAMES, ChoiceForm, choice_columns
from heldout_core.suites.prompts import checked_template, template_paths
from heldout_core.validation import values
from heldout_core.validation.values import Text

# Anything longer or wordier could be a prompt in the place of a name.
_SHOWABLE = re.compile(r"[\w.?-]{1,40}(?: [\w.-]{1,20}){0,2}", re.ASCII)
_NAMES_SHOWN = 20
HEADER_FOUND = 4  # the score of a line that names both a question and an answer
TAG_NAMES = frozenset({"tags", "category", "subject", "difficulty", "level"})
_PART_OF_THE_QUESTION = re.compile(
    r"(?:contexts?|ctx|passages?|paragraphs?|body|articles?|story|documents?|text|sentences?|premise|hypothesis|background"
    r"|scenario|instructions?|system(?:prompt|message)?|taskprefix|table|schema|images?|audio|hint|(?:starter)?code)\d?"
)
_ALIASES = re.compile(
    r"(?:(?:answer|target|gold|label|expected)?alias(?:es)?"
    r"|(?:accepted|acceptable|alternative|alternate|alt|equivalent|othercorrect)answers?)\d{0,2}"
)
# Beside the answer's column, these hold its aliases in some files, and options or other things in others.
_PERHAPS_ALIASES = re.compile(
    r"(?:answer)?(?:synonyms|alternatives|variants)|(?:other|possible|all|correct)?answers"
    r"|answer[2-9]|secondanswer|also(?:accept(?:ed|able)?|correct|right)"
)
_DISTRACTORS = re.compile(
    r"(?:distract[oe]rs?|foils?|(?:incorrect|wrong|false)(?:answer|option|choice)s?)(?:\d\d?|[a-h])?"
    r"|(?:incorrect|wrong)(?:\d\d?|[a-h])"
)
# Beside one of these, a column named `answers` may hold the options.
_RIGHT_OPTION = re.compile(r"correct(?:answer|option|choice)?(?:index|idx|id)?|answer(?:index|idx|key)")
# Inspect's samples can ask for these, which only a task folder provides here.
_INSPECT_ENVIRONMENT = frozenset({"files", "setup", "sandbox"})


_Names = Annotated[tuple[str, ...], values.one_or_more]


@frozen(kw_only=True)
class RowOptions:
    """What a user can say about how to read rows."""

    id_field: Text | None = None
    prompt_field: Text | None = None
    template: Annotated[str, checked_template] | None = None
    expected_field: Text | None = None
    expected_pattern: Annotated[re.Pattern[str], answer_pattern] | None = None
    answers: AnswerRule | None = None
    aliases_field: _Names = ()
    distractors_field: _Names = ()
    choices_field: _Names = ()
    choice_answers: ChoiceForm | None = None
    rubric_field: Text | None = None
    tag_field: _Names = ()
    group_field: Text | None = None
    ignore_field: _Names = ()
    sheet: Text | None = None

    def check_unused(self, kind: str) -> None:
        if flags := [f"--{name.replace('_', '-')}" for name, value in asdict(self).items() if value]:
            message = f"is {kind}, but {', '.join(flags)} and the like are for row files; leave them out"
            raise Refusal(message, code=ErrorCode.INVALID_OPTIONS)

    @property
    def prompt_paths(self) -> list[str]:
        """The columns that the user chose for the prompt."""
        if self.template:
            return template_paths(self.template)
        return [self.prompt_field] if self.prompt_field else []


NO_ROW_OPTIONS = RowOptions()


@frozen
class _Role:
    """A column to look for: by the name that the user chose, by its usual names, or else by its rarer ones."""

    noun: str
    flag: str | None
    usual: tuple[str, ...]
    rarer: tuple[str, ...] = ()

    def among(self, names: Collection[str]) -> list[str]:
        """Rarer names go by rank, since files hold them beside each other, as `answer_index` beside `label`."""
        for wanted in ({*map(folded, self.usual)}, *({folded(name)} for name in self.rarer)):
            if found := [name for name in names if folded(name) in wanted]:
                return found
        return []


_PROMPT = _Role(
    "prompt",
    "--prompt-field",
    ("prompt", "input", "question"),
    ("inputs", "messages", "turns", "problem", "query", "instruction"),
)
_EXPECTED = _Role(
    "answer",
    "--expected-field",
    ("expected", "answer", "target", "expectedPublicEvidence"),
    (
        *(
            "answers",
            "ideal",
            "expected_output",
            "expected_answer",
            "correct_answer",
            "answer_key",
            "answer_index",
        ),
        *("ground_truth", "gold", "gt", "reference_answer", "reference", "correct", "label"),
    ),
)
_ROLES = {
    "prompt": _PROMPT,
    "expected": _EXPECTED,
    "id": _Role("id", "--id-field", ("id", "task_id", "name")),
    "split": _Role("split", None, ("split",)),
    "recorded": _Role("recorded answer", None, ("candidatePublicEvidence",)),
    "verdict": _Role("recorded verdict", None, ("expectedVerdict",)),
    "rubric": _Role("rubric", "--rubric-field", ("rubric",)),
    "group": _Role("group", "--group-field", ()),
}
_CHOICES = _Role("options", "--choices-field", LIST_NAMES)


@frozen(kw_only=True)
class Columns:
    """Each is a column's name, or a dotted path that starts with one."""

    prompt: str | None = None
    template: Mapping[str, str] = field(factory=dict)  # by the path that the template writes
    expected: str | None = None
    id: str | None = None
    split: str | None = None
    recorded: str | None = None
    verdict: str | None = None
    rubric: str | None = None
    group: str | None = None
    choices: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    distractors: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    assertions: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # the judge's metadata
    # Those of the others that the file's author may have meant the agent to get.
    question_like: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    # Those that could change what the right answer is, beside the flags that would give each its role.
    doubtful: Mapping[str, str] = field(factory=dict)
    ignored_assertions: tuple[str, ...] = ()

    @property
    def shown(self) -> tuple[str, ...]:
        """Those that the question is made of."""
        return tuple(filter(None, (self.prompt, *self.template.values())))

    def roles(self) -> tuple[tuple[str, str], ...]:
        found = {
            "prompt": [self.prompt, *self.template.values()],
            "options": self.choices,
            **{role.noun: [getattr(self, key)] for key, role in _ROLES.items() if key != "prompt"},
            "aliases": self.aliases,
            "wrong options": self.distractors,
            "assertions": self.assertions,
            "tags": self.tags,
            "left out of the prompt, and given only to the judge": [
                name for name in self.others if name not in self.distractors
            ],
        }
        return tuple(
            (role, listing(names))
            for role, all_names in found.items()
            if (names := [*filter(None, all_names)])
        )


def listing(names: Collection[str]) -> str:
    shown = [name.strip() for name in dict.fromkeys(names) if _SHOWABLE.fullmatch(name.strip())][
        :_NAMES_SHOWN
    ]
    more = len(set(names)) - len(shown)
    return ", ".join([*shown, *([f"{more} more"] if more else [])])


def _among(names: Collection[str]) -> str:
    shown = [name for name in names if _SHOWABLE.fullmatch(name.strip())][:_NAMES_SHOWN]
    return f" (the columns include {listing(shown)})" if shown else ""


def _named(path: str, names: Collection[str]) -> list[str]:
    """The columns that a name or a dotted path could mean, as the file spells them."""
    if path in names:
        return [name for name in names if name == path]
    top, dot, rest = path.partition(".")
    whole = [name for name in names if folded(name) == folded(path)]
    if whole or not dot:
        return whole
    return [f"{name}.{rest}" for name in _named(top, names)]


def _one(found: Sequence[str], noun: str, flag: str | None) -> str | None:
    if len(found) > 1:
        remedy = f"pick one with {flag}" if flag and len(set(found)) > 1 else "rename one"
        raise Refusal(f"{' and '.join(map(repr, found))} could each be the {noun} column; {remedy}")
    return found[0] if found else None


def chosen_column(path: str, names: Collection[str], flag: str, noun: str = "named") -> str:
    if (found := _one(_named(path, names), noun, flag)) is None:
        raise Refusal(f"no column is named {path!r}; correct {flag}{_among(names)}")
    return found


def _is_assertion(name: str) -> bool:
    return bool(re.fullmatch(r"__expected.*|assert|evaluators", name.strip().lower()))


def header_score(names: Collection[str], options: RowOptions) -> int:
    """How much a line looks like the header: it has the question, the answer, or only other columns of ours."""
    paths = options.prompt_paths
    asks = all(_named(path, names) for path in paths) if paths else bool(_PROMPT.among(names))
    chosen = options.expected_field or options.rubric_field
    grades = _named(chosen, names) if chosen else _EXPECTED.among(names) or _ROLES["rubric"].among(names)
    others = any(role.among(names) for role in _ROLES.values())
    return (
        HEADER_FOUND
        if asks and (grades or any(map(_is_assertion, names)))
        else 2 * bool(asks or grades) + others
    )


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def _check_no_answer_is_shown(columns: Columns) -> None:
    hidden = [columns.expected, columns.recorded, columns.verdict, columns.rubric]
    hidden += [*columns.assertions, *columns.aliases]
    for path in (*columns.shown, *columns.choices):
        if any(_overlap(path, each) for each in columns.distractors):
            raise Refusal(
                f"{path!r} holds only wrong options; leave it out of the prompt, "
                "and they are shown below it together with the right one"
            )
        second_answer = path in columns.template.values() and folded(path).startswith(("answer", "expected"))
        if (second_answer and path not in columns.choices) or any(
            _overlap(path, each) for each in filter(None, hidden)
        ):
            raise Refusal(f"{path!r} holds the answer, so it cannot be in the prompt; name another column")


def _separated(given: Sequence[str], names: Collection[str]) -> list[str]:
    """A flag may name several columns at once, as `A,B,C`."""
    return [part.strip() for each in given for part in ([each] if each in names else each.split(","))]


def _with_answer_lists(columns: Columns, unused: Sequence[str], options: RowOptions) -> Columns:
    """Adds the aliases and wrong options that the names of the `unused` columns show, and notes where they may."""
    if columns.expected is None or columns.choices:
        return columns
    aliases, distractors, doubtful = columns.aliases, columns.distractors, {}
    # Beside another column of answers, they may belong to that one.
    is_the_answer = not any(folded(name) in _EXPECTED.usual for name in unused)
    if is_the_answer and not aliases:
        aliases = tuple(name for name in unused if _ALIASES.fullmatch(folded(name)))
    if not (distractors or options.aliases_field):  # aliases are for an open question
        distractors = tuple(name for name in unused if _DISTRACTORS.fullmatch(folded(name)))
        # One wrong answer may be an example of a mistake, and showing it would make an open question a coin toss.
        if len(distractors) == 1 and not folded(distractors[0]).endswith("s"):
            doubtful[distractors[0]] = f"--distractors-field {distractors[0]!r}"
            distractors = ()
    if not (options.expected_field or aliases or distractors):
        for name in unused:
            if _PERHAPS_ALIASES.fullmatch(folded(name)):
                doubtful[name] = f"--aliases-field {name!r} or --choices-field {name!r}"
            elif folded(columns.expected) == "answers" and _RIGHT_OPTION.fullmatch(folded(name)):
                doubtful[name] = f"--expected-field {name!r} --choices-field {columns.expected!r}"
    return evolve(columns, aliases=aliases, distractors=distractors, doubtful=doubtful)


def other_candidates(role: str, names: Collection[str]) -> str:
    """The remedy for a column of prompts or answers that is empty. `names` are the unused columns that are not."""
    wanted = _ROLES[role]
    if found := wanted.among(names):
        return f"use {wanted.flag} {shlex.quote(found[0])}, or fill it in"
    return f"fill it in, or name another with {wanted.flag}{_among(names)}"


def find_columns(names: Collection[str], options: RowOptions) -> Columns:
    problems = Problems()

    def chosen(paths: Iterable[str], flag: str, noun: str = "named") -> tuple[str, ...]:
        return tuple(problems.check("", chosen_column, path, names, flag, noun) or "" for path in paths)

    if options.template and options.prompt_field:
        raise Refusal(
            "--template and --prompt-field each say what the prompt is; keep one",
            code=ErrorCode.INVALID_OPTIONS,
        )
    given = {key: getattr(options, f"{key}_field", None) for key in _ROLES}
    found: dict[str, str | None] = {
        key: chosen([path], str(_ROLES[key].flag), _ROLES[key].noun)[0] for key, path in given.items() if path
    }
    paths = options.prompt_paths if options.template else []
    template = dict(zip(paths, chosen(paths, "--template"), strict=True))
    choices = chosen(_separated(options.choices_field, names), "--choices-field")
    aliases = chosen(_separated(options.aliases_field, names), "--aliases-field")
    distractors = chosen(_separated(options.distractors_field, names), "--distractors-field")
    tags = chosen(options.tag_field, "--tag-field")
    ignored = chosen(options.ignore_field, "--ignore-field")
    # With `--prompt-field name`, the prompt must not also be published as the id.
    taken = {*found.values(), *choices, *aliases, *distractors, *ignored} - {found.get("group")}
    assertions = tuple(name for name in names if _is_assertion(name) and name not in taken)
    free = [name for name in names if name not in taken and name not in assertions]
    if assertions and "vars" in names:  # a test of promptfoo, whose options are its settings
        free = [name for name in free if name != "options"]
    for key, role in _ROLES.items():
        if key not in found and not (key == "prompt" and template):
            available = [name for name in free if key != "id" or name not in template.values()]
            found[key] = problems.check("", _one, role.among(available), role.noun, role.flag)
    if choices and (aliases or distractors):
        problems.add(
            "", "--choices-field names all the options; drop --aliases-field and --distractors-field"
        )
    if not (choices or aliases or distractors):
        in_list = problems.check("", _one, _CHOICES.among(free), _CHOICES.noun, _CHOICES.flag)
        choices = (
            (in_list,)
            if in_list
            else choice_columns([name for name in free if name not in template.values()])
        )
    marks_answers = "targetscores" in map(folded, choices)
    for key, role, met in (
        ("prompt", _PROMPT, template),
        ("expected", _EXPECTED, found.get("rubric") or assertions or marks_answers),
    ):
        if not (met or given[key] or role.among(free)):
            problems.add(
                "",
                f"no {role.noun} column ({', '.join(role.usual[:3])}); name it with {role.flag}{_among(names)}",
            )
    problems.refuse_if_any()
    tags = tags or tuple(name for name in free if folded(name) in TAG_NAMES)
    shown = {found.get("prompt"), *template.values(), *choices}
    used = {*shown, *assertions, *(found[key] for key in found if key != "group")}
    others = tuple(name for name in names if name not in used and name.strip())
    unasked = [
        name
        for name in others
        if name not in ignored and not any(_overlap(name, each) for each in filter(None, shown))
    ]
    columns = Columns(
        **found,
        template=template,
        choices=choices,
        aliases=aliases,
        distractors=distractors,
        tags=tags,
        assertions=assertions,
        others=others,
        question_like=tuple(name for name in unasked if _PART_OF_THE_QUESTION.fullmatch(folded(name))),
        environment=tuple(name for name in unasked if name in _INSPECT_ENVIRONMENT and "input" in names),
        doubtful={},
        ignored_assertions=tuple(filter(_is_assertion, ignored)),
    )
    without_role = [name for name in free if name not in found.values()]
    columns = _with_answer_lists(columns, without_role, options)
    _check_no_answer_is_shown(columns)
    return columns


def tag_names(metadata: Cells) -> list[str]:
    """Inspect and pydantic-evals keep what would be columns of tags inside one named metadata."""
    return [name for name in metadata if folded(name) in TAG_NAMES]
