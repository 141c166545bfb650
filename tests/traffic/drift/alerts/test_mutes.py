import re
from datetime import datetime

from casemill.traffic.drift.tables.alerts import open_pages
from casemill_contracts.api.drift import RelatedMove
from tests.traffic.drift.alerts.incidents import every


def mute(casemill, *arguments, period="1h", why="A load test", **given):
    return casemill.cli("drift", "mute", *arguments, "--for", period, "--why", why, **given)


def muted(casemill):
    return {row["alert_id"] for row in casemill.cli("drift", "--json").rows if row["muted"]}


def also(signal, slice_):
    return (RelatedMove(signal=signal, category="", slice=slice_, before=0.01, after=0.4),)


def test_an_alert_is_muted_only_if_mutes_cover_all_that_it_holds(casemill, scene):
    alerts = {
        "acme": {"slice_": "tenant=acme", "also": also("error", None)},
        "pair": {"slice_": "tool=refund", "overlaps": ("tenant=acme",)},
        "tool": {"slice_": "tool=refund"},
        "everywhere": {"also": also("error", "tenant=acme")},
        "two_tenants": {"slice_": "tenant=acme", "also": also("error", "tenant=birch")},
        "slow": {"signal": "latency", "slice_": "tenant=birch"},
        "slow_and_failing": {"signal": "latency", "also": also("error", None)},
        "acme_and_slow": {"slice_": "tenant=acme", "also": also("latency", None)},
    }
    for name, evidence in alerts.items():
        scene.alert(name=name, **evidence)
    mute(casemill, "--slice", "tenant=acme", "--slice", "tool=refund")
    assert muted(casemill) == {"pair"}
    said = mute(casemill, "--slice", "tenant=acme").out
    assert ("two_tenants  is not muted" in said, "slow_and_failing" in said) == (True, False)
    assert muted(casemill) == {"pair", "acme"}
    mute(casemill, "--signal", "latency")
    assert muted(casemill) == {"pair", "acme", "slow", "acme_and_slow"}
    assert "two_tenants  is muted" in mute(casemill, "two_tenants").out
    assert not muted(casemill) & {"everywhere", "slow_and_failing", "tool"}


def test_a_mute_of_a_tenant_gives_way_when_the_rest_of_the_traffic_fails_too(casemill, scene):
    scene.send(-30, 0, 300, tenant="acme")
    scene.send(0, 10, 100, tenant="acme", error="Timeout")
    scene.send(-30, 10, 800, error=every(100, "Timeout"))
    mute(casemill, "--slice", "tenant=acme")
    name = scene.alert("error", "tenant=acme", also=also("error", None)).alert_id
    assert muted(casemill) == {name}
    scene.send(5, 10, 40, error="Timeout")
    scene.alert("error", "tenant=acme", also=also("error", None), name=name, state=None)
    assert muted(casemill) == set()


def test_a_muted_page_fires_no_rule_until_the_mute_ends_and_still_holds_a_release(casemill, scene):
    def firing():
        casemill.tick()
        gauge = r'casemill_drift_open_alerts\{origin="live",signal="error",state="(\w+)"\} 1'
        return re.findall(gauge, casemill.http.get("/metrics").text)

    name = scene.alert("error", "tenant=acme").alert_id
    (made,), (retried,) = (mute(casemill, name, "--json").rows for _ in range(2))
    assert (made, made["signal"], made["slices"]) == (retried, "error", ["tenant=acme"])
    assert (firing(), [each.alert_id for each in open_pages(casemill.store)]) == (["muted"], [name])
    assert "PAGE, MUTED" in casemill.cli("drift", "show", name).out
    casemill.clock.advance(minutes=61)
    assert (firing(), casemill.cli("drift", "mutes", "--json").rows) == (["page"], [])

    (again,) = mute(casemill, name, "--json").rows
    (ended,), (twice,) = (casemill.cli("drift", "unmute", again["mute_id"], "--json").rows for _ in range(2))
    assert (firing(), twice, bool(ended["ended_by"])) == (["page"], ended, True)
    assert len(casemill.cli("drift", "mutes", "--all", "--json").rows) == 2
    actions = casemill.store.query("SELECT action FROM audit WHERE action LIKE 'alert.%' ORDER BY at")
    assert [row["action"] for row in actions] == ["alert.mute", "alert.mute", "alert.unmute"]


def test_an_alert_that_ends_while_muted_says_so(casemill, scene):
    name = scene.alert().alert_id
    (made,) = mute(casemill, name, "--json").rows
    scene.alert(name=name, state="resolved")
    casemill.clock.advance(hours=2)
    (alert,) = casemill.cli("drift", "--json").rows
    assert (alert["muted"], alert["mute_ids"]) == (False, [made["mute_id"]])
    assert "It was muted when it ended" in casemill.http.get(f"/drift/alerts/{name}").text


