import gc

from casemill.platform.db import mutations


def test_a_list_that_is_left_early_does_not_keep_replaced_parts_on_the_disk(casemill, monkeypatch):
    monkeypatch.setattr(mutations, "_OLD_PARTS_SECONDS", 30)
    casemill.store.execute(
        "INSERT INTO audit (at, actor, role, action, subject) "
        "SELECT now64(6), 'ann', 'admin', 'request.read', repeat(toString(number), 20) FROM numbers(300000)"
    )
    gc.disable()  # as on an idle server
    try:
        assert "The first 50 rows" in casemill.cli("audit").err
        casemill.store.execute("OPTIMIZE TABLE audit FINAL")
        mutations.wait_for_old_parts(casemill.store, ["audit"])
    finally:
        gc.enable()
