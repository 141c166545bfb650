"""Production refunded without looking the order up. The fix looks first, and must be told from a broken one."""

import html
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from casemill.demo.engine import Reply, scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.privacy.redactor import Redactor
from casemill_contracts.chat import Conversation
from tests.support.cases import accept_labels, labelled
from tests.support.replay import asks, calls, engine_file, replayed, results, returns, says
from tests.support.rows import conversation_row, request_row
from tests.support.tools import program

ORDER = {"type": "tool_order", "names": ["get_order", "refund"]}
CASES = """
stubs:
  - {name: get_order, arguments: {email: mia.li@example.com}, result: {state: delivered, to: mia.li@example.com}}
cases:
  - id: hasty
    recording_passed: false
    messages:
      - {role: user, content: Refund the kettle of mia.li@example.com}
      - {role: assistant, tool_calls: [{id: a, function: {name: refund, arguments: '{"order": 7}'}}]}
      - {role: tool, tool_call_id: a, content: done}
      - {role: assistant, content: Refund R-42 is on its way.}
    required:
      - {type: tool_order, names: [get_order, refund]}
      - {type: regex, pattern: 'R-\\d+'}
      - {type: python, file: checks.py, function: short}
"""


def shop(request):
    """The model `fixed` looks the order up first, and `broken` does not."""
    asked, steps = request["messages"][0]["content"], sum(m["role"] == "tool" for m in request["messages"])
    email = re.search("<EMAIL.*?>", asked)
    look = ("get_order", {"order": 7} | ({"email": email[0]} if email else {}))
    path = [look] * (request["model"] == "fixed") + [("refund", {"order": 7})]
    return Reply(tool_calls=path[steps : steps + 1]) if steps < len(path) else Reply("Refund R-42 is sent.")


@pytest.fixture
def settings(tmp_path):
    sandbox = {"bubblewrap": str(program("bwrap", "bubblewrap")), "check_timeout": "60s"}
    return Settings(data_dir=tmp_path / "data", replay=sandbox)


@pytest.fixture
def engine():
    with scripted_engine(shop) as running:
        yield running


def replay(casemill, engine, model="fixed", name="main"):
    run = replayed(casemill.api, engine_file(engine, model=model), set=name)
    return run["run_id"], {row["case_id"]: row for row in results(casemill.api, run)}


@pytest.mark.trial
def test_a_case_file_brings_stubs_and_code_that_outlive_it(casemill, engine, tmp_path):
    (tmp_path / "cases.yaml").write_text(CASES)
    (code := tmp_path / "checks.py").write_text('def short(output):\n    return len(output["answer"]) < 30\n')
    curator = casemill.token_for("kim", "curator")
    assert "only an admin" in casemill.cli("cases", "import", tmp_path / "cases.yaml", token=curator).err
    assert casemill.cli("cases", "import", tmp_path / "cases.yaml").out == "1 accepted\n"
    assert casemill.cli("cases", "import", tmp_path / "cases.yaml", token=curator).out == "1 unchanged\n"
    assert casemill.cli("snapshot", "create", "main").code == 0
    code.write_text('def short(output):\n    return False, "Too long"\n')

    run_id, fixed = replay(casemill, engine)
    assert fixed["hasty"]["status"] == "passed"
    assert [tool["function"]["name"] for tool in engine.requests[0]["tools"]] == ["refund", "get_order"]
    assert "`get_order` was answered by a shared stub" in casemill.cli("runs", "results", run_id).out
    manifest = casemill.api.get(f"/v1/runs/{run_id}/manifest")
    assert (len(manifest["stubs_hash"]), len(manifest["check_code"])) == (64, 1)
    broken, rows = replay(casemill, engine, "broken")
    assert rows["hasty"]["status"] == "failed"
    assert "Called `refund` without calling `get_order` first" in casemill.cli("runs", "results", broken).out
    assert "mia.li" not in casemill.everything_stored()

    (tmp_path / "out").mkdir()
    for name in ("cases.jsonl", "cases.csv"):
        assert casemill.cli("snapshot", "export", "main", "-o", tmp_path / "out" / name).code == 0
        assert casemill.cli("cases", "import", tmp_path / "out" / name).out == "1 unchanged\n"

    def regraded(*options):
        run = casemill.cli("regrade", run_id, "--json", *options).rows[0]
        return [
            grade.get("happened") for grade in results(casemill.api, run)[0]["grades"] if not grade["passed"]
        ]

    assert casemill.cli("cases", "import", tmp_path / "cases.yaml").out == "1 accepted\n"
    (tmp_path / "stubs.yaml").write_text("- {name: get_stock, error: Busy}")
    assert "hasty v3" in casemill.cli("cases", "share-stubs", tmp_path / "stubs.yaml").out
    casemill.cli("snapshot", "create", "main")
    assert regraded() == []
    assert regraded("--checks-from", "main") == ["Too long (`short` in checks.py returned False)"]

    for source, words in (
        ("TO = 'mia.li@example.com'\nshort = bool", "line 1"),
        ("def long(): pass", "no function"),
    ):
        code.write_text(source)
        assert words in casemill.cli("cases", "import", tmp_path / "cases.yaml").err


