"""How each row of a file is graded: by its answer, its options, its rubric or its assertions.

What one row cannot tell, such as the form of its answer, all of them do.
"""

from collections.abc import Sequence
from typing import NamedTuple

from heldout_core.errors import Problems, Refusal, prefixed
from heldout_core.messages import AnswerKind
from heldout_core.suites import promptfoo
from heldout_core.suites.answers import (
    AnswerRule,
    answer_texts,
    expected_of,
    lists_alternatives,
    with_aliases,
)
from heldout_core.suites.assertions import Assertions, showable_name
from heldout_core.suites.cells import (
    Bare,
    Cells,
    cell_at,
    cell_text,
    is_blank,
    is_text,
    json_text,
    listed,
    written_list,
)
from heldout_core.suites.choices import (
    ChoiceForm,
    Choices,
    Readings,
    choices_of,
    form_of,
    letters_in,
    readings_of,
    right_letters,
    shuffled_choices,
    usual_base,
)
from heldout_core.suites.columns import Columns, RowOptions
from heldout_core.suites.listing_columns import ListingColumns
from heldout_core.suites.pydantic_evals import add_evaluator
from heldout_core.suites.task import ExpectedEvidence

# For a task that has nothing left to grade it. It is never chosen, and no reply would pass it.
_NEVER_MET = ExpectedEvidence(("(?!)",), kind=AnswerKind.PATTERN)


class Grading(NamedTuple):
    choices: Choices | None
    expected: ExpectedEvidence
    rubric: str | None = None
    rubric_assertion: str | None = None
    not_carried_out: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # what we lack to run or grade the task at all


def _rubrics(cell: object) -> tuple[str, ...]:
    return tuple(
        json_text(item) if isinstance(item, dict) else cell_text(item).strip()
        for item in listed(cell)
        if not is_blank(item)
    )


