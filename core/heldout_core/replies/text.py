"""Taking pieces out of a reply's text: its ends, a line, a sentence, or its JSON."""

import re

from heldout_core.lazy_patterns import on_first_use
from heldout_core.limits import REPLY_LENGTH
from heldout_core.replies.languages import OR, any_of

# "Or" carries a sentence on, so "12. Or 13." is one.
_SENTENCE_END = on_first_use(rf"(?:[.!](?<=\S.)(?:\s|$)|。)(?!\s?{any_of(OR)})")
_WRAPPED = re.compile(
    r"(\*\*|__|\$\$|[*`$\"'])(.+)\1|\\[(\[](.+)\\[)\]]|\\(?:text\w*|math(?:rm|bf)) ?\{(.+)\}"
    r"|[“„«「『] ?(.+)[”“»」』]",
    re.DOTALL,
)
_FULL_WIDTH = re.compile("[\uff01-\uff5e\u3000]+")
_TO_ASCII = {0x3000: " ", **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}}
_JSON_START = re.compile(r"[\[{]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]|```')
_BEFORE_A_MEMBER = re.compile(r'(?:" ?:|[\]}"\d],|\[)\s*+\Z')
_LONGEST_INDENT = 40
_MOST_JSON_TEXTS = 16


def within_limit(text: str, more_left_out: int = 0) -> tuple[str, int]:
    """A reply that is over the limit keeps both its ends. Also gives how many characters were left out."""
    left_out = max(len(text) - REPLY_LENGTH, 0) + more_left_out
    if not left_out:
        return text, 0
    half = REPLY_LENGTH // 2
    return f"{text[:half]}\n[{left_out:,} characters left out]\n{text[-half:]}", left_out


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].strip()


def unwrapped(text: str) -> str:
    """Without the Markdown, LaTeX or quotation marks around all of it."""
    for _ in range(4):
        if not (found := _WRAPPED.fullmatch(text := text.strip())):
            break
        text = found[found.lastindex or 0]
    return text.strip()


def first_sentence(text: str) -> str:
    return _SENTENCE_END().split(text, maxsplit=1)[0]


def without_full_stop(text: str) -> str:
    return text.removesuffix(".").removesuffix("。")


def without_full_width(text: str) -> str:
    """With the full-width letters, digits and signs of East Asian text as ASCII ones."""
    return text if text.isascii() else _FULL_WIDTH.sub(lambda found: found[0].translate(_TO_ASCII), text)


def json_texts(text: str) -> list[str]:
    """The last objects and lists that stand in some prose or in its code fences, in order. None is parsed.

    A member of one that is never closed, as when a reply is cut off, does not count.
    """
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    position = 0
    while token := (_JSON_TOKEN if opened else _JSON_START).search(text, position):
        position = token.end()
        if token[0] in ("[", "{"):
            opened.append(token.start())
        elif token[0] == "```":
            opened.clear()
        elif token[0] in ("]", "}"):
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            is_member = opened and _BEFORE_A_MEMBER.search(text, max(start - _LONGEST_INDENT, 0), start)
            if not is_member:
                spans.append((start, position))
    return [text[start:end] for start, end in spans[-_MOST_JSON_TEXTS:]]
