"""Captures a folder's scenarios, and writes their entries in its expected.json.

python -m tests.support.frameworks.scripts.record ENVIRONMENT FOLDER [SCENARIO...]
"""

import gzip
import json
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from .engine import Handler, question_of, system_of, tools_of
from .plays import BILLING_PROMPT, FOLDERS, PLAYS, SESSION, TENANT, USER

SCRIPTS = Path(__file__).resolve().parent
TOKENS = ("input_tokens", "output_tokens", "cached_tokens")
SWITCHES = {"spans": "USE_OTEL_LITELLM_REQUEST_SPAN", "v2": "LITELLM_OTEL_V2"}
QUIET = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def run(environment, folder, scenario, play):
    """Runs the application, and gives the model's calls and the exports."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as home:
        server.script = [step for _, *steps in play for step in steps]
        server.calls, server.exports = [], {"traces": [], "logs": [], "metrics": []}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
        addresses = (
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            "ANTHROPIC_BASE_URL",
            "LANGFUSE_BASE_URL",
            "LANGSMITH_ENDPOINT",
        )
        env = QUIET | dict.fromkeys(keys, secrets.token_hex(4)) | dict.fromkeys(addresses, base)
        env |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{base}/v1")
        env |= {"HOME": home, "PYTHONPATH": str(SCRIPTS.parent), "OTEL_SERVICE_NAME": "shop"}
        env["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
        env |= {name: "true" for option, name in SWITCHES.items() if option in scenario.split("-")}
        command = [environment / "bin/python", "-m", f"scripts.app_{FOLDERS[folder][0]}", folder, scenario]
        subprocess.run([*command, *(turn[0] for turn in play)], env=env, cwd=home, check=True, timeout=180)
        server.shutdown()
    assert len(server.calls) == len(server.script), f"the model was called {len(server.calls)} times"
    return server.calls, server.exports


def within(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from within(each)


def without_local_paths(export, environment):
    folders = {environment: "/app/.venv", SCRIPTS: "/app", Path(sys.base_prefix) / "lib": "/usr/lib"}
    for message in within(export):
        for field, value in message.ListFields():
            if isinstance(value, str):
                for folder, neutral in folders.items():
                    value = value.replace(str(folder), neutral)
                setattr(message, field.name, value)
    return export


def groups_in(export):
    """The export's lists of spans or of log records."""
    if isinstance(export, ExportLogsServiceRequest):
        return [scope.log_records for each in export.resource_logs for scope in each.scope_logs]
    return [scope.spans for each in export.resource_spans for scope in each.scope_spans]


def only(export, trace_id):
    kept = type(export).FromString(export.SerializeToString())
    for group in groups_in(kept):
        for record in [record for record in group if record.trace_id != trace_id]:
            group.remove(record)
    return kept


def words(text):
    """Text without its punctuation, so that it can be found however often it was escaped."""
    return " " + " ".join(re.findall(r"\w+", re.sub(r"\\+(n|u[0-9a-f]{4})|[^\x00-\x7f]", " ", text))) + " "


def finder(*exports):
    """Tells whether a fact occurs anywhere in the exports' names and values."""
    records = [record for export in exports for group in groups_in(export) for record in group]
    values = [v for r in records for m in within(r) if isinstance(m, AnyValue) for _, v in m.ListFields()]
    texts = [
        v.decode() if isinstance(v, bytes) else str(v) for v in values if isinstance(v, str | bytes | int)
    ]
    whole = words(" ".join([*texts, *(getattr(record, "name", "") for record in records)]))
    return lambda fact: all(
        words(str(each)) in whole for each in (fact if isinstance(fact, list) else [fact])
    )


