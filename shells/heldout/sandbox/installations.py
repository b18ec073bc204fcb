"""What a program needs to read in order to start, wherever it is installed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

from heldout_core.programs.visibility import CERTIFICATE_VARIABLES, inherited_variables

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store", "/snap"),
    *("/proc", "/sys", "/etc/resolv.conf", "/dev/random", "/dev/urandom"),
)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
# Never the prefix itself: that may be a home folder, a project, or ~/.cargo with its credentials.
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_ENVIRONMENT_PARTS = ("include", "share", "ssl", "etc")
# Conda, Go, a JDK and Maven keep what they need in folders of their own naming, so all but their dot files is granted.
_WHOLE_TOOLCHAINS = ("conda-meta", "pkg/tool", "lib/modules", "bin/m2.conf")
_EDITABLE_PATH = re.compile(r"""['"](/[^'"]+)['"]""")


def installation(program: str) -> Iterator[str]:
    """The installations that a program and each link on the way to it belong to."""
    yield from bin_folder(os.path.dirname(program))
    for _ in range(40):
        before, modules, _rest = program.partition("/node_modules/")
        yield before + modules if modules else program
        if not os.path.islink(program):
            return
        program = os.path.normpath(
            os.path.join(os.path.realpath(os.path.dirname(program)), os.readlink(program))
        )
        yield from bin_folder(os.path.dirname(program))


def bin_folder(folder: str) -> Iterator[str]:
    """The installation that a folder on PATH belongs to, if it is one."""
    prefix, name = os.path.split(folder.rstrip("/"))
    if name == "shims":
        yield from (
            os.path.join(prefix, part) for part in (name, "versions", "version", "installs", "plugins")
        )
    elif name == ".bin":
        yield prefix
    elif name != "bin":
        return
    is_personal = prefix == os.path.expanduser("~") or prefix.endswith("/.local")
    parts: Sequence[str] = _PREFIX_PARTS if is_personal else (*_PREFIX_PARTS, *_ENVIRONMENT_PARTS)
    if not is_personal and any(os.path.exists(os.path.join(prefix, mark)) for mark in _WHOLE_TOOLCHAINS):
        parts = tuple(part for part in os.listdir(prefix) if not part.startswith("."))
    yield from (os.path.join(prefix, part) for part in parts)
    with suppress(OSError):
        for home in re.findall(
            r"^home *= *(.+)", Path(prefix, "pyvenv.cfg").read_text(errors="replace"), re.M
        ):
            if os.path.realpath(home) != os.path.realpath(folder):
                yield from bin_folder(home.strip())


def editable_sources(program: str) -> Iterator[str]:
    """The source folders of packages that a program's Python environment has installed in editable mode."""
    site = os.path.join(escape(os.path.dirname(os.path.dirname(program))), "lib", "python*", "site-packages")
    for pattern in ("*.pth", "__editable__*.py"):
        for file in glob(os.path.join(site, pattern)):
            with suppress(OSError):
                for line in Path(file).read_text(errors="replace").splitlines():
                    if line.startswith("MAPPING"):
                        for path in _EDITABLE_PATH.findall(line):
                            yield path if os.path.isdir(path) else f"{path}.py"
                    elif line.startswith("/"):
                        yield line.strip()


def node_packages(script: str) -> Iterator[str]:
    """Node looks for packages in every folder above a script."""
    if script.endswith((".js", ".mjs", ".cjs", ".ts", ".mts")):
        for folder in Path(script).parents:
            yield from (str(folder / "node_modules"), str(folder / "package.json"))


def _linked_installations(folder: str) -> Iterator[str]:
    """pipx, uv and Homebrew put only links on PATH. One that leads to no installation may lead into a project."""
    with suppress(OSError), os.scandir(folder) as entries:
        for target in {
            os.path.dirname(os.path.realpath(entry)) for entry in entries if entry.is_symlink()
        } - {folder}:
            yield from bin_folder(target)


def _toolchain_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Toolchains find their installations through the user's home folder, which a run does not share."""
    usual = {
        "PYTHONUSERBASE": ("~/.local", "lib"),
        "RUSTUP_HOME": ("~/.rustup", "toolchains"),
        "UV_PYTHON_INSTALL_DIR": (f"{environment.get('XDG_DATA_HOME') or '~/.local/share'}/uv/python", ""),
    }
    places = {
        name: (environment.get(name) or os.path.expanduser(folder), part)
        for name, (folder, part) in usual.items()
    }
    found = {
        name: folder for name, (folder, part) in places.items() if os.path.isdir(os.path.join(folder, part))
    }
    # Java takes the home folder from the list of users, not from HOME.
    return found | {
        "MAVEN_OPTS": "-Duser.home={home} -Djava.io.tmpdir={tmp}",
        "GRADLE_USER_HOME": "{home}/.gradle",
    }


def machine_variables(named: Mapping[str, str]) -> dict[str, str]:
    """All that a program of this machine is given, with those that were `named` for it."""
    return {
        "PATH": os.defpath,
        **inherited_variables(os.environ),
        **_toolchain_variables(os.environ),
        **named,
    }


def installed_paths(programs: Sequence[str], env: Mapping[str, str]) -> Iterator[str]:
    """The installations of some programs, and those that their environment points to."""
    for program in programs:
        yield from installation(program)
    for folder in filter(os.path.isabs, env["PATH"].split(os.pathsep)):
        yield from bin_folder(folder)
        yield from () if folder.startswith(SYSTEM) else _linked_installations(folder)
    for name in ("JAVA_HOME", "GOROOT"):
        yield from bin_folder(os.path.join(env[name], "bin")) if os.path.isabs(env.get(name, "")) else ()
    if "RUSTUP_HOME" in env:
        yield from (os.path.join(env["RUSTUP_HOME"], part) for part in ("toolchains", "settings.toml"))
    yield from filter(None, [env.get("UV_PYTHON_INSTALL_DIR")])
    if "PYTHONUSERBASE" in env:
        yield os.path.join(env["PYTHONUSERBASE"], "lib")
    for name in (*CERTIFICATE_VARIABLES, "LD_LIBRARY_PATH"):
        yield from filter(os.path.isabs, env.get(name, "").split(os.pathsep))
