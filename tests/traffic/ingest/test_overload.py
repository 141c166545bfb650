import threading
from concurrent.futures import ThreadPoolExecutor

from casemill.traffic.ingest import body


def test_bodies_do_not_pile_up_behind_a_stalled_transport(casemill, monkeypatch):
    transport, stalled, back = casemill.application.transport, threading.Event(), threading.Event()
    publish = transport.publish

    def slowly(deliveries):
        stalled.set()
        back.wait()
        publish(deliveries)

    def send(request_id):
        record = {"request_id": request_id, "messages": [{"role": "user", "content": "Hello " * 100}]}
        return casemill.http.post("/v1/requests", json=record)

    monkeypatch.setattr(transport, "publish", slowly)
    monkeypatch.setattr(body, "MAX_HELD_BYTES", 1000)
    with ThreadPoolExecutor(1) as sender:
        first = sender.submit(send, "first")
        try:
            assert stalled.wait(120)
            refused = send("second")
        finally:
            back.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
    assert (first.result().status_code, send("second").status_code) == (200, 200)
