"""A provider's key can be rotated, any other value counts, and a secret is not to be had from its digest."""

import pytest

from heldout_core.digests import digest
from heldout_core.programs.secret_digests import (
    command_digest,
    content_digest,
    setting_digest,
    variables_digest,
)

ONE, TWO = "sk-" + "a" * 20, "sk-" + "b" * 20


def digests(text, value):
    """The same text as a variable, an argument, a file and a setting."""
    name, _, rest = text.partition("=")
    return [
        variables_digest({name: rest.format(value)}),
        command_digest(["agent", f"--{name}", rest.format(value)]),
        command_digest(["agent", f"--{name}={rest.format(value)}"]),
        content_digest("c.yaml", f"model: m\n{name}: {rest.format(value)}\n".encode()),
        content_digest("c.json", f'{{"{name}": "{rest.format(value)}"}}'.encode()),
        setting_digest(name, rest.format(value), {}),
    ]


@pytest.mark.parametrize(
    ("text", "one", "two"),
    [
        ("OPENAI_API_KEY={}", "one", "two"),
        ("apiKey={}", "one", "two"),
        ("API_KEY_PROD={}", "one", "two"),
        ("AWS_SECRET_ACCESS_KEY={}", "one", "two"),
        ("HF_TOKEN={}", "one", "two"),
        ("token={}", "abcdef-one", "abcdef-two"),
        ("Authorization=Bearer {}", "one", "two"),
        ("anything={}", ONE, TWO),
        ("GATEWAY_KEY={}", "9f8a7b6c5d4e3f2a1b0c9d8e", "0a1b2c3d4e5f6a7b8c9d0e1f"),
    ],
)
def test_a_providers_key_is_left_out(text, one, two):
    assert digests(text, one) == digests(text, two)


@pytest.mark.parametrize(
    ("text", "one", "two"),
    [
        ("stop_token={}", "yes", "no"),
        ("token={}", "END_OF_TEXT", "END_OF_TURN"),
        ("ANSWER_KEY={}", "abcdabcd", "dcbadcba"),
        ("ANSWER_KEY={}", "A1B2" * 8, "B1A2" * 8),
        ("revision={}", "9f8a7b6c5d4e3f2a1b0c9d8e", "0a1b2c3d4e5f6a7b8c9d0e1f"),
        ("access={}", "yes", "no"),
        ("USE_API_KEY={}", "yes", "no"),
        ("max_tokens={}", "100", "200"),
        ("PGPASSWORD={}", "postgres", "hunter2"),
        ("url=postgres://me:{}@db/a", "postgres", "hunter2"),
    ],
)
def test_no_other_value_is_left_out_for_its_name(text, one, two):
    assert all(a != b for a, b in zip(digests(text, one), digests(text, two), strict=True))


@pytest.mark.parametrize("text", ["PGPASSWORD={}", "client_secret={}", "url=postgres://me:{}@db/a"])
def test_only_sixteen_bits_of_a_digest_depend_on_a_secret(text):
    assert [each[:-4] for each in digests(text, "postgres")] == [
        each[:-4] for each in digests(text, "hunter2")
    ]


def test_a_file_or_a_setting_that_is_a_secret_whole_is_treated_alike():
    for one, two in (
        (content_digest("password.txt", each) for each in (b"postgres", b"hunter2")),
        (content_digest(".pgpass", each) for each in (b"db:1:a:me:postgres", b"db:1:a:me:hunter2")),
        (setting_digest("login", f"me/{each}", {"DB_PASSWORD": each}) for each in ("postgres", "hunter2")),
    ):
        assert one != two and one[:-4] == two[:-4]


def test_a_key_is_left_out_of_source_of_a_file_of_its_own_and_of_a_login():
    def forms(key, expiry):
        return [
            content_digest("agent.js", f"new Client('{key}')".encode()),
            content_digest("api_key.txt", f"{expiry}abc\n".encode()),
            content_digest("auth.json", f'{{"access": "{key}", "expires": {expiry}}}'.encode()),
            setting_digest("header", f"Bearer {expiry}-abcdefgh", {"OPENAI_API_KEY": f"{expiry}-abcdefgh"}),
        ]

    assert forms(ONE, 1) == forms(TWO, 2)
    assert content_digest("auth.json", b'{"mode": 1}') != content_digest("auth.json", b'{"mode": 2}')
    assert content_digest("a.py", b"task-" + b"a" * 20) != content_digest("a.py", b"task-" + b"b" * 20)


def test_ordinary_commands_and_variables_keep_the_digests_that_stored_results_have():
    assert command_digest(["agent", "--model", "m"]) == digest(["agent", "--model", "m"])
    assert variables_digest({"OPENAI_API_KEY": "K", "MODEL": "m"}) == digest(["MODEL=m", "OPENAI_API_KEY"])
