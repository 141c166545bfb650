import base64
import hashlib
import json
import textwrap
from urllib.parse import quote

import pytest

from casemill.lib.text.decoding import Decoded
from casemill.lib.text.placeholders import to_types
from casemill_contracts.chat import Conversation, Message
from tests.support.privacy import redactor

LETTER = "To: lena.okonjo@example.org\n收件人：王小明\nCall 415-555-0116 about order 884120553??? >>>\n"


def b64(text, codec="utf-8"):
    return base64.b64encode(text.encode(codec)).decode()


def url_safe(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


FORMS = {
    "in a sentence": lambda text: f"Please decode {b64(text)}, thanks",
    "beside Chinese": lambda text: f"内容是{b64(text)}请看",
    "in a path": lambda text: f"https://shop.example/unsubscribe/{url_safe(text)}/confirm",
    "after a prefix": lambda text: f"ref_{url_safe(text)}",
    "in a query": lambda text: f"https://shop.example/?state={quote(b64(text), safe='')}&page=2",
    "a data URL": lambda text: json.dumps({"url": f"data:text/plain;base64,{b64(text)}"}).replace("/", "\\/"),
    "wrapped": lambda text: f"Body:\n{base64.encodebytes(text.encode()).decode()}\nThanks",
    "wrapped in JSON": lambda text: json.dumps({"raw": "\r\n".join(textwrap.wrap(b64(text), 64))}),
    "indented": lambda text: "file: |\n  " + "\n  ".join(textwrap.wrap(b64(text), 60)),
    "a mail header": lambda text: f"Subject: =?UTF-8?B?{b64(text)}?=",
    "for PowerShell": lambda text: f"powershell -enc {b64(text, 'utf-16-le')}",
    "twice": lambda text: b64(json.dumps({"body": b64(text)})),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_in_base64_is_redacted_and_written_as_it_was(form):
    write, redact = FORMS[form], redactor().text
    redacted = redact(write(LETTER))
    assert Decoded(redacted).text == Decoded(write(redact(LETTER))).text
    assert redacted != write(LETTER)
    assert redact(redacted, deep=True) == redacted


def test_base64_without_personal_text_stays():
    noise = hashlib.shake_128(b"").digest(300_000)
    image = base64.b64encode(noise).decode()
    for text in (
        f"data:image/png;base64,{image[:900]}+Siobhan/{image[900:]}",
        base64.encodebytes(noise[:30_000]).decode(),
        json.dumps({"signature": image[:400], "id": f"call_{image[:24]}", "sha256": noise[:32].hex()}),
        json.dumps({"cursor": b64("arrayconnection:42"), "node": b64("Customer:48213377")}),
    ):
        assert redactor().text(text, deep=True) == text


def test_base64_past_the_limits_or_under_a_secrets_key_goes_whole():
    nested = b64(b64(b64(b64("nothing but words here"))))
    opened = base64.b64decode(base64.b64decode(base64.b64decode(redactor().text(nested)))).decode()
    assert to_types(opened) == "<ENCODED_TEXT>"
    assert to_types(redactor().text(b64("some words " * 100_000))) == "<ENCODED_TEXT>"
    assert to_types(redactor().text(f"api_key={b64(LETTER)}")) == "api_key=<SECRET>"
    assert to_types(redactor().text(f"send Basic {b64('app:tulip')}")) == "send Basic <SECRET>"


@pytest.mark.parametrize("hidden", [0, 1])
def test_a_value_spreads_into_and_out_of_base64(hidden):
    texts = ["my member number is 48213377", "look up 48213377 for me"]
    sent = [b64(text) if index == hidden else text for index, text in enumerate(texts)]
    request = Conversation(messages=[Message(role="user", content=text) for text in sent])
    found = [each.content for each in redactor().model(request, deep=True).messages]
    found[hidden] = base64.b64decode(found[hidden]).decode()
    placeholder = found[0].split()[-1]
    assert to_types(placeholder) == "<CUSTOMER_NUMBER>"
    assert found[1] == f"look up {placeholder} for me"
