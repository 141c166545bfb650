"""Calls every route on a full installation: text and decisions must leave a row in the audit log."""

import json
import re
import threading
from itertools import chain

import numpy as np
import pytest
from starlette.routing import compile_path

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from casemill.platform.stage import Tick
from casemill.traffic.topics.tables import TopicRow
from casemill_contracts.api.access import Role
from tests.support.cases import QUESTIONS, written
from tests.support.drift_traffic import HOUR, START, Mood, Window, made_up_material
from tests.support.judges import finished
from tests.support.labeling import draw, send_labels
from tests.support.replay import ended, engine_file
from tests.support.tools import free_port
from tools.generate.reference import all_routes

WORD = "quokka"
"""It is in every prompt, answer, note, case and passage."""
WHY = {"reason": "It was agreed"}

NO_DECISIONS = {
    "/search",
    *("/v1/traces", "/v1/logs", "/v1/metrics", "/v1/requests", "/v1/feedback"),
    *("/v1/imports/rows", "/v1/imports/close", "/v1/settle", "/signin", "/signout"),
    *("/v1/imports", "/v1/imports/dry-run"),  # a dry run shows callers only the text that they sent
    "/v1/requests/search",  # the same read as GET /v1/requests
    *("/v1/runs/plan", "/v1/erasures/preview", "/v1/releases/{name}/verdict/{wanted}"),
    # An upload counts from its commit, and a lease has a log of its own.
    *("/v1/corpus-uploads", "/v1/corpus-uploads/{upload}", "/v1/corpus-uploads/{upload}/documents"),
    *("/v1/leases/{lease_id}/renew", "/v1/leases/{lease_id}/release", "/labeling/next"),
    *("/v1/leases/{lease_id}/unskip", "/v1/topics/update", "/topics/update"),
    "/v1/label-studio/sync",  # audited, but it needs a server: see tests/review/labeling/label_studio
}


@pytest.fixture
def settings(tmp_path, clickhouse):
    """With a server's client, so that every route is called through that too."""
    engines = [{"base_url": f"http://127.0.0.1:{free_port()}", "model": "absent"}]
    receivers = {"hook": {"webhook": f"http://127.0.0.1:{free_port()}", "apps": ["absent"]}}
    return Settings(
        data_dir=tmp_path / "data",
        clickhouse={"url": clickhouse.url},
        replay={"engines": engines},
        drift={"receivers": receivers},
    )


