"""What every page of the console gets from the frame."""

import ast
import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from casemill.console.advice import advice_for
from casemill.demo.engine import scripted_engine
from casemill.lib.formatting.shares import percent
from casemill.platform.web.closed_links import only_what_is_open
from casemill.platform.web.refused_forms import NOTICE_PLACE, Refusal, filled_in
from casemill.platform.web.wording import FOR_PROGRAMMERS, Problem, plain
from casemill.traffic.assembly.public import Arrivals, refused_records
from tests.support.cases import QUESTIONS, write_cases, written
from tests.support.crawl import Parsed
from tests.support.manual import ROOT
from tests.support.replay import engine_file, replayed
from tests.support.rows import request_row


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("No run has that id. `casemill runs list` shows them.", "No run has that id."),
        (
            "It cannot move. Override it for a time, as in `--override 3d`.",
            "It cannot move. Override it for a time.",
        ),
        ("unknown code; use late, or add yours to labeling.codes", "unknown code; use late"),
        ("The tool server.ping failed -- twice.", "The tool server.ping failed -- twice."),
    ],
)
def test_the_console_leaves_out_what_only_a_programmer_can_use(message, shown):
    assert plain(message) == shown


def test_every_error_that_a_page_can_meet_has_words_for_the_console():
    folders = "console", "review", "release", "traffic/drift", "traffic/assembly", "admin/access"
    speechless, checked = [], 0
    for path in (path for folder in folders for path in (ROOT / "services/casemill" / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Raise) and isinstance(call := node.exc, ast.Call) and call.args:
                own = next((each.value for each in call.keywords if each.arg == "console"), None)
                parts = getattr(own or call.args[0], "values", [own or call.args[0]])
                text = "".join(str(each.value) if isinstance(each, ast.Constant) else "X" for each in parts)
                checked += 1
                if not (shown := text if own else plain(text)) or FOR_PROGRAMMERS.search(shown):
                    speechless.append(f"{path.name}: {text}")
    assert (speechless, checked > 100) == ([], True)


def test_only_all_is_a_hundred_percent_and_only_none_is_zero():
    shares = 1, 6052 / 6053, 0.5, 1 / 6053, 0
    assert [percent(share) for share in shares] == ["100.0%", ">99.9%", "50.0%", "<0.1%", "0.0%"]


def test_traffic_says_when_a_repeat_last_came_and_advises_no_variable_for_a_file(casemill):
    for _ in range(3):
        casemill.clock.advance(minutes=7)
        casemill.api.post("/v1/requests", {"request_id": "r", "prompt": "Hi"})
        casemill.settle()
    [repeats] = refused_records(casemill.store, Arrivals())
    assert abs(repeats["last_seen"] - casemill.clock()) < timedelta(minutes=5)
    assert [bool(advice_for("no_content", "genai", origin).setting) for origin in ("live", "import")] == [
        True,
        False,
    ]


def test_a_closed_link_keeps_its_words_and_a_closed_button_or_form_goes():
    page = (
        '<a href="/open">one</a><a class="mono" href="/closed?a=1">two</a><a class="button" href="/closed">x</a>'
        '<form method="post" action="/closed"><button>x</button></form>'
        '<form action="/open"><button formaction="/closed">x</button></form>'
    )
    assert only_what_is_open(page, "/", lambda method, address: address == "/open") == (
        '<a href="/open">one</a><span class="mono">two</span><form action="/open"></form>'
    )


def test_a_refused_form_gets_what_was_typed_as_text_and_keeps_its_fresh_hidden_fields():
    form = (
        '<form method="post"><input type="hidden" name="seen" value="2"><label>Why <input name="why"></label>'
        '<input type="checkbox" name="code" value="a" checked><input type="checkbox" name="code" value="b">'
        '<input type="password" name="token"></form>'
    )
    typed = '"><script>\\1'
    sent = [("seen", "1"), ("why", typed), ("code", "b"), ("token", "secret")]
    refusal = Refusal("POST", "/alert", sent, [Problem("is too long", "why")])
    back = Parsed("/alert", filled_in(form, "/alert", refusal))
    assert back.forms[0].fields == [("seen", "2"), ("why", typed), ("code", "b"), ("token", "")]
    assert "“Why” is too long." in back.prose
    assert typed in html.unescape(gone := filled_in(NOTICE_PLACE, "/alert", refusal))
    assert "<script>" not in gone


def test_the_range_and_application_persist_a_pasted_address_wins_and_lists_go_on(casemill):
    now = datetime.now(UTC)
    old = request_row("old", app="blog", started_at=now - timedelta(days=3))
    casemill.commit([old, *(request_row(f"r{n}", app=f"app{n:02}", started_at=now) for n in range(55))])

    def shown(client, address):
        page = client.get(address).text
        count = re.search(r"Requests</span><strong>(\d+)", page)
        return html.unescape(re.search('data-address="(.*?)"', page)[1]), count and int(count[1])

    ada, bo = (casemill.client(casemill.token_for(name, "viewer")) for name in ("ada", "bo"))
    assert shown(ada, "/") == ("/?since=all", 56)
    assert shown(ada, "/?since=24h") == ("/?since=24h", 55)
    assert shown(ada, "/releases?app=blog")[0] == "/releases?app=blog"
    assert shown(ada, "/") == ("/?since=24h&app=blog", 0)
    assert shown(ada, "/quality")[0] == "/quality?since=24h"
    assert "Time range" not in ada.get("/runs").text
    assert shown(bo, "/?since=7d&app=blog")[1] == 1
    assert shown(bo, "/?since=24h")[1] == 55
    for query in "since=soon", "since=99999999999d", "since=2026-02-02&until=2026-01-01", "page=0":
        assert bo.get(f"/traffic?{query}").status_code == 400

    first = bo.get("/traffic?since=7d").text
    second = bo.get(html.unescape(re.search('rel="next" href="(.*?)"', first)[1])).text
    assert ("1 to 50 of 56" in first, "51 to 56 of 56" in second) == (True, True)
    refused = casemill.http.post("/samples/draw", data={"where": "model=x", "count": "0"})
    assert (refused.status_code, "“Count” must be at least 1." in refused.text) == (400, True)
    assert 'value="model=x"' in refused.text


def test_lists_open_with_the_question_for_its_readers_and_leave_a_holdout_sealed(casemill):
    write_cases(casemill, written("a", QUESTIONS[0]))
    question, viewer = (
        " ".join(QUESTIONS[0].split()[:4]),
        casemill.client(casemill.token_for("vee", "viewer")),
    )

    def shown(client, *addresses):
        return [question in html.unescape(client.get(each).raise_for_status().text) for each in addresses]

    with scripted_engine(lambda request: "Yes.") as server:
        casemill.api.post("/v1/snapshots", {"alias": "open"})
        run = f"/runs/{replayed(casemill.api, engine_file(server), set='open')['run_id']}"
    assert shown(casemill.http, "/cases", run) + shown(viewer, run) == [True, True, False]
    casemill.api.post("/v1/snapshots/open/marks", {"kind": "retired", "reason": "To seal it"})
    casemill.api.post("/v1/snapshots", {"alias": "sealed", "holdout": 1})
    assert shown(casemill.http, "/cases", run, "/snapshots/sealed") == [False] * 3
    assert casemill.api.get("/v1/snapshots/sealed")["holdout_views"] == 0
