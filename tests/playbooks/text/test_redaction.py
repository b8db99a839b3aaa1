import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbooks.text.redaction import find_personal, redact

# Put together here, so that secret scanners find nothing in this file.
RANDOM = "aB3xK9mQ2vL7pR4tY8wZ1cD5"
SECRETS = [
    ("use {} now", f"sk-ant-api03-{RANDOM}"),
    ("{}", f"fr_{RANDOM}"),
    ("git push {}", f"ghp_{RANDOM}"),
    ("id {}", "AKIA" + "Q7" * 8),
    ("jwt={}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("Authorization: Bearer {}", RANDOM),
    ("Authorization: Basic {}", "dXNlcjpwYXNzd29yZA=="),
    ("postgres://app:{}@db.example/app", "p@ss"),
    ("redis://:{}@cache", "letmein"),
    ('{{"password": "{}"}}', 'say \\"hi\\" now'),
    ('{{"password": "{}"}}', "$ecret-1"),
    ('{{"password": "{}"}}', ":starts-oddly"),
    ("login(password='{}')", "letmein"),
    ("OPENAI_API_KEY={}", RANDOM),
    ('invalid_token: "{}"', RANDOM),
    ('invalid_token: "{}"', f"The token {RANDOM} expired"),
    ('invalid_token: "{}"', "Bearer abcdefghijkl"),
    ('id_token: "{}"', "words as a token"),
    ('wrong_password: "{}"', "correct horse battery staple"),
    ('invalid: yes, password: "{}"', "my password is long"),
    ("DB_PASSWORD={}", "hunter2hunter2"),
    ("https://api.example/v1?access_token={}&page=2", RANDOM),
    ("-----BEGIN RSA PRIVATE" + " KEY-----\n{0}\n{0}\nAb==\n-----END RSA PRIVATE KEY-----", RANDOM),
]
HARMLESS = [
    'invalid_token: "The access token expired"',
    '{"invalid_token": "Expired at 2025-03-01T10:00:00Z, 30 minutes ago."}',
    "missingApiKey='You did not send a key' expired_refresh_token: 'Jeton expiré'",
    'invalid_password: "The password is too short"',
    "apis.spotify.show_song(access_token=token, password=spotify_password)",
    "access_token = login_result['access_token']",
    'api_key=os.environ["KEY"]; password = get_password2()',
    '{"password: ": "a label"}',
    'input("Password: ") + "!"',
    '{"password": "${DB_PASSWORD}", "api_key": "<your key>", "max_tokens": 4096, "secret": 12345678}',
    "The bearer presented a token. Password: forgotten. Use Bearer authentication.",
    "call_fLxcMYQFvKcOdQNYvY2sKVRr credit_card_4421486 b762699f-cf72-4a2f-b500-5bbe1258209c",
    "task-management-system-overview hf_hub_download_timeout fr_translation_table_2024",
    "http://localhost:8000/a@b git@github.com:org/repo.git icon@2x.png",
    "order 4242424242424241 at 1777555053785403400, ratio 0.4242424242424242",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
@pytest.mark.parametrize("encodings", [0, 1, 2])
def test_a_secret_goes_however_deep_in_json_strings_it_sits(template, secret, encodings):
    text = "log:\n" + template.format(secret)
    for _ in range(encodings):
        text = json.dumps(text)
    result = redact(text)
    assert redact(result) == result
    for _ in range(encodings):
        result = json.loads(result)
    hidden = re.sub(r"\[REDACTED:[\w-]+:\w{8}\]", "#", result)
    assert hidden == "log:\n" + ("#" if "BEGIN" in template else template.format("#"))


@pytest.mark.parametrize("text", HARMLESS)
def test_code_ids_and_prose_are_left_alone(text):
    assert redact(text, personal=True) == text


def test_a_field_is_redacted_by_its_name_but_a_schema_is_not():
    result = redact({"apiKey": "abc", "properties": {"password": {"type": "string"}}})
    assert result["apiKey"].startswith("[REDACTED:credential:")
    assert result["properties"] == {"password": {"type": "string"}}


def test_an_errors_message_stays_in_structured_data_too():
    error = {"invalid_token": "The access token expired"}
    assert redact(error) == error
    assert redact(json.dumps(json.dumps(error))) == json.dumps(json.dumps(error))
    assert RANDOM not in redact({"invalid_token": RANDOM})["invalid_token"]


def test_one_value_gets_one_placeholder_which_depends_on_the_secret():
    text = ["Ann@example.com", "ann@example.com", "bob@example.com"]
    first, again, other = redact(text, personal=True, secret=b"a")
    assert first == again != other
    assert redact(text, personal=True, secret=b"b")[0] != first


def test_personal_data_stays_unless_asked():
    text = "ann@example.com paid with 4242 4242 4242 4242."
    assert redact(text) == text
    assert re.fullmatch(
        r"\[REDACTED:email:\w+] paid with \[REDACTED:card:\w+]\.", redact(text, personal=True)
    )
    assert find_personal(text) == ["ann@example.com", "4242 4242 4242 4242"]


FRAGMENTS = [template.format(secret) for template, secret in SECRETS] + HARMLESS
FRAGMENTS += [
    "password",
    "password: ",
    "password=",
    '"',
    "'",
    "\\",
    "\n",
    " ",
    "é",
    "a@b.co",
    "4242424242424242",
]
TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)
DATA = st.recursive(
    TEXT | st.just(4242424242424242),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3) | inner.map(json.dumps)
    ),
    max_leaves=5,
)


@given(DATA)
def test_json_stays_valid_and_a_second_pass_changes_nothing(data):
    result = redact(json.dumps([data]), personal=True)
    assert len(json.loads(result)) == 1
    assert redact(result, personal=True) == result


@pytest.mark.parametrize("personal", [False, True])
def test_a_list_of_messages_is_redacted_as_each_is_alone(personal):
    messages = [
        {"role": "user", "content": 'password: "open sesame" for ada@example.com'},
        {"role": "tool", "content": "Bearer a1b2c3d4e5f6g7", "card": 4242424242424242},
        {"role": "user", "api_key": "a{"},
    ]
    whole = json.loads(redact(json.dumps(messages), personal=personal))
    assert whole == [json.loads(redact(json.dumps(message), personal=personal)) for message in messages]
    assert "sesame" not in str(whole) and ("4242" in str(whole)) != personal