class Story:
    """Makes every decision once, and keeps the ids of what it made."""

    def __init__(self, casemill):
        self.casemill, self.api, self.called, self.ids = casemill, casemill.api, [], {}

    def audited(self):
        return self.casemill.store.scalar("SELECT count() FROM audit")

    def do(self, path, body=None, method="POST", **sent):
        before = self.audited()
        reply = self.casemill.http.request(
            method, path, **sent or {"json" if path.startswith("/v1") else "data": body}
        )
        assert reply.status_code in (200, 303), (path, reply.text)
        assert self.audited() > before, f"{method} {path} was not audited."
        self.called.append((method, path))
        self.casemill.settle()
        return reply.json() if reply.status_code == 200 else None

    def drift(self):
        moods, material = [Mood(100)] * 8 + [Mood(100, rates={"error": 0.7})] * 3, made_up_material()
        windows = (Window(np.random.default_rng(n), material, mood) for n, mood in enumerate(moods))
        rows = chain.from_iterable(each.rows(START + n * HOUR, "live") for n, each in enumerate(windows))
        self.casemill.commit(rows)
        application, end = self.casemill.application, START + 11.1 * HOUR
        drift = next(step for step in application.stages if step.name == "drift")
        while application.runner.tick(drift, Tick(end, end)):
            pass
        alert = next(self.api.rows("/v1/drift/alerts"))["alert_id"]
        self.do(f"/drift/alerts/{alert}", {"action": "acknowledge", "why": "Seen"})
        period = {"period": "1h", "why": "A load test"}
        self.do(f"/drift/alerts/{alert}/mute", period)
        self.do("/drift/mutes", period | {"signal": "cost"})
        (first,) = self.do(f"/v1/drift/alerts/{alert}/mute", period | {"period": "2h"})
        second = self.do("/v1/drift/mutes", period | {"slices": ["tenant=acme"]})
        self.do(f"/drift/mutes/{first['mute_id']}/end", {})
        self.do(f"/v1/drift/mutes/{second['mute_id']}/end")
        self.do(f"/v1/drift/alerts/{alert}/note", {"why": "The provider knows"})
        self.do(f"/v1/drift/alerts/{alert}/resolve", {"why": "Fixed"})
        self.do("/v1/drift/pin", {"start": str(START), "end": str(START + 8 * HOUR), "why": "Calm"})
        self.do("/v1/drift/unpin", {"why": "Over"})
        self.do("/v1/drift/receivers/test", {"app": "elsewhere"})
        self.ids |= {"alerts": alert, "signals": "error"}

    def sampling(self):
        def record(number, question):
            texts = {"user": f"{question} {WORD}", "assistant": f"Ask the {WORD}."}
            return {
                "request_id": f"r{number}",
                "messages": [{"role": r, "content": c} for r, c in texts.items()],
            }

        self.api.post("/v1/requests", [record(*each) for each in enumerate(QUESTIONS)])
        self.casemill.settle()
        self.do("/v1/samples", {"request_ids": ["r0"]})
        self.do("/samples/add", {"request_id": "r1"})
        self.do("/v1/draws", {"count": 1})
        self.do("/samples/draw", {"count": 1})
        self.do("/v1/frames")
        self.do("/samples/now")

    def labeling(self):
        for action, body in ("label", {"label": "pass"}), ("privacy-flag", None):
            self.do(f"/v1/leases/{self.do('/v1/leases')['lease']['lease_id']}/{action}", body)
        waiting = [task["sample_id"] for task in self.api.rows("/v1/tasks", state="created")]
        votes = [{"annotator": vote, "label": vote, "note": WORD} for vote in ("pass", "fail")]
        self.do("/v1/labels", {"rows": [vote | {"sample_id": waiting[0]} for vote in votes]})
        self.do(f"/v1/tasks/{waiting[0]}/adjudication", {"label": "pass"})
        self.do(f"/v1/tasks/{waiting[0]}/correction", {"label": "pass", "note": WORD})
        sheet = f"sample_id,label,source,annotator\n{waiting[0]},pass,rule,"
        self.do("/v1/labels/upload", content=f"{sheet}one\n")
        self.do("/labeling/sheets/uploads", files={"file": ("labels.csv", f"{sheet}two\n".encode())})
        self.ids["uploads"] = self.casemill.store.scalar("SELECT upload_id FROM label_uploads")
        self.do(f"/v1/tasks/{waiting[1]}/rejection", WHY)
        self.do(f"/labeling/tasks/{waiting[2]}/rejection", WHY)
        self.do(f"/v1/tasks/{waiting[3]}/privacy-flag")
        self.ids |= {"tasks": waiting[0], "samples": waiting[0]}
        self.do("/v1/guidelines", {"based_on": "1", "text": "Be kind.", "codes": ["rude"]})
        self.do("/labeling/guideline", {"based_on": "1-r2", "text": "Be brief."})
        for prefix, width in ("/v1", 0.05), ("/labeling", 5):
            self.do(f"{prefix}/anchors", {"task": waiting[0]})
            self.do(f"{prefix}/anchors/{waiting[0]}/retirement")
            self.do(f"{prefix}/queues", {"name": prefix[1:], "risk": "high", "width": width, "revision": 0})
        self.do("/v1/queues/v1", method="DELETE")
        self.do("/labeling/queues/labeling/removal", {"revision": 1})
        risky = draw(self.casemill, ["risky1", "risky2"], purpose="manual", signals=("complaint",))
        send_labels(self.casemill, *((sample, "pass", "ada") for sample in risky))
        self.do("/v1/settlements", {"tasks": risky[:1]})
        task = next(self.api.rows("/v1/unsettled-tasks"))
        self.do("/labeling/queue/settlements", {"chosen": f"{task['task_id']} {task['label_id']}"})

    def curation(self):
        passage = [
            {"line": 1, "turns": [f"A {WORD} lives on a small island, and smiles at those who visit it."]}
        ]
        upload = self.api.post("/v1/corpus-uploads", {"name": "tuning", "use": "training"})["upload"]
        self.api.post(f"/v1/corpus-uploads/{upload}/documents", passage)
        self.do(f"/v1/corpus-uploads/{upload}/commit")
        self.do("/v1/corpus-checks", passage)
        self.do("/v1/corpora/tuning", method="DELETE")
        asked = {"kept": "feed", "one": "draw a portrait of", "two": "book a ferry to see", "taught": "spell"}
        granted = {"reference": "So sorry", "training_granted": True}
        self.do("/v1/cases", [written(id_, f"{verb} a {WORD}", **granted) for id_, verb in asked.items()])
        self.do("/v1/training-exports", {"name": "taught", "case_ids": ["taught"]})
        first = self.do("/v1/snapshots", {"alias": "main"})["snapshot_id"]
        self.do("/v1/cases/one/checks", {"case_version": 1, "required": [{"type": "refusal"}]}, "PUT")
        self.do("/cases/one/versions/2/stubs", {"stub-0-name": "get_feed", "stub-0-text": WORD})
        self.do("/cases/one/versions/3/checks", {"outcomes": "answer"})
        self.do("/v1/cases/one/decisions", {"action": "retire", **WHY})
        revision = self.api.get("/v1/cases/two")["revision"]
        self.do("/cases/two", {"action": "retire", "version": 1, "revision": revision, **WHY})
        self.do("/snapshots", {"alias": "main"})
        self.do("/v1/snapshot-combinations", {"how": "merge", "first": first, "second": "main"})
        self.do("/v1/aliases/main", {"snapshot": first}, "PUT")
        self.do("/v1/aliases/main/rollback")
        self.do(f"/v1/snapshots/{first}/marks", {"kind": "retired", **WHY})
        self.ids |= {"cases": "kept", "snapshots": "main", "aliases": "main"}

    def replay(self):
        answering = threading.Event()
        with scripted_engine(lambda request: answering.wait() and f"No {WORD} here.") as server:
            engine = engine_file(server)
            for prefix in "/v1", "":
                answering.clear()
                run = self.do("/v1/runs", {"set": "main", "candidate": engine})["run_id"]
                self.do(f"{prefix}/runs/{run}/cancel")
                answering.set()
                ended(self.api, run)
                self.do(f"{prefix}/runs/{run}/resume", {})
                ended(self.api, run)
            ended(self.api, self.do("/v1/cases/kept/try", {"candidate": engine})["run_id"])
            form = {"opened": "1", "engine": next(self.api.rows("/v1/engines"))["engine_id"]}
            self.do("/cases/kept/try", form | {"version": 1})
            plan = self.casemill.http.post("/runs/new", data=(form := form | {"set": "main"})).text
            planned = re.search(r'name="planned" value="(\w+)"', plan)[1]
            self.do("/runs/new", form | {"action": "start", "planned": planned})
            shadow = self.do("/v1/shadows", {"name": "next", "engine": engine, "share": 0.1})["shadow_id"]
            self.do("/v1/shadows/next/stop")
        self.rivals = {"run_ids": [run, self.do(f"/v1/runs/{run}/regrade")["run_id"]]}
        for path, reason in ("/v1/candidates/choices", "Too slow"), ("/runs/compare", "Too dear"):
            self.do(path, self.rivals | {"chosen": "none", "reason": reason})
        self.do(f"/v1/runs/{run}/review?everything=true")
        played = self.do("/v1/runs", {"set": "main", "candidate": {"function": "own"}})["run_id"]
        case_id = self.casemill.api.get(f"/v1/runs/{played}/cases")["case_ids"][0]
        self.do(f"/v1/runs/{played}/play", {"case_id": case_id})
        report = self.do("/v1/reports", {"run_id": run})["report_id"]
        self.ids |= {"runs": run, "shadows": shadow, "reports": report}
        for prefix, name in ("/v1", "v1"), ("", "v2"):
            self.do(f"{prefix}/reports/{report}/sign-off")
            self.do(f"{prefix}/releases", {"name": name, "report": report, **WHY})
            self.do(f"{prefix}/releases/{name}/moves", {"state": "canary", "override": "1d", **WHY})
            self.do(f"{prefix}/releases/{name}/rollback", WHY)
            self.do(f"{prefix}/releases/{name}/traffic", {"model": "renamed"})
        self.ids["releases"] = "v1"

    def judges(self):
        said = json.dumps({"evidence": "", "reason": f"No {WORD}.", "verdict": "no"})
        with scripted_engine(lambda request: said) as server:
            self.do("/v1/judges", engine_file(server, name="strict"))
            job = self.do("/v1/judge-jobs", {"kind": "calibrate", "judge": "strict"})["job_id"]
            finished(self.api, job)
            for path in "/v1/judge-jobs", "/judges/jobs":
                scoring = self.do("/v1/judge-jobs", {"kind": "score", "judge": "strict"})["job_id"]
                finished(self.api, scoring)
                self.do(f"{path}/{scoring}/stop")
        opened = {"opened_at": self.casemill.clock().isoformat()}
        engine = next(self.api.rows("/v1/engines"))["engine_id"]
        self.do("/judges/new", opened | {"name": "typed", "engine": engine, "criteria": "Kind"})
        self.do("/judges/typed/calibrations", opened)
        self.api.post(f"/v1/judge-jobs/{next(self.api.rows('/v1/judge-jobs'))['job_id']}/stop")
        self.ids |= {"judges": "strict", "jobs": job}

    def requests(self):
        names, messages = ("queued", "cased", "flagged", "read"), [{"role": "user", "content": WORD}]
        self.api.post(
            "/v1/requests", [{"request_id": n, "session_id": n, "messages": messages} for n in names]
        )
        self.casemill.settle()
        keys = self.casemill.store.lookup("SELECT request_id, trace_key FROM requests", names)
        self.do("/v1/request-actions", {"action": "queue", "trace_keys": [keys["queued"]]})
        self.do("/requests/actions", {"action": "case", "keys": keys["cased"]})
        self.do(f"/requests/{keys['flagged']}/actions", {"action": "flag"})
        self.ids |= dict.fromkeys(("requests", "texts", "sessions"), "read")

    def topics(self):
        one, other = "top_0000000a", "top_0000000b"
        common = {"embedder": "English", "vector": "", "found_at": self.casemill.clock()}
        self.casemill.commit(TopicRow(topic_id=key, number=n, **common) for n, key in enumerate((one, other)))
        for prefix, name, into in ("/v1", "post", other), ("", "mail", ""):
            self.do(f"{prefix}/topics/{one}/name", {"name": name})
            self.do(f"{prefix}/topics/{one}/merge", {"into": into})
        self.ids["topics"] = one

    def leaks(self):
        for prefix, word in ("/v1", "zq7a"), ("", "zq7b"), ("/v1", "zq7c"):
            messages = [{"role": "user", "content": f"{word} {WORD}"}]
            self.api.post("/v1/requests", {"request_id": word, "messages": messages})
            self.casemill.settle()
            self.do(f"{prefix}/leaks", {"id": word, "words": word})
        self.ids["leaks"], first, second = (leak["leak_id"] for leak in self.api.rows("/v1/leaks"))
        self.do(f"/v1/leaks/{first}/decisions", {"action": "reject"})
        self.do(f"/leaks/{second}", {"action": "reject"})

    def administration(self):
        self.ids["erasures"] = self.do("/v1/erasures", {"scope": "request", "id": "last"})["erasure_id"]
        self.ids["history"] = self.api.post("/v1/imports", {})["import_id"]
        self.do(f"/v1/imports/history/{self.ids['history']}/undo", {})
        for path in "/v1/tokens", "/v1/signin-links":
            self.do(path, {"name": "guest", "role": "viewer"})
        self.do("/v1/tokens/guest", method="DELETE")
        for path in "tokens", "links":
            self.do(f"/people/{path}", {"name": "guest", "role": "viewer"})
        self.do("/people/revocations", {"name": "guest"})
        self.do("/v1/dead-letters/redrive")
        self.do("/v1/dead-letters/discard")


