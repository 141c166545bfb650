import threading
from unittest import mock

from casemill.platform.runtime import worker
from tests.support.tools import wait_until


def test_a_worker_that_loses_the_lead_stops_reporting_its_failed_ticks(monkeypatch):
    monkeypatch.setattr(worker, "_FIRST_TICK_PAUSE_SECONDS", 0.001)
    failing = worker.Worker(mock.Mock(tick_seconds=3600), mock.Mock(**{"tick.side_effect": OSError}))
    leads = threading.Event()
    leads.set()
    ticking = threading.Thread(target=failing.tick_until_stopped, args=(leads.is_set, lambda: None))
    ticking.start()
    try:
        assert "periodic work" in str(wait_until(lambda: failing.fault, "the fault to show"))
        leads.clear()
        wait_until(lambda: failing.fault is None, "the fault to go with the lead")
    finally:
        failing.stop()
        ticking.join()