class RowGrading:
    def __init__(self, rows: Sequence[Cells], columns: Columns, options: RowOptions) -> None:
        self._columns, self._options = columns, options
        answers = [cell for row in rows if not is_blank(cell := cell_at(row, columns.expected))]
        # pandas writes a list as text. Only a whole column of such cells is taken for that.
        may_list = options.answers or lists_alternatives(columns.expected or "")
        self._written_lists = bool(may_list and answers) and all(map(written_list, answers))
        self._aliases = ListingColumns(rows, columns.aliases)
        self._distractors = ListingColumns(rows, columns.distractors)
        self._multiple_choice = {id(row): self._choices(row) for row in rows} if columns.choices else {}
        read = [each for each in self._multiple_choice.values() if isinstance(each, tuple)]
        readings = [own for _, own in read]
        unquoted_answers = all(isinstance(item, Bare) for cell in answers for item in listed(cell))
        usual = usual_base(columns.choices, columns.expected or "", unquoted_answers) if readings else None
        self.form = options.choice_answers or prefixed(f"{columns.expected}:", form_of, readings, usual)
        # Whether some row requires several options.
        self.several = any(
            len(letters_in(own, self.form)) > 1 and not self._takes_any_one(choices) for choices, own in read
        )

    def _takes_any_one(self, choices: Choices) -> bool:
        """Where a file scores each option, any that scores in full is right."""
        rule = self._options.answers
        return bool(choices.right) if rule is None else rule is AnswerRule.ANY

    def _answer_cell(self, row: Cells) -> object:
        cell = cell_at(row, self._columns.expected)
        return written_list(cell) if self._written_lists else cell

    def _choices(self, row: Cells) -> tuple[Choices, Readings] | Refusal | None:
        columns, problems = self._columns, Problems()
        choices = problems.check(columns.choices[0], choices_of, row, columns.choices)
        if choices is None:
            return Refusal(*problems) if problems else None
        if choices.right:
            return choices, {ChoiceForm.LETTER: choices.right}
        answers = problems.check(
            columns.expected or "", answer_texts, self._answer_cell(row), self._options.expected_pattern
        )
        if answers is None:
            return Refusal(*problems)
        return choices, readings_of(answers, choices) if answers else {}

    def _assertions(self, row: Cells, problems: Problems) -> Assertions:
        columns, found = self._columns, Assertions()
        for column in columns.assertions:
            for entry in listed(row.get(column)):
                if is_blank(entry):
                    continue
                if column.strip().startswith("__"):
                    problems.check(column, promptfoo.add_cell, found, entry, row)
                elif isinstance(entry, dict) and "type" in entry:
                    problems.check(column, promptfoo.add_assertion, found, entry, row)
                else:
                    problems.check(column, add_evaluator, found, entry)
        # A number is left to the judge, and so are a choice and an answer that the user picked out.
        is_picked = self._options.expected_field or self._options.expected_pattern or columns.choices
        if found.equals_the_answer and (is_picked or not is_text(self._answer_cell(row))):
            found.equals_the_answer = False
        if columns.assertions:
            found.unsupported += promptfoo.unsupported_settings(row, columns.shown)
        return found

    def _has_assertions(self, row: Cells) -> bool:
        return not all(is_blank(row.get(column)) for column in self._columns.assertions)

    def _written_answer(self, row: Cells) -> tuple[Choices | None, ExpectedEvidence]:
        """An open question's answer, unless the row has wrong options to go with it."""
        columns, options = self._columns, self._options
        cell = self._answer_cell(row)
        if columns.distractors and (wrong := self._distractors.texts_in(row)):
            question = " ".join(str(cell_at(row, column)) for column in columns.shown)
            choices = shuffled_choices(answer_texts(cell, options.expected_pattern), wrong, question)
            return choices, ExpectedEvidence(choices.right)
        expected = expected_of(cell, columns.expected or "", options.answers, options.expected_pattern)
        return None, with_aliases(expected, self._aliases.texts_in(row)) if columns.aliases else expected

    def _answer(
        self, row: Cells, may_lack_one: bool, problems: Problems
    ) -> tuple[Choices | None, ExpectedEvidence | None]:
        column, found = self._columns.expected or "", self._multiple_choice.get(id(row))
        if isinstance(found, Refusal):
            problems += found.problems
            return None, None
        if found:
            choices, readings = found
            any_one = self._takes_any_one(choices)
            return choices, problems.check(column, right_letters, readings, self.form, choices, any_one)
        if (may_lack_one or not column) and is_blank(self._answer_cell(row)):
            return None, None
        return problems.check(column, self._written_answer, row) or (None, None)

    def _missing_inputs(self, row: Cells) -> list[str]:
        """What another tool would give the agent, and we cannot."""
        columns = self._columns
        needs = [f"Inspect's {name}" for name in columns.environment if not is_blank(row.get(name))]
        if columns.assertions:
            needs += promptfoo.unsupported_variables(row, columns.shown)
        return needs

    def of(self, row: Cells, problems: Problems) -> Grading:
        columns = self._columns
        if columns.assertions or columns.ignored_assertions or columns.rubric or columns.environment:
            return self._with_assertions_and_rubric(row, problems)
        choices, expected = self._answer(row, False, problems)
        return Grading(choices, expected or ExpectedEvidence(()))

    def _with_assertions_and_rubric(self, row: Cells, problems: Problems) -> Grading:
        columns, assertions = self._columns, self._assertions(row, problems)
        own_rubrics = problems.check(columns.rubric or "", _rubrics, cell_at(row, columns.rubric)) or ()
        rubric = "\n".join([*own_rubrics, *(text for text, _ in assertions.rubrics)]) or None
        choices, own = self._answer(row, bool(rubric) or self._has_assertions(row), problems)
        expected = problems.check("", assertions.expected, own) or ExpectedEvidence(())
        unsupported, needs = list(dict.fromkeys(assertions.unsupported)), self._missing_inputs(row)
        if columns.assertions and not (expected.includes or rubric):
            needs += unsupported or ["passing with no assertion that counts"]
            expected = _NEVER_MET
        unsupported += [
            showable_name(name) for name in columns.ignored_assertions if not is_blank(row.get(name))
        ]
        rubric_assertion = assertions.rubrics[0][1] if assertions.rubrics else None
        return Grading(choices, expected, rubric, rubric_assertion, tuple(unsupported), tuple(needs))