@pytest.mark.trial
def test_every_decision_and_every_reply_with_text_is_audited_and_viewers_get_no_text(casemill):
    story = Story(casemill)
    for chapter in story.drift, story.sampling, story.labeling, story.curation, story.replay, story.judges:
        chapter()
    casemill.api.post("/v1/requests", {"request_id": "last", "messages": [{"role": "user", "content": WORD}]})
    casemill.settle()
    story.requests()
    story.leaks()
    story.administration()
    story.topics()
    routes = [(method, route.path, guard) for route, guard in all_routes() for method in route.methods]

    def was_called(method, template):
        pattern = compile_path(template)[0]
        return any(method == how and pattern.match(path.partition("?")[0]) for how, path in story.called)

    writes = [(method, path) for method, path, _ in routes if method != "GET" and path not in NO_DECISIONS]
    assert [each for each in writes if not was_called(*each)] == []

    clients = {role: casemill.client(casemill.token_for(role, role)) for role in Role}
    while WORD not in (lease := clients[Role.LABELER].post("/v1/leases")).text:
        clients[Role.LABELER].post(f"/v1/leases/{lease.json()['lease']['lease_id']}/release?skip=true")
    queries = {"lineage": {"id": story.ids["samples"]}, "changes": {"since": "main"}}
    queries |= {
        "actions": {"action": "queue", "session": "read"},
        "showable": {"task": lease.json()["lease"]["task_id"]},
    }
    queries |= dict.fromkeys(("comparison", "grid"), story.rivals)
    with_text = set()
    for template, guard in ((path, guard) for method, path, guard in routes if method == "GET" and guard):
        path = re.sub(r"(\w+)/{.*?}", lambda match: f"{match[1]}/{story.ids[match[1]]}", template)
        for role in {Role.VIEWER, Role.LABELER, Role.CURATOR}.intersection(guard.roles) or {Role.ADMIN}:
            before = story.audited()
            reply = clients[role].get(path, params=queries.get(path.rpartition("/")[2]))
            assert reply.status_code in (200, 204, 303), (path, role, reply.text)
            if WORD in reply.text:
                with_text.add((role, template))
                assert story.audited() > before, f"{template} shows text to a {role}, unaudited."
    assert {template for role, template in with_text if role is Role.VIEWER} == set()
    assert {template for role, template in with_text if role is Role.LABELER} == {"/labeling"}
    assert len(with_text) >= 14
    assert {row["actor"] for row in casemill.cli("audit", "--action", "task.read", "--json").rows} > {
        "labeler"
    }
