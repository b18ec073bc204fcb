"""Finding the values of credentials, and masking them in text, so that none is stored."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

# Only the end of a name counts: `max_tokens` and `keyword` are settings.
_NAME = (
    r"(?:key|token|secret|password|passwd|credentials?|auth|authorization|access|refresh|expires|_pat|key_id)"
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    rf"""({_NAME}["']?[ \t]*[:=][ \t]*)(?:"[^"\n]*"|'[^'\n]*'|(?:Bearer |Basic )?[^\s,;&{{\[]+)"""
    r"|(://)[^/\s@]++(?=@)|\bsk-[\w-]{16,}",
    re.IGNORECASE,
)
_CREDENTIAL_FILES = frozenset({"auth.json", ".credentials.json", "credentials", ".netrc", ".git-credentials"})
_SECRET_IN_SOURCE = re.compile(
    rf"""({_NAME}['"]? ?[:=,] ?)'[\w.-]{{16,}}'|\bsk-[\w-]{{16,}}""", re.IGNORECASE
)

MASK = "[masked]"
_SHORTEST_SECRET = len(MASK)  # masking anything shorter would mask ordinary words
# A mask is filled in again from the same variable, so it costs little to take a setting for a credential.
_CREDENTIALS_VARIABLE = re.compile(
    r"key|token|secret|passw|passphrase|passcode|credential|bearer|cookie|webhook|auth(?!or(?!i[sz]))"
    r"|(?<![a-z])(?:pat|pass|pw|psk|creds?|jwt|dsn|access|refresh)(?![a-z])|pass\Z|pwd",
    re.IGNORECASE,
)
_WORKING_FOLDERS = ("PWD", "OLDPWD")
# In a command or a configuration only the end of a name counts, since `max_tokens` and `keyword` are settings.
_CREDENTIALS_SETTING = (
    r"(?:key|token|secret|password|passwd|credentials?|auth|authorization|access|refresh|_pat|key_id)"
)
_VALUE = r"""["']?(?:(?:Bearer|Basic) )?((?<=")[^"\n]*|(?<=')[^'\n]*|[^\s,;&{\["']+)"""
# The first group of each is a credential.
_CREDENTIALS_IN_TEXT = (
    rf"""(?i){_CREDENTIALS_SETTING}["']?[ \t]*[:=][ \t]*{_VALUE}""",
    rf"(?i)(?<!\S)-[\w-]*{_CREDENTIALS_SETTING}[ \t]+(\S+)",
    r"://([^/\s@]++)@",
    r"://[^/\s:@]*+:([^/\s]+)@",
    r"\b(sk-[\w-]{16,})",
)


def secrets_in(variables: Mapping[str, str], *texts: str) -> set[str]:
    """The values of credentials among some variables, and in commands or configuration.

    A variable of any name may hold one, as `DATABASE_URL` holds a password.
    """
    found = [
        value
        for name, value in variables.items()
        if _CREDENTIALS_VARIABLE.search(name) and name not in _WORKING_FOLDERS
    ]
    text = "\n".join([*variables.values(), *texts])
    for pattern in _CREDENTIALS_IN_TEXT:
        found += re.findall(pattern, text)
    return {each.strip() for each in found if len(each.strip()) >= _SHORTEST_SECRET}


def spellings(secret: str) -> set[str]:
    """The ways in which programs print a value: as it is, in JSON, as Python quotes it, in a URL, and line by line."""
    in_url = re.sub(
        rb"[^\w.~-]", lambda byte: b"%%%02X" % byte[0][0], secret.encode(errors="surrogatepass")
    ).decode()
    lines = (line.strip() for line in secret.splitlines())
    found = {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], in_url, *lines}
    return {each for each in found if len(each) >= _SHORTEST_SECRET}


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def is_secret_name(name: str) -> bool:
    return name in _CREDENTIAL_FILES or bool(_SECRET_NAME.search(name))


def source_without_secrets(text: str) -> str:
    """Only long strings go, since code such as `key=len` is no credential."""
    return _SECRET_IN_SOURCE.sub(lambda match: match[1] or "", text)


def without_secrets(text: str) -> str:
    return _SECRET_VALUE.sub(lambda match: match[1] or match[2] or "", text)


def arguments_without_secrets(words: Sequence[str]) -> Iterator[str]:
    for before, word in zip(("", *words), words, strict=False):
        follows_secret_flag = before.startswith("-") and "=" not in before and _SECRET_NAME.search(before)
        yield "" if follows_secret_flag else without_secrets(word)


def variable_without_secret(name: str, value: str) -> str:
    return name if _SECRET_NAME.search(name) else f"{name}={without_secrets(value)}"


def configuration_without_secrets(name: str, content: bytes) -> str:
    if name in _CREDENTIAL_FILES or name.endswith((".pem", ".key")):
        return ""
    return without_secrets(content.decode(errors="surrogateescape"))
