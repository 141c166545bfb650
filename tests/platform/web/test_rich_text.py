import json
import re

import pytest

from casemill.platform.web.rich_text import TextRenderer
from casemill.traffic.redaction.excerpts import first_words

MIA, LI, TOM = (f"<PERSON_{digit * 8}>" for digit in "123")
OWN_TAG = re.compile(
    r"</?(?:div|span|p|details|summary|strong|em|s|u|br|hr|code|pre|[uo]l|li|blockquote|t\w+)"
    r'(?: class="\w+"| title="[\w&; ]+"| value="\d+"| open)*>'
)


def shown(text, renderer=None):
    return re.sub("<[^>]+>", "", str((renderer or TextRenderer()).rich(text)))


@pytest.mark.parametrize(
    "text",
    [
        "**a** <script>alert(1)</script> <img src=x onerror=alert(1)>",
        '[a](javascript:alert(1)) ![b](https://example.com/b.png "t") <https://example.com>',
        '```"><script>\n<b>\n```\n|a|b|\n|:-|-:|\n|<i>|2|\n\n7. x',
        json.dumps({"<b>": ["<script>" * 30, {"\ud800": 1e400}]}),
        "[" * 100_000,
        "> " * 500 + "deep",
        '{"a":' * 500 + "1" + "}" * 500,
        "*a" * 500_000,
        "\n" * 15_000 + "x",
    ],
    ids=range(9),
)
def test_no_text_gives_a_tag_or_an_attribute_of_its_own(text):
    assert "<" not in OWN_TAG.sub("", TextRenderer().rich(text).encode().decode())


def test_rendering_loses_nothing_that_was_written():
    assert "deep" in shown("> " * 500 + "deep")
    assert "secret" in shown("**a**\n\n[x]: https://example.com/secret")
    assert shown('{"a": 1.10, "a": 12345678901234567890123, "b": "\\u4f60"}').count("1.10") == 1
    assert "你" in shown('{"b": "\\u4f60"}')
    assert 'value="7"' in TextRenderer().rich("7. x")


def test_a_value_keeps_its_number_and_a_full_name_is_one_person():
    renderer = TextRenderer(f"{MIA} and <EMAIL_ADDRESS_44444444>")
    assert shown(f"{TOM} {LI}, *{MIA} {LI}*, {TOM}", renderer) == "Person 2, Person 1, Person 2"
    assert shown('{"to": "<EMAIL_ADDRESS_44444444>"}', renderer).count("Email 1") == 1


def test_an_opening_cuts_no_word_or_placeholder():
    assert [first_words(f"Ask\n{MIA} tomorrow", most) for most in (10, 25, 40)] == [
        "Ask…",
        f"Ask {MIA}…",
        f"Ask {MIA} tomorrow",
    ]
