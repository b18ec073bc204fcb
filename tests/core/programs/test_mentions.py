import pytest

from heldout_core.programs.mentions import is_session_variable, mentions_in


@pytest.mark.parametrize(
    ("code", "path"),
    [
        ('exec python3 "$DIR/main.py"', "DIR/main.py"),
        ("cat gold.json", "gold.json"),
        ('path.join(__dirname, "prompts", name)', "prompts"),
        ("HERE / 'prompts'", "prompts"),
        ("glob('*.md')", "*.md"),
        ('x = "answer key.json"', "answer key.json"),
        ("open('~/data/kb.db')", "~/data/kb.db"),
    ],
)
def test_paths_are_found_in_any_language(code, path):
    assert path in mentions_in(code).paths


def test_a_plain_word_is_a_path_only_on_a_line_about_paths():
    assert mentions_in('if role == "agent": print(case["prompts"])').paths == set()


@pytest.mark.parametrize(
    ("code", "modules"),
    [
        ("import a, b.c", {"a", "b/c"}),
        ("from .lib.x import y", {"lib/x", "y"}),
        ('require("./lib")', {"./lib"}),
        ("import { a } from '../tools'", {"../tools"}),
        ("import_module(f'checks.{name}')", {"checks"}),
        ("python3 -m bot.main", {"bot/main"}),
    ],
)
def test_modules_are_found_without_their_suffix(code, modules):
    assert mentions_in(code).modules == modules


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ('[ "$STRICT" ] && echo "$HOME"', ["STRICT"]),
        ("process.env.MODEL", ["MODEL"]),
        ("call(model='a')", []),
        ("class S(BaseSettings): model: str", ["MODEL"]),
        ("name.startswith('APP_')", ["APP_MODE"]),
    ],
)
def test_variables_are_named_in_full_or_by_prefix(code, named):
    assert mentions_in(code).variables(["STRICT", "MODEL", "HOME", "APP_MODE"]) == named


def test_variables_of_the_terminal_or_the_job_are_told_from_settings():
    assert all(
        map(is_session_variable, ["PWD", "TERM_SESSION_ID", "GITHUB_RUN_ID", "https_proxy", "CI_JOB_ID"])
    )
    assert not any(map(is_session_variable, ["MODEL", "TEMPERATURE", "CITY", "USER_PROMPT", "PATHS", "LANG"]))


@pytest.mark.parametrize("fragment", ["a/", "a.", "import a,", "'", "from ", "import "])
def test_a_long_run_of_one_fragment_is_read(fragment):
    assert len(mentions_in(fragment * 100_000).paths) <= 1
