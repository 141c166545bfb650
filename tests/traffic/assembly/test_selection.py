"""One filter language and one search, through the API, the commands and the console."""

import csv
import io
import json
import re
from html import unescape
from unittest import mock

import pytest

from casemill.lib.errors import BadInput, Forbidden
from casemill.platform.db.store import Store
from casemill.platform.settings.settings import Settings
from casemill.platform.tables.access import AuditRow
from casemill.release.replay.sets import choose
from casemill_contracts.conditions import equals, parse_condition, split_conditions
from casemill_contracts.sampling_policy import SamplingPolicy
from tests.support.harness import running
from tests.support.raw_api import Api

EMAIL, COMPANY = "mia.li3818@example.com", "Robert Bosch"
_RESULT = {"carrier": "Überall Post", "parcels": [{"note": json.dumps({"inner_key": "left\nnext door"})}]}
_CALL = {"id": "c1", "function": {"name": "track", "arguments": '{"order_number": 778812}'}}


def _said(question, answer="Certainly."):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


REQUESTS = [
    {
        "request_id": "parcel",
        "session_id": "s-1",
        "user_id": EMAIL,
        "tenant": COMPANY,
        "model": "big",
        "cost_usd": 0.5,
        "latency_ms": 7500,
        "messages": [
            {"role": "system", "content": "Never mention the warehouse."},
            {"role": "user", "content": f'Where is my "Blue  Kettle"?\nWrite to {EMAIL}'},
            {"role": "assistant", "tool_calls": [_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": json.dumps(_RESULT)},
            {"role": "assistant", "content": "It has come."},
        ],
        "retrievals": [{"query": "delivery", "passages": [{"text": "Couriers ring twice."}]}],
    },
    {"request_id": "hotel", "session_id": "s-1", "tenant": "acme", "messages": _said("推荐一个安静的酒店")},
    {
        "request_id": "broken",
        "tenant": "acme",
        "model": "small",
        "cost_usd": 0.01,
        "latency_ms": 90,
        "prompt": "<b>Blue kettle</b>, my name is Zorblat",
        "error": "TimeoutError: the upstream hung up",
    },
    {
        "request_id": "old",
        "timestamp": "2020-03-01T00:00:00Z",
        "app": "archive",
        "messages": _said('{"a": 1} Is this valid?'),
    },
]
ALL = {each["request_id"] for each in REQUESTS}


def _send(casemill, requests):
    casemill.api.post("/v1/requests", [{"app": "shop"} | each for each in requests])
    casemill.settle()


def _found(api, **query):
    return {row["request_id"] for row in api.rows("/v1/requests", **query)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(Settings(data_dir=tmp_path_factory.mktemp("shop"))) as casemill:
        _send(casemill, REQUESTS)
        bad = {
            "request_id": "hotel",
            "type": "rating",
            "value": 0,
            "category": "Rude",
            "comment": "Far too NOISY",
        }
        casemill.api.post("/v1/feedback", [bad, {"request_id": "parcel", "type": "rating", "value": 1}])
        casemill.settle()
        picked = casemill.api.post("/v1/samples", {"request_ids": ["parcel", "hotel"]})
        casemill.settle()
        verdicts = ({"label": "pass"}, {"label": "fail", "codes": ["tone"]})
        rows = [{"sample_id": p["sample_id"], **v} for p, v in zip(picked, verdicts, strict=True)]
        casemill.api.post("/v1/labels", {"rows": rows, "annotator": "ann"})
        casemill.settle()
        yield casemill


def test_conditions_select_by_ids_as_sent_feedback_and_labels(shop):
    expected = {
        "session=s-1": {"parcel", "hotel"},
        f"user={EMAIL}": {"parcel"},
        f"user={shop.context.key.pseudonym(EMAIL)}": {"parcel"},
        f"user={shop.context.key.pseudonym(EMAIL)[:12]}": {"parcel"},
        f"tenant={COMPANY} AND cost>0 tool=track": {"parcel"},
        "tenant=acme and error=*": {"broken"},
        "any_error=*": {"broken"},
        "user!=*": ALL - {"parcel"},
        f"tenant='{COMPANY}'": {"parcel"},
        "cost>$0.1": {"parcel"},
        "cost!=*": {"hotel", "old"},
        "error=TimeoutError": {"broken"},
        "tool=track": {"parcel"},
        "id=hotel": {"hotel"},
        "any_model=big": {"parcel"},
        "label=pass": {"parcel"},
        "label=none": {"broken", "old"},
        "label!=fail": ALL - {"hotel"},
        "code=tone": {"hotel"},
        "feedback=bad": {"hotel"},
        "feedback=good": {"parcel"},
        "feedback=none": {"broken", "old"},
        "feedback!=none": {"parcel", "hotel"},
        "feedback.rating!=1": {"hotel"},
        "category=rude": {"hotel"},
        "category!=rude": ALL - {"hotel"},
    }
    assert {where: _found(shop.api, where=where) for where in expected} == expected
    assert _found(shop.api, where=["feedback!=bad", "feedback.rating=*"]) == {"parcel"}
    assert _found(shop.api, since="24h") == ALL - {"old"}
    listed = shop.cli("requests", "list", "--where", "cost>0", "--sort", "cost", "--limit", 5, "--json")
    assert [row["request_id"] for row in listed.rows] == ["parcel", "broken"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("latancy_ms>3", "you may mean latency_ms"),
        ("label=failed", "pass, fail, none or any"),
        ("latency_ms>3s", "without a unit"),
        ("feedback<0.5", "feedback.rating<0.5"),
        ("tenant=a or error=*", 'joined by "or"'),
        ("tenant=a modle=b", "you may mean model"),
        ("error=* " * 21, "at most 20"),
        ("error=true", r"error=\*"),
    ],
)
def test_bad_condition_is_refused_with_a_way_forward(text, cause):
    with pytest.raises(ValueError, match=cause):
        split_conditions([text])


@pytest.mark.parametrize(
    "value", ["Black and White", "Trick or Treat", "a b=c", "a error=*", "\"a\" or 'b' id=c", " a", "=a"]
)
def test_any_value_can_stand_beside_another_condition(value):
    first, second = split_conditions([f"{equals('tenant', value)}, cost > 1"])
    assert (parse_condition(first).value, parse_condition(second).value) == (value, 1)


def test_stratum_cannot_depend_on_a_label():
    with pytest.raises(ValueError, match="labelled after it is drawn"):
        SamplingPolicy(strata={"failed": ["label=fail"]})


def test_exports_and_replay_take_the_same_conditions(shop):
    for export_ in ("samples", "labels"):
        assert [row["request_id"] for row in shop.cli(export_, "export", "--where", "code=tone").rows] == [
            "hotel"
        ]
    chosen = choose(shop.context, "samples", None, None, None, [f"user={EMAIL}"])
    assert [case.request_id for case in chosen.cases] == ["parcel"]
    assert chosen.source.title == f"samples where user={shop.context.key.pseudonym(EMAIL)}"
    with pytest.raises(BadInput, match="replayed whole"):
        choose(shop.context, "main", None, None, None, ["error=*"])


def test_phrase_is_found_in_all_kept_text_but_not_in_prompts_keys_or_escapes(shop):
    expected = {
        "BLUE kettle": {"parcel", "broken"},
        '"blue kettle"? write': {"parcel"},
        "安静的酒店": {"hotel"},
        "überall post": {"parcel"},
        "left next door": {"parcel"},
        "778812": {"parcel"},
        "ring twice": {"parcel"},
        "upstream hung": {"broken"},
        "is this valid": {"old"},
        "too noisy": {"hotel"},
        EMAIL.upper(): {"parcel"},
        "zorblat": {"broken"},
    } | {
        absent: set()
        for absent in ("warehouse", "carrier", "inner_key", "order_number", "u00dc", "content", "%")
    }
    assert {phrase: _found(shop.api, search=phrase) for phrase in expected} == expected
    with pytest.raises(Forbidden):
        _found(shop.as_role("viewer"), search="kettle")
    limited = Api(shop.client(shop.token_for("acme", "curator", ["acme"])))
    assert _found(limited, search="kettle") == {"broken"}
    assert (
        limited.http.post("/v1/requests/search", json={"search": "kettle"}).json()["request_id"] == "broken"
    )
    assert _found(limited, search="noisy", where="label=fail") == {"hotel"}


def test_box_takes_any_id_and_keeps_personal_values_out_of_addresses_queries_and_the_audit(shop):
    def led_to(typed):
        return shop.http.post("/search", data={"q": typed}).headers["location"]

    [row] = shop.store.query("SELECT * FROM requests WHERE request_id = 'parcel'")
    assert {led_to(row[name]) for name in ("request_id", "sample_id")} == {f"/requests/{row['trace_key']}"}
    assert led_to("s-1") == f"/sessions/{row['session_id']}?app=shop"
    short = row["session_id"][:12]
    assert (led_to(short), shop.http.get(f"/sessions/{short}").status_code) == (led_to("s-1"), 200)
    names = {
        "TimeoutError": "error",
        "big": "model",
        "track": "tool",
        "archive": "app",
        "tone": "code",
        "Rude": "category",
        row["user_id"][:12]: "user",
    }
    assert {name: led_to(name) for name in names} == {
        name: f"/requests?since=all&where={field}%3D{name}" for name, field in names.items()
    }
    assert led_to("tenant=acme error=*").count("where=") == 2
    assert "you may mean model" in shop.http.post("/search", data={"q": "modle=big"}).text
    assert led_to("x=1") == "/requests?since=all&search=x%3D1"
    assert led_to('"parcel"') == "/requests?since=all&search=parcel"
    with mock.patch.object(Store, "query", autospec=True, side_effect=Store.query) as queries:
        assert led_to(EMAIL) == f"/requests?since=all&where=user%3D{row['user_id']}"
        addresses = [
            led_to(f"write to {EMAIL}"),
            shop.http.get("/requests", params={"search": EMAIL, "user": EMAIL}).headers["location"],
        ]
        assert all(row["trace_key"] in shop.http.get(address).text for address in addresses)
    assert "li3818" not in str([addresses, queries.call_args_list]) + shop.everything_stored()
    assert shop.store.where(AuditRow, "action = 'request.search'")
    viewer = shop.as_role("viewer", "looker").http
    assert "needs a role that may read text" in viewer.get("/search?q=kettle").text


def test_list_counts_what_its_links_list(shop):
    page = shop.http.get("/requests").text
    assert "&lt;b&gt;Blue kettle" in page
    assert "on 66.7% of them" in page
    facets = re.findall(r'<a class="value" href="([^"]+)".*?"muted">(\d+)<', page, re.DOTALL)
    assert {"error", "label", "code", "feedback", "category", "tenant"} <= {
        re.search(r"where=(\w+)", address)[1] for address, _ in facets
    }
    for address, count in facets:
        assert shop.http.get(unescape(address)).text.count('class="opening') == int(count), address
    assert "kettle" not in shop.as_role("viewer", "reader").http.get("/requests").text.lower()
    assert "The list ends before this page" in shop.http.get("/requests?page=2").text
    assert "Imported ones keep their own dates" in shop.http.get("/requests?app=archive").text
    sheet = shop.http.get("/requests.export?where=tenant=acme&sort=latency").text
    assert [row["request_id"] for row in csv.DictReader(io.StringIO(sheet))] == ["broken", "hotel"]


def test_times_feedback_and_people_read_plainly_and_the_view_is_kept(shop):
    assert len(shop.cli("requests", "list", "--since", "all", "--json").rows) == len(ALL)
    assert _found(shop.api, since="yesterday") == ALL - {"old"}
    with pytest.raises(BadInput, match="24h or 7d"):
        _found(shop.api, since="soon")
    shown = shop.cli("requests", "show", "hotel").out
    assert all(each in shown for each in ("acme", "rating bad, Rude", shop.context.key.pseudonym("s-1")))
    listed = shop.http.get("/requests", params={"since": "7d", "search": EMAIL}, follow_redirects=True).text
    assert re.search("Email #[0-9a-f]{6}", listed)
    sessions = shop.http.get(unescape(re.search(r'href="(/sessions\?[^"]*search[^"]*)"', listed)[1])).text
    assert f">{shop.context.key.pseudonym(EMAIL)[:12]}<" in sessions
    for path in "/requests", "/sessions":
        referer = {"Referer": str(shop.http.base_url.join(path))}
        back = shop.http.get(f"{path}?since=2026-02-02T10:00&until=2026-01-01T10:00", headers=referer).text
        assert ("must end after it starts" in back, 'value="2026-02-02T10:00"' in back) == (True, True)


def test_search_follows_expiry_and_withdrawal_and_a_named_tenant_joins_its_earlier_rows(tmp_path):
    with running(Settings(data_dir=tmp_path)) as casemill:
        asked = {"messages": _said("A blue kettle, please")}
        _send(
            casemill,
            [*REQUESTS, asked | {"request_id": "kept"}, REQUESTS[1] | asked | {"request_id": "next"}],
        )
        picked = casemill.api.post("/v1/samples", {"request_ids": ["hotel", "kept"]})
        casemill.settle()
        assert casemill.cli("tasks", "flag", picked[0]["sample_id"]).code == 0
        # The flagged request's session goes with it, though `next` is no sample. `parcel` is another tenant's.
        assert _found(casemill.api, search="kettle") == {"broken", "kept", "parcel"}
        casemill.clock.advance(days=8)
        assert _found(casemill.api, search="kettle") == {"kept"}
        [hashed] = (row["tenant"] for row in casemill.api.rows("/v1/requests", request_id="parcel"))
        assert hashed != COMPANY
    with running(Settings(data_dir=tmp_path, privacy={"organisations": [COMPANY]})) as casemill:
        _send(casemill, [{"request_id": "new", "tenant": COMPANY, "messages": _said("Hello")}])
        assert casemill.store.scalar("SELECT tenant FROM requests WHERE request_id = 'new'") == COMPANY
        own = Api(casemill.client(casemill.token_for("theirs", "viewer", [COMPANY])))
        assert [row["tenant"] for row in own.rows("/v1/requests", tenant=COMPANY)] == [COMPANY] * 2
        assert hashed not in casemill.http.get("/requests").text
        casemill.http.get("/requests?since=24h&app=shop")
        found = casemill.http.get("/search", params={"q": COMPANY}, follow_redirects=True)
        assert (found.url.params["where"], found.text.count('class="opening')) == (f"tenant={COMPANY}", 2)
        assert casemill.http.cookies["casemill_view"] == "since=24h&app=shop"
        refused = casemill.as_role("viewer").http.get("/search?q=blue kettle").text
        assert ("needs a role" in refused, "Nothing has that id" in refused) == (True, False)
        # A flag reaches the session's turns under the tenant's other spelling.
        _send(casemill, [REQUESTS[0] | {"request_id": "again"}])
        assert {"parcel", "again"} <= _found(casemill.api, search="kettle")
        [picked] = casemill.api.post("/v1/samples", {"request_ids": ["again"]})
        casemill.settle()
        assert casemill.cli("tasks", "flag", picked["sample_id"]).code == 0
        assert not {"parcel", "again"} & _found(casemill.api, search="kettle")
        assert "no longer shown" in casemill.cli("requests", "text", "parcel").err
