"""What a confined program may see: its sandbox, its environment, and which files beside it count as source."""

import re
from collections.abc import Collection, Mapping, Sequence

from attrs import field, frozen

from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.reports.results_folder import JOURNAL, RESULT_FILES
from heldout_core.suites.rules import HISTORY_FOLDERS
from heldout_core.suites.task import TASK_SETTINGS
from heldout_core.validation import values

SOURCE_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".ts", ".mts"),
    *(".sh", ".bash", ".rb", ".pl", ".php", ".lua", ".jar"),
)
TRANSCRIPTS_MARK = ".heldout-transcripts"
_SECRET_SUFFIXES = (".env", ".pem", ".key", ".p12")
# A folder that holds all the names of one of these is a task, a transcripts folder or a bare repository.
_PRIVATE_FOLDERS = ({TASK_SETTINGS}, {TRANSCRIPTS_MARK}, {"HEAD", "objects", "refs"})
SCRATCH_PREFIX = "heldout-work-"
_MADE_BY_TOOLS = frozenset(
    {*HISTORY_FOLDERS, "__pycache__", "node_modules", ".hypothesis", ".tox", ".coverage", ".cache"}
    | {".idea", ".vscode", ".DS_Store", ".ipynb_checkpoints", "heldout-results", "nohup.out"}
)
_SUFFIXES_OF_TOOLS = (".pyc", ".egg-info", ".swp", "~", ".draft", "-shm", "-journal")
FIXTURE_MARK = b'"expectedPublicEvidence"'
CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_INHERITED = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "PYENV_VERSION"),
    *("JAVA_HOME", "GOROOT", "GOTOOLCHAIN", "RUSTUP_TOOLCHAIN", "CGO_ENABLED", "CC", "CXX"),
    *_PROXIES,
    *map(str.lower, _PROXIES),
    *CERTIFICATE_VARIABLES,
)
_ENTRY = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?:=([^\0]*))?")
_CHOICES = (
    "use --image to run in a container, --wrapper to run inside a command of your own, or --sandbox none"
)
# Before ABI 2 no file can be moved to another folder. Before ABI 3 a program can truncate any file that is not on a
# read-only mount, and before ABI 4 only a namespace can deny the network.
_MOVING_ABI, _FILES_ABI, _NETWORK_ABI = 2, 3, 4
_SECRET_FILE = re.compile(
    r"(?:secrets?|credentials?|auth|token|service[-_]account|client_secret[\w-]*)\.(?:json|ya?ml|toml|ini|cfg|txt)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|kubeconfig",
    re.IGNORECASE,
)


@frozen
class SandboxChoice:
    name: str
    wrapper: tuple[str, ...] = field(default=(), repr=False)

    @property
    def is_landlock(self) -> bool:
        return self.name == "landlock"


def sandbox_choice(value: object) -> SandboxChoice:
    if not isinstance(value, str):
        return SandboxChoice("wrapper", values.command_words(value))
    if value not in ("landlock", "container", "none"):
        raise Refusal("must be 'landlock', 'container', 'none', or a wrapper command as a list; pick one")
    return SandboxChoice(value)


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_landlock(abi: int, network: bool, namespaces: bool = False) -> None:
    """Refuse a kernel that cannot confine a program."""
    if abi < (_MOVING_ABI if namespaces else _FILES_ABI):
        raise Refusal(
            "programs cannot be confined here, which takes Linux 6.2 or later with Landlock enabled "
            f"(5.19 with namespaces); {_CHOICES}"
        )
    if not (network or namespaces) and abi < _NETWORK_ABI:
        raise Refusal(
            "the network cannot be denied here, which takes namespaces or Linux 6.7; see heldout doctor, "
            f"set network = true, or {_CHOICES}"
        )


def inherited_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _INHERITED if name in environment}


@returns_result(ErrorCode.INVALID_OPTIONS)
def named_variables(entries: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Each entry is NAME, which passes a variable on, or NAME=VALUE."""
    chosen = {}
    for position, entry in enumerate(entries, 1):
        match = _ENTRY.fullmatch(entry)
        if match is None:  # not quoted: it may be a key that was given in place of its name
            raise Refusal(f"env entry {position} is not NAME or NAME=VALUE; give the name")
        name, value = match[1], match[2] if match[2] is not None else environment.get(match[1])
        if name in ("HOME", "TMPDIR"):
            raise Refusal(f"each run has its own {name}; seed a home folder with --home")
        if value is None:
            shown = name if name.isupper() else f"entry {position}"
            raise Refusal(f"env {shown} is not set here; export it, or stop passing it")
        chosen[name] = value
    return chosen


def is_private_folder(names: Collection[str]) -> bool:
    return any(all(name in names for name in marks) for marks in _PRIVATE_FOLDERS)


def is_environment(names: Collection[str]) -> bool:
    """A virtual or conda environment is an installation, even beside a script."""
    return "pyvenv.cfg" in names or "conda-meta" in names


def is_private_name(name: str, siblings: Collection[str], suite_stems: Collection[str]) -> bool:
    """Dot files, keys, other runs and results, and files named like the suite, such as its backup."""
    return (
        name.startswith((".", SCRATCH_PREFIX))
        or name.endswith(_SECRET_SUFFIXES)
        or bool(_SECRET_FILE.fullmatch(name))
        or (name in RESULT_FILES and JOURNAL in siblings)
        or (stem(name) in suite_stems and "." in name and not name.endswith(SOURCE_SUFFIXES))
    )


def is_made_by_tools(name: str) -> bool:
    """Whether a file or folder in a project is a history, a cache or an installation, and so no part of its code."""
    return name in _MADE_BY_TOOLS or name.startswith(SCRATCH_PREFIX) or name.endswith(_SUFFIXES_OF_TOOLS)


def stem(name: str) -> str:
    return name.partition(".")[0]
