import base64
import hashlib
import json

import pytest
from presidio_analyzer import AnalyzerEngine, RecognizerRegistry
from presidio_analyzer.nlp_engine import NoOpNlpEngine

from casemill.lib.text.placeholders import to_types
from casemill.privacy.recognizers import built_in
from tests.support.privacy import faults, marked_cases, redactor


def noise(length, seed=""):
    digest = hashlib.shake_128(seed.encode()).digest(2 * length)
    return base64.b64encode(digest, b"Zq").decode()[:length]


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("kind", ["known", "accounts"])
def test_known_cases_lose_their_personal_values_and_nothing_else(kind, deep):
    find = redactor().find
    results = {case["text"]: faults(case, find(case["text"], deep)) for case in marked_cases(kind)}
    assert {text: result for text, result in results.items() if any(result)} == {}


def test_keys_and_tokens_are_removed_whole():
    secrets = [
        *(
            prefix + noise(40)
            for prefix in ("sk-", "sk-proj-", "sk_live_", "ghp_", "hf_", "xoxb-12-", "AIza", "glpat-")
        ),
        "AKIA" + noise(16).upper(),
        f"eyJ{noise(150)}.eyJ{noise(300, 'b')}.{noise(43, 'c')}",
    ]
    for secret in secrets:
        assert (
            to_types(redactor().text(f"用{secret}试过, then {secret}.")) == "用<SECRET>试过, then <SECRET>."
        )


@pytest.mark.parametrize(
    "form",
    ["Authorization: Bearer {}", "API_KEY={}", '{{"client_secret": "{}"}}', "my api key is {}", "密钥是{}"],
)
def test_a_secret_without_a_prefix_is_removed_after_a_cue(form):
    assert to_types(redactor().text(form.format(noise(32)))) == form.format("<SECRET>")


@pytest.mark.parametrize("lines", [slice(None), slice(-1)], ids=["whole", "cut short"])
def test_a_private_key_is_removed_also_inside_json(lines):
    label = "RSA PRIVATE KEY"
    pem = "\n".join(
        [f"-----BEGIN {label}-----", noise(64), noise(64, "b"), noise(22) + "==", f"-----END {label}-----"][
            lines
        ]
    )
    assert json.loads(to_types(redactor().text(json.dumps({"file": pem, "n": 1})))) == {
        "file": "<SECRET>",
        "n": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        "client = OpenAI(api_key=os.environ['OPENAI_API_KEY'], max_tokens=1024)",
        "if a:\n    pass\nelif hostname:\n    first_name: str = user.first_name",
        '{"next_page_token": "c2Vjb25kLXBhZ2UtMjA", "api_key": "${API_KEY}", "password": null}',
        '{"properties": {"email": {"type": "string", "description": "The e-mail address"}}, "required": ["email"]}',
        "x[1::2], std::vector, 0.4111111111111111, 2024-05-20T10:15:30.123Z, 2147483647",
        "hf_hub_download_with_retries and sk-learn-is-a-library",
    ],
)
def test_code_and_schemas_are_left_alone(text):
    assert redactor().find(text, deep=True) == []


def test_the_deep_pass_takes_a_family_name_that_the_fast_pass_is_unsure_of():
    text = "What did Nakamura change?"
    assert redactor().find(text) == []
    assert to_types(redactor().text(text, deep=True)) == "What did <PERSON> change?"


def test_the_recognizers_run_in_presidios_own_engine():
    nlp = NoOpNlpEngine([{"lang_code": "en", "model_name": "none"}])
    engine = AnalyzerEngine(RecognizerRegistry(built_in()), nlp)
    results = engine.analyze("Card 4111 1111 1111 1111", "en", entities=["CREDIT_CARD"])
    assert [(each.start, each.end) for each in results] == [(5, 24)]