def entry(folder, question, calls, has, marks_failure):
    listed, lacking = [], []
    for number, call in enumerate(calls):
        system, tools = system_of(call["request"]), tools_of(call["request"])
        agent = "billing" if BILLING_PROMPT in (system or "") else "triage"
        facts = {
            "agent": None if FOLDERS[folder][0] in ("anthropic", "litellm") else agent,
            "model": call["request"]["model"],
            "system": system,
            "tools": [tool["name"] for tool in tools],
        } | dict(zip(TOKENS, call["tokens"], strict=True))
        listed.append(facts)
        sought = facts | {"tool_definitions": [tool["description"] for tool in tools]}
        lacking += [f"calls.{number}.{name}" for name, fact in sought.items() if fact and not has(fact)]
    last, used = calls[-1]["step"], [call for call in calls if call["call"]]
    expected = {
        "user_text": question,
        "answer": last,
        "model_calls": len(calls),
        "tools": [each["call"]["name"] for each in used],
        "failed_tools": [each["call"]["name"] for each in used if each["step"].fails],
        "error": last is None,
    }
    lacking += [
        name for name in ("user_text", "answer", "tools") if expected[name] and not has(expected[name])
    ]
    lacking += ["failed_tools"] if expected["failed_tools"] and not marks_failure else []
    ids = {"session": SESSION, "user": USER, "tenant": TENANT}
    expected |= {name: value if has(value) else None for name, value in ids.items()}
    first = calls[0]["request"]
    lacking += ["history"] if first.get("previous_response_id") else []
    needed = ("user_text", "history", "system")
    expected |= {"model": listed[-1]["model"], "replayable": not any(n.endswith(needed) for n in lacking)}
    expected |= {name: sum(call[name] or 0 for call in listed) or None for name in TOKENS[:2]}
    lacking += [name for name in TOKENS[:2] if any(each.endswith(name) for each in lacking)]
    if (sent := question_of(first)) != question:
        expected["user_text_sent"] = sent
    return {"expected": expected, "calls": listed, "not_in_capture": lacking}


def write(path, export):
    body, packed = export.SerializeToString(), path.with_suffix(".pb.gz")
    for each in (path, packed):
        each.unlink(missing_ok=True)
    path, body = (packed, gzip.compress(body, mtime=0)) if len(body) > 20_000 else (path, body)
    path.write_bytes(body)
    return path.name


def record(environment, folder, scenario):
    play, target = PLAYS[scenario.split("-")[0]], SCRIPTS.parent / folder
    calls, exports = run(environment, folder, scenario, play)
    traces, logs = (
        without_local_paths(kind.FromString(b"".join(exports[signal])), environment)
        for signal, kind in (("traces", ExportTraceServiceRequest), ("logs", ExportLogsServiceRequest))
    )
    spans = sorted((s for group in groups_in(traces) for s in group), key=lambda s: s.start_time_unix_nano)
    # Agent Framework gives the building of a workflow a trace of its own.
    trace_ids = list(dict.fromkeys(span.trace_id for span in spans if span.name != "workflow.build"))
    assert len(trace_ids) == len(play), [(s.trace_id.hex()[:4], s.name) for s in spans]
    target.mkdir(exist_ok=True)
    index = target / "expected.json"
    entries = {e["file"].split(".")[0]: e for e in json.loads(index.read_bytes())} if index.exists() else {}
    for turn, (trace_id, (question, *steps)) in enumerate(zip(trace_ids, play, strict=True), 1):
        name = f"{scenario}{turn}" if len(play) > 1 else scenario
        own, calls = calls[: len(steps)], calls[len(steps) :]
        its_spans, its_logs = only(traces, trace_id), only(logs, trace_id)
        files = {"file": write(target / f"{name}.pb", its_spans)}
        if any(groups_in(its_logs)):
            files["logs"] = write(target / f"{name}.logs.pb", its_logs)
        has = finder(its_spans, its_logs)
        failing = any(span.status.code == span.status.STATUS_CODE_ERROR for span in spans)
        facts = entry(folder, question, own, has, failing or has("is_error") or has("Error"))
        entries[name] = files | {"trace_id": trace_id.hex()} | facts
    index.write_text(json.dumps(list(entries.values()), indent=1) + "\n")


if __name__ == "__main__":
    environment, folder, *scenarios = sys.argv[1:]
    for scenario in scenarios or FOLDERS[folder][1].split():
        record(Path(environment).resolve(), folder, scenario)
