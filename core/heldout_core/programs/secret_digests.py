"""Digests of text that may hold secrets, for a results folder that is shared.

A provider's key is left out, so that it can be rotated. It is known by its form, by a name that means nothing else, or
by a long random value under a name like `key`.

Any other value under a name like `password` or `token` may be a secret, but it may as well be a setting, so it counts.
It goes into a check that is slow to work out and has only 16 bits. That misses one change in 65,536, and a list of
guesses at the value has a false match as often.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256

from heldout_core.digests import digest
from heldout_core.lazy_patterns import on_first_use
from heldout_core.programs.visibility import SOURCE_SUFFIXES

LARGEST_CONFIGURATION = 64 * 1024  # the digest of a longer file gives nothing away
_LARGEST_SECRET_FILE = 256
_SHORTEST_KEY, _SHORTEST_SECRET = 8, 4
_CHECK_ROUNDS, _CHECK_BYTES = 50_000, 2

_KEY_FORM = on_first_use(
    r"\b(?:sk-[\w-]{16,}|(?:gsk|xai|hf|gh[ops]|pplx|r8|fw|csk)[-_][A-Za-z0-9]{20,}|AIza[\w-]{30,}"
    r"|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]+)"
)
_KEY_FORM_IN_SOURCE = re.compile(
    rb"sk-(?<![\w-]sk-)[\w-]{16,}"
)  # a fixed start is many times as quick to find
_PROVIDERS = (
    "openai|anthropic|claude|gemini|google|azure|aws|bedrock|hf|huggingface|openrouter|mistral|groq|together|"
    "deepseek|xai|cohere|fireworks|replicate|litellm|github|gh"
)
# These are matched against a name's words in lower case, joined by underscores.
_KEY_NAME = on_first_use(
    r"(?:^|_)(?:api_?(?:key|token)(?:_|$)|(?:access|refresh|o?auth|id|session|bearer)_token$|authorization$)"
    rf"|(?:^|_)(?:{_PROVIDERS})_(?:\w+_)?(?:key|key_id|token|secret)$"
)
_SECRET_NAME = on_first_use(r"passw|(?:^|_)(?:pass|pwd|pin|secret|token|key|credentials?|auth)(?:_|$)")
_SWITCH = on_first_use(r"yes|no|true|false|on|off|none|null|[01]|.*\s.*", re.IGNORECASE | re.DOTALL)
_WORDS_OF_SECRETS = ("passw", "secret", "token", "credential", "key", "auth")
_ASSIGNMENT = on_first_use(
    rf"(?<![\w.-])(?=[\w.-]{{0,80}}?(?:{'|'.join(_WORDS_OF_SECRETS)}))(?!key\b)(?P<name>[\w.-]{{1,80}})"
    r"""["']?[ \t]*[:=][ \t]*(?P<value>"[^"\n]*"|'[^'\n]*'|(?:Bearer |Basic )?[^\s,;&{\[]+)""",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = on_first_use(r"(?<=://)[^/\s@]++(?=@)")
# Programs rewrite these whenever they renew a login, with its time of expiry.
_LOGIN_FILES = ("auth.json", ".credentials.json")


def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


def _looks_random(value: str) -> bool:
    """Words, names and ids have separators or no digits, and a list of answers has few distinct characters."""
    runs = re.findall(r"[A-Za-z0-9]{20,}", value) if re.fullmatch(r"[\w.=+/-]+", value) else []
    return any(len(set(run)) >= 10 and not run.isalpha() and not run.isdigit() for run in runs)


def is_provider_key(name: str, value: str) -> bool:
    """An empty value counts too, since a key need not be there to read results."""
    value = value.strip().strip("\"'").removeprefix("Bearer ").removeprefix("Basic ")
    if _KEY_FORM().fullmatch(value) or (may_be_secret(name) and _looks_random(value)):
        return True
    if _words(name) == "token":  # it may also be a model's stop token
        return bool(re.fullmatch(rf"(?=.*[\d-])[\w.=+/-]{{{_SHORTEST_KEY},}}", value))
    return bool(_KEY_NAME().search(_words(name))) and not _SWITCH().fullmatch(value)


def may_be_secret(name: str) -> bool:
    return bool(_SECRET_NAME().search(_words(name)))


@lru_cache(maxsize=256)
def _slow_check(secrets: str, salt: str) -> str:
    return pbkdf2_hmac("sha256", secrets.encode(), salt.encode(), _CHECK_ROUNDS, _CHECK_BYTES).hex()


class _Sorted:
    """Takes the secrets out of pieces of text, and keeps them for the slow check."""

    def __init__(self) -> None:
        self._secrets: list[str] = []

    def value(self, name: str, value: str) -> str:
        if is_provider_key(name, value):
            return ""
        if may_be_secret(name):
            return self.secret(value)
        return self.text(value)

    def secret(self, value: str) -> str:
        self._secrets.append(value)
        return ""

    def text(self, text: str) -> str:
        if "://" in text:
            text = _PASSWORD_IN_URL().sub(lambda match: self.secret(match[0]), text)
        lowered = text.lower()
        if any(word in lowered for word in _WORDS_OF_SECRETS):
            text = _KEY_FORM().sub("", _ASSIGNMENT().sub(self._assignment, text))
        elif len(text) <= _LARGEST_SECRET_FILE:
            text = _KEY_FORM().sub("", text)
        return text

    def _assignment(self, match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        if not (is_provider_key(name, value) or may_be_secret(name)):
            return match[0]
        return match[0].removesuffix(value) + self.value(name, value)

    def digest(self, pieces: Iterable[str]) -> str:
        plain = digest(list(pieces))
        return plain + _slow_check(digest(self._secrets), plain) if self._secrets else plain


def variables_digest(variables: Mapping[str, str]) -> str:
    own = _Sorted()
    return own.digest(
        name if is_provider_key(name, value) else f"{name}={own.value(name, value)}"
        for name, value in sorted(variables.items())
    )


def command_digest(words: Sequence[str]) -> str:
    own, pieces = _Sorted(), []
    for before, word in zip(("", *words), words, strict=False):
        follows_flag = before.startswith("-") and "=" not in before
        pieces.append(own.value(before, word) if follows_flag else own.text(word))
    return own.digest(pieces)


def setting_digest(name: str, text: str, secret_variables: Mapping[str, str]) -> str:
    """A setting of any name may hold the value of one of the `secret_variables`."""
    own = _Sorted()
    for variable, value in secret_variables.items():
        is_key = is_provider_key(variable, value)
        if text == value or (len(value) >= (_SHORTEST_KEY if is_key else _SHORTEST_SECRET) and value in text):
            text = text.replace(value, "" if is_key else own.secret(value))
    # A container under such a name, like the answers in `answer_key`, is too long to be a secret.
    is_short = len(text) <= _LARGEST_SECRET_FILE
    return own.digest([own.value(name, text) if is_short else own.text(text)])


def source_digest(text: str) -> str:
    """Only keys go. Whoever could guess the rest of some source has the source."""

    def without_key(match: re.Match[str]) -> str:
        is_key = match["value"][0] in "'\"" and is_provider_key(match["name"], match["value"])
        return match["name"] if is_key else match[0]

    return digest([_KEY_FORM().sub("", _ASSIGNMENT().sub(without_key, text))])


def content_digest(name: str, content: bytes) -> str:
    """For a file of at most `LARGEST_CONFIGURATION` bytes."""
    if name.endswith(SOURCE_SUFFIXES):
        return sha256(_KEY_FORM_IN_SOURCE.sub(b"", content)).hexdigest()
    own, text = _Sorted(), content.decode(errors="surrogateescape")
    if name in _LOGIN_FILES and _KEY_FORM().search(text):
        return digest([name])
    if len(text) <= _LARGEST_SECRET_FILE and not re.search(r"[:=]", text):
        return own.digest([own.value(name.rpartition(".")[0] or name, text)])
    if name in (".pgpass", ".netrc"):
        return own.digest([own.secret(text)])
    return own.digest([own.text(text)])