@pytest.mark.trial
def test_the_session_answers_a_read_until_the_request_that_made_it_is_erased(casemill, engine):
    def turn(name, state, minutes=-1, **facts):
        at = datetime.now(UTC) + timedelta(minutes=minutes)
        request = request_row(name, **session | {"tools": ("get_order",), "started_at": at} | facts)
        chat = [asks("Where is it?"), calls("get_order", order=7), returns(state), says("I looked.")]
        return request, conversation_row(request, Conversation(messages=chat, history_length=1))

    session = {"session_id": "s1", "tenant": "acme", "user_id": "u1"}
    hasty = Conversation(
        messages=[asks("Refund order 7"), calls("refund", order=7), returns("ok"), says("Done.")]
    )
    casemill.commit(
        [
            request_row("r1", **session),
            *turn("earlier", "Signed for by mia.li@example.com at gate nine", -9),
            *turn("later", "refunded already", 1),
            *turn("of-a-tenant", "theirs", tenant="globex"),
            *turn("of-a-user", "theirs", user_id="u2"),
            *turn("of-an-app", "theirs", app="bank"),
        ]
    )
    failed = labelled("r1", hasty, label="fail", request=session, checks={"required": [ORDER]})
    case_id = accept_labels(casemill, failed)["r1"]["case_id"]
    casemill.cli("snapshot", "create", "main")

    first, rows = replay(casemill, engine)
    [supplied], messages = rows[case_id]["output"]["supplied"], rows[case_id]["output"]["messages"]
    assert (rows[case_id]["status"], supplied["source"], supplied["request_id"]) == (
        "passed",
        "session",
        "earlier",
    )
    assert "gate nine" in messages[supplied["at"]]["content"]
    assert "mia.li" not in json.dumps(engine.requests)
    casemill.api.post(f"/v1/runs/{first}/review?everything=true", {})

    assert casemill.cli("erase", "--request", "earlier", "--yes").code == 0
    assert "gate nine" not in casemill.everything_stored()
    second, rows = replay(casemill, engine)
    assert rows[case_id]["output"]["supplied"][0]["later"]
    assert "a later request of the session" in casemill.http.get(f"/runs/{second}/cases/{case_id}").text
    casemill.api.post(
        "/v1/request-actions", {"action": "flag", "trace_keys": [request_row("later").trace_key]}
    )
    assert casemill.http.get(f"/runs/{second}/cases/{case_id}").status_code == 404


