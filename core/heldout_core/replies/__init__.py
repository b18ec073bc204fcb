"""Reading a reply, whoever wrote it: a function, a program or a model."""

from heldout_core.replies.answers import Marked, final_answer, marked_answers
from heldout_core.replies.reasoning import without_reasoning
from heldout_core.replies.text import first_sentence, json_texts, last_line, unwrapped, within_limit

__all__ = [
    "Marked",
    "final_answer",
    "first_sentence",
    "json_texts",
    "last_line",
    "marked_answers",
    "unwrapped",
    "within_limit",
    "without_reasoning",
]
