import pytest

from heldout_core.programs.credentials import (
    masked,
    secrets_in,
    spellings,
)

KEY = "0123456789abcdef"


def test_the_values_of_credentials_are_found_in_variables_unless_they_are_short():
    variables = {"A_KEY": f" {KEY}\n", "B_TOKEN": "12345678", "C_SECRET": "1234567", "MODEL": "a-long-name"}
    assert secrets_in(variables) == {KEY, "12345678"}


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"agent --api-key {KEY} --model a-long-name", KEY),
        (f"agent --api-key={KEY} a-long-name", KEY),
        (f'{{"apiKey": "X{KEY}X"}}', f"X{KEY}X"),
        (f"password = '{KEY}'", KEY),
        (f"Authorization: Bearer {KEY}", KEY),
        (f'{{"Authorization": "Bearer {KEY}"}}', KEY),
        ("password: 'two words'", "two words"),
        (f"https://{KEY}@example.invalid/v1", KEY),
        (f"use(sk-{KEY})", f"sk-{KEY}"),
    ],
)
def test_and_in_commands_and_configuration(text, secret):
    assert secrets_in({"TOKEN": "12345678"}, text) == {secret, "12345678"}


def test_a_secret_that_holds_another_is_masked_whole():
    assert masked(f"{KEY} and {KEY[4:12]}", [KEY[4:12], KEY]) == "[masked] and [masked]"


@pytest.mark.parametrize(
    "name",
    [
        "API_KEY_PROD",
        "APIKEY2",
        "PGPASSWORD",
        "MYSQL_PWD",
        "DB_PASS",
        "SSHPASS",
        "GH_PAT_CI",
        "secretName",
        "TOKEN_FOR_BOT",
        "AUTHORIZATION",
        "OAUTH_2",
        "GPG_PASSPHRASE_OLD",
        "APP_CREDS",
        "SENTRY_DSN",
    ],
)
def test_a_credentials_word_counts_anywhere_in_a_variables_name(name):
    assert secrets_in({name: KEY}) == {KEY}


def test_a_folder_or_an_author_is_no_credential():
    assert not secrets_in(dict.fromkeys(("PWD", "OLDPWD", "PATH", "GIT_AUTHOR_NAME", "PASSENGER_ENV"), KEY))


def test_a_variable_of_any_name_may_hold_one():
    variables = {"DATABASE_URL": f"postgres://me:{KEY}@db/shop", "OPENAI": f"sk-{KEY}"}
    assert secrets_in(variables) == {KEY, f"me:{KEY}", f"sk-{KEY}"}


def test_a_value_is_known_as_programs_print_it():
    assert spellings('p@ss"wörd\nsecond line') == {
        'p@ss"wörd\nsecond line',
        'p@ss\\"w\\u00f6rd\\nsecond line',
        'p@ss"wörd\\nsecond line',
        "p%40ss%22w%C3%B6rd%0Asecond%20line",
        'p@ss"wörd',
        "second line",
    }