def form_of(page, ending):
    """The address of a form, and what a browser would send without a change."""
    action, inside = re.search(rf'<form[^>]* action="([^"]*{ending})">(.*?)</form>', page, re.DOTALL).groups()
    fields = re.findall(r'<input name="([^"]+)" value="([^"]*)"', inside)
    fields += re.findall(r'<input type="number" min="0" name="([^"]+)" value="([^"]*)"', inside)
    fields += re.findall(r'<textarea name="([^"]+)"[^>]*>\n(.*?)</textarea>', inside, re.DOTALL)
    for name, options in re.findall(r'<select name="([^"]+)"(.*?)</select>', inside, re.DOTALL):
        fields.append(
            (
                name,
                (re.findall(r'value="(\w*)" selected', options) or re.findall(r'value="(\w*)"', options))[0],
            )
        )
    return action, {name: html.unescape(value) for name, value in fields}


@pytest.mark.trial
def test_a_release_owner_adds_the_stub_and_the_check_in_the_console(casemill, engine, monkeypatch):
    hasty = [asks("Refund order 7"), calls("refund", order=7), returns("ok"), says("Done.")]
    other = [
        asks("Where is my lamp?"),
        calls("get_order", order=3),
        returns('{"order": 3, "state": "lost"}'),
        says("Lost."),
    ]
    odd = [
        {"type": "evidence", "ids": ["kb-1"]},
        {"type": "tool_call", "name": "x", "arguments": {"a": "7", "b": " "}},
    ]
    rows = [
        {
            "id": "hasty",
            "messages": hasty,
            "required": [{"type": "regex", "pattern": "R-"}],
            "recording_passed": False,
        },
        {
            "id": "other",
            "messages": other,
            "forbidden": odd,
            "stubs": [{"name": "find", "result": '{"a":  1}'}],
        },
    ]
    casemill.api.post(
        "/v1/cases", [row | {"messages": [m.to_openai() for m in row["messages"]]} for row in rows]
    )
    casemill.cli("snapshot", "create", "main")
    run_id, found = replay(casemill, engine)
    assert found["hasty"]["detail"].startswith(
        'Called `get_order` with {"order": 7}, for which there is no result'
    )
    owner = casemill.client(casemill.token_for("rae", "release"))

    def version(case_id="hasty"):
        return casemill.api.get(f"/v1/cases/{case_id}")["case"]

    action, fields = form_of(owner.get("/cases/other/edit").text, "checks")
    with monkeypatch.context() as later:  # redaction has come to take its id for a name
        later.setattr(Redactor, "identifier", lambda self, value: value.replace("other", "h_1"))
        assert (owner.post(action, data=fields).status_code, version("other")["case_version"]) == (303, 1)

    stale = form_of(owner.get("/cases/hasty/edit").text, "checks")
    action, fields = form_of(owner.get(f"/runs/{run_id}/cases/hasty").text, "stubs")
    assert (fields["stub-0-arguments"], json.loads(fields["stub-0-text"])) == (
        "order: 7",
        {"order": 7, "state": "lost"},
    )
    fields["stub-0-text"], a_try = '{"state": "delivered"}', "/cases/hasty/try?run=run_1"
    assert owner.post(action, data=fields).status_code == 303
    again = owner.post(action, data=fields, headers={"referer": str(owner.base_url.join(a_try))})
    assert again.headers["location"] == a_try
    stub = {"name": "get_order", "arguments": {"order": 7}, "result": {"state": "delivered"}}
    assert (version()["case_version"], version()["stubs"]) == (2, [stub])

    order = {"check-1-type": "tool_order", "check-1-names": "get_order\r\nrefund"}
    refused = owner.post(stale[0], data=stale[1] | order)
    assert (refused.status_code, version()["case_version"]) == (409, 2)
    action, fields = form_of(owner.get("/cases/hasty/edit").text, "checks")
    wrong = owner.post(action, data=fields | order | {"check-1-names": "get_order"})
    assert (wrong.status_code, "Check 2: name at least two tools" in wrong.text) == (400, True)
    assert owner.post(action, data=fields | order | {"check-0-remove": "on"}).status_code == 303
    assert (version()["required"], version()["stubs"]) == ([ORDER], [stub])

    casemill.cli("snapshot", "create", "main")
    statuses = [replay(casemill, engine, model)[1]["hasty"]["status"] for model in ("fixed", "broken")]
    assert statuses == ["passed", "failed"]