def test_a_mute_that_could_not_work_is_refused_with_the_choices(casemill):
    refusals = [
        (mute(casemill), "Name a signal"),
        (mute(casemill, "--signal", "errors"), "error, finish_reason"),
        (mute(casemill, "--slice", "customer=acme"), "language, tenant, tool"),
        (mute(casemill, "--slice", "tenant=acme*"), "no wildcards"),
        (mute(casemill, "--slice", "tenant=acme and tool!=refund"), "DIMENSION=VALUE"),
        (mute(casemill, "--slice", "acme"), "DIMENSION=VALUE"),
        (mute(casemill, "--slice", "tenant=a", "--slice", "tenant=b"), "no request can be in both"),
        (mute(casemill, "--signal", "error", why=" "), "Give a reason"),
        (mute(casemill, "alr_1", "--signal", "error"), "Give an alert, or else"),
        (mute(casemill, "alr_1"), "No alert has that id"),
        (casemill.cli("drift", "unmute", "mut_1"), "No mute has that id"),
        *(
            (mute(casemill, "--signal", "error", period=each), "30 days")
            for each in ("31d", "90", "0m", "soon", "1 month")
        ),
        (mute(casemill, "--signal", "error", period="9" * 30 + "d"), "30 days"),
    ]
    assert [(each.code, each.err) for each, said in refusals if each.code != 2 or said not in each.err] == []
    assert (
        casemill.http.post("/v1/drift/mutes", json={"signal": "error", "why": "For good"}).status_code == 400
    )
    assert casemill.cli("drift", "mutes", "--all", "--json").rows == []


def test_a_personal_tenant_is_muted_by_its_hash_and_a_value_never_seen_is_pointed_out(casemill, scene):
    stored = scene.context.redactor.identifier("jo@example.com")
    scene.send(0, 10, 2, tenant=stored, tools=("search", "refund"))
    name = scene.alert("error", f"tenant={stored}").alert_id
    known = mute(casemill, "--slice", "tenant = jo@example.com", "--slice", "tool=refund", "--json")
    assert (known.rows[0]["slices"], known.rows[0]["unseen"]) == ([f"tenant={stored}", "tool=refund"], [])
    assert "No request had matched tenant=acmee" in mute(casemill, "--slice", "tenant=acmee").err
    mute(casemill, "--slice", "tenant=jo@example.com", why="Asked by jo@example.com")
    assert muted(casemill) == {name}
    assert "jo@example.com" not in str(casemill.everything_stored())


def test_who_may_mute_and_who_may_read_why(casemill):
    (made,) = mute(casemill, "--signal", "cost", "--json").rows
    viewer, limited = casemill.token_for("vic", "viewer"), casemill.token_for("cy", "curator", ["acme"])
    for token in (viewer, limited):
        assert mute(casemill, "--slice", "tenant=acme", token=token).code == 2
        assert casemill.cli("drift", "unmute", made["mute_id"], token=token).code == 2
    assert "limited to some" in casemill.cli("drift", "mutes", token=limited).err
    listed = casemill.cli("drift", "mutes", token=viewer).out
    assert ("Cost of a request, everywhere" in listed, "load test" in listed) == (True, False)
    assert "load test" not in casemill.client(viewer).get("/drift").text


def test_periods_and_slices_are_read_as_people_type_them(casemill, scene):
    scene.send(0, 10, 2, tenant="a*, tool=b")
    pair = ["tenant=acme", "tool=refund"]
    for typed, slices, period, minutes in [
        ("tenant=acme and tool=refund", pair, "2 hours", 120),
        ("tenant=acme,tool=refund", pair, "1h30m", 90),
        ('Tenant = "pampa freight"', ["tenant=pampa freight"], "1w", 10080),
        ("model:llama3:8b", ["model=llama3:8b"], "45 min", 45),
        ("tenant=a*, tool=b", ["tenant=a*, tool=b"], "1 day", 1440),
    ]:
        (made,) = mute(casemill, "--slice", typed, "--json", period=period).rows
        lasts = datetime.fromisoformat(made["until"]) - datetime.fromisoformat(made["at"])
        assert (made["slices"], lasts.total_seconds() / 60) == (slices, minutes)


def test_the_beginning_of_an_id_names_an_alert_or_a_mute(casemill, scene):
    name = scene.alert(name="alr_69f82c5991c70d1bced0").alert_id
    assert casemill.cli("drift", "ack", "alr_69f8", "--why", "On it").out.startswith(
        f"{name} is acknowledged"
    )
    (made,) = mute(casemill, "69f82c", "--json").rows
    assert muted(casemill) == {name}
    casemill.cli("drift", "unmute", made["mute_id"][:10])
    assert muted(casemill) == set()
