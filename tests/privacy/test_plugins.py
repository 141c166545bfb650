import json
import logging
import socket
from importlib.resources import files

import pytest

from casemill.lib.errors import BadInput
from casemill.lib.text.placeholders import PLACEHOLDER, to_types
from casemill.privacy.spans import Unredactable
from casemill_contracts.chat import Conversation, Message
from tests.support.harness import run_cli
from tests.support.privacy import redactor

STAFF = r"""
recognizers:
  - name: Staff
    supported_languages: [de]
    supported_entity: staff-id
    context: [staff number, 工号]
    patterns: [{name: digits, regex: '\b\d{6}\b', score: 0.05}]
  - name: Lockers
    supported_entity: 储物柜
    patterns: [{name: code, regex: '\bLK-\d{3}\b', score: 0.1}]
  - name: Projects
    supported_language: zh
    supported_entity: PROJECT
    deny_list: [凤凰计划, Heron]
  - CryptoRecognizer
"""


@pytest.fixture
def yaml_file(tmp_path):
    def write(content):
        (path := tmp_path / "recognizers.yaml").write_text(content, "utf-8")
        return path

    return write


def deep(custom, text):
    return to_types(custom.text(text, deep=True))


def test_a_countrys_ids_go_by_their_checksum_or_their_context_and_order_numbers_stay():
    custom = redactor(countries=["PL", "gb", "in", "it"])
    expected = {
        "mam 44051401458": "mam <PL_PESEL>",
        "他的是44051401458吗": "他的是<PL_PESEL>吗",
        '{"id": 44051401458}': '{"id": "<PL_PESEL>"}',
        "Il passaporto è YA1234567": "Il passaporto è <IT_PASSPORT>",
        '{"numeroPassaporto": "YA1234567", "volo": "YB7654321"}': (
            '{"numeroPassaporto": "<IT_PASSPORT>", "volo": "YB7654321"}'
        ),
    }
    assert {text: deep(custom, text) for text in expected} == expected
    for text in ("mam 44051401459", "order 44051401458", "0.44051401458", "YA1234567"):
        assert deep(custom, text) == text
    assert deep(redactor(), "mam 44051401458") == "mam 44051401458"


def test_recognizers_from_yaml_heed_their_context_words_in_any_language(yaml_file):
    custom = redactor(recognizer_files=[yaml_file(STAFF)])
    expected = {
        "My Staff Number is 550123.": "My Staff Number is <STAFF_ID>.",
        "550123 is my staff number": "<STAFF_ID> is my staff number",
        "我的工号是550123谢谢": "我的工号是<STAFF_ID>谢谢",
        '{"staff_number": 550123, "total": 550124}': '{"staff_number": "<STAFF_ID>", "total": 550124}',
        "The staff sold 550123 of them": "The staff sold 550123 of them",
        "Locker LK-204, 关于凤凰计划的事": "Locker <CUSTOM>, 关于<PROJECT>的事",
        "to 16Yeky6GMjeNkAiNcBY7ZhrLoMSgg1BoyZ": "to <CRYPTO>",
    }
    assert {text: deep(custom, text) for text in expected} == expected


def test_what_a_plugin_finds_once_goes_throughout_the_request(yaml_file):
    custom = redactor(recognizer_files=[yaml_file(STAFF)], countries=["uk"])
    texts = ("staff number 550123, travel document AB1234567", '{"who": 550123, "with": "ab 123 4567"}')
    request = Conversation(messages=[Message(role="user", content=text) for text in texts])
    said, used = (each.content for each in custom.model(request, deep=True).messages)
    assert list(json.loads(used).values()) == [match[0] for match in PLACEHOLDER.finditer(said)]


def test_presidios_own_file_loads_and_neither_calls_out_nor_logs(monkeypatch, caplog):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("It called the network."))
    custom = redactor(recognizer_files=[str(files("presidio_analyzer") / "conf/default_recognizers.yaml")])
    with caplog.at_level(logging.DEBUG):
        assert deep(custom, "lena@example.org, taxpayer 912701234") == "<EMAIL_ADDRESS>, taxpayer <US_ITIN>"
    assert caplog.text == ""


def test_a_yaml_pattern_that_times_out_withholds_the_text(yaml_file, monkeypatch):
    monkeypatch.setattr("casemill.privacy.recognizers.custom._SECONDS", 0.01)
    slow = (
        "recognizers: [{name: S, supported_entity: SLOW, patterns: [{name: s, regex: (a|aa)+$, score: 1}]}]"
    )
    with pytest.raises(Unredactable, match="SLOW took too long"):
        redactor(recognizer_files=[yaml_file(slow)]).text("a" * 60 + "!", deep=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs a list under `recognizers`"),
        ("recognizers: [", "line 1"),
        ("[" * 5000, "nested too deeply"),
        ("#" * 1_000_001, "more than 1,000,000 bytes"),
        ("recognizers: &all [*all, *all]", "more than 200,000 values"),
        (STAFF.replace("context:", "contxt:"), "recognizer 1: unknown key `contxt`"),
        (STAFF.replace("LK-", "LK("), "recognizer 2: Invalid regex"),
        (STAFF.replace("supported_entity: PROJECT", ""), "recognizer 3: .*supported_entity"),
        ("recognizers: [NoSuchRecognizer]", "NoSuchRecognizer' not found"),
        ("recognizers: [GLiNERRecognizer]", "needs a model or a service"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(yaml_file, content, cause):
    with pytest.raises(BadInput, match=f"recognizers.yaml.*{cause}"):
        redactor(recognizer_files=[yaml_file(content)])


def test_a_bad_setting_stops_a_command_at_its_start_and_the_doctor_names_it(tmp_path):
    env = {"CASEMILL_DATA_DIR": str(tmp_path / "data"), "CASEMILL_PRIVACY_COUNTRIES": '["germany"]'}
    cause = "no recognizers for `germany`. It has them for au, ca, de"
    run, doctor = run_cli("run", "-", env=env, stdin='{"prompt": "hi"}'), run_cli("doctor", env=env)
    assert (run.code, doctor.code) == (2, 1)
    assert cause in run.err
    assert cause in doctor.out
