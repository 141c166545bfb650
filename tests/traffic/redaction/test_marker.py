import logging
import os
import re
import tempfile
from pathlib import Path

import pytest

from casemill.traffic.assembly.tables import RequestRow
from casemill.traffic.redaction.tables.samples import SampleRow
from tests.support.marker import MARKER, WORD, holds_marker, plant, planted_lines
from tests.support.privacy import failing_on


@pytest.mark.trial
@pytest.mark.embedded
def test_a_marker_in_every_field_and_error_path_is_found_nowhere(
    casemill, tmp_path, caplog, capfd, monkeypatch
):
    # The test's own client, and the access log, which is off until pytest hangs its handler on it.
    for name in "httpx2", "httpcore2", "uvicorn.access":
        caplog.set_level(logging.CRITICAL, name)
    caplog.set_level(logging.DEBUG)
    temporary = []
    unlink = os.unlink

    def read_then_unlink(path, *arguments, **options):
        if str(path).startswith(tempfile.gettempdir()) and Path(path).is_file():
            temporary.append(Path(path).read_bytes())
        unlink(path, *arguments, **options)

    monkeypatch.setattr("os.unlink", read_then_unlink)
    monkeypatch.setattr("os.remove", read_then_unlink)

    replies = plant(casemill.http)
    (file := tmp_path / "planted.jsonl").write_bytes(planted_lines())
    printed = casemill.cli("run", file, "--app", "imported")
    with failing_on("Fails", ValueError):
        replies.append(
            casemill.http.post(
                "/v1/requests", json={"messages": [{"role": "user", "content": f"Fails on {MARKER}"}]}
            )
        )
    casemill.settle()
    requests = casemill.store.where(RequestRow, "origin = 'live' AND unreplayable != 'no_content'")
    added = [
        casemill.cli("samples", "add", "--app", app, *(row.request_id for row in requests if row.app == app))
        for app in {row.app for row in requests}
    ]
    casemill.clock.advance(days=2)
    casemill.tick()

    assert [each.err for each in (printed, *added) if each.code] == []
    assert len(requests) > 30
    assert len(casemill.store.where(SampleRow)) > 30
    assert {reply.status_code for reply in replies} >= {200, 400, 401, 404, 415}
    assert max(reply.status_code for reply in replies) < 500
    places = {
        "tables": casemill.everything_stored(),
        "replies": "".join(f"{reply.headers}{reply.text}" for reply in replies),
        "commands": printed.err + casemill.cli("samples", "export").out,
        "logs": caplog.text + "".join(capfd.readouterr()),
        "spans": "".join(span.to_json() for span in casemill.spans.get_finished_spans()),
        "metrics": casemill.http.get("/metrics").text,
        "temporary files": b"".join(temporary),
        "data folder": b"".join(_read(path) for path in casemill.settings.data_dir.rglob("*")),
    }
    assert "fragment_stored" in places["tables"]
    assert all(places.values())
    assert {name: _around(data) for name, data in places.items() if holds_marker(data)} == {}


def _read(path):
    """The engine removes files as it merges them."""
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _around(data):
    return re.findall(f"(?i).{{0,60}}{WORD}.{{0,30}}", str(data))[:8]
