"""Finding the values of credentials, and masking them in text, so that none is stored."""

import json
import re
from collections.abc import Iterable, Mapping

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
