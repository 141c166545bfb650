import shutil
import subprocess
import sys

import pytest

from tests.support.deployment import ROOT

# The part of the image's own configuration that ours is merged into.
STOCK = """<clickhouse><logger>
    <level>trace</level><log>{0}/server.log</log><errorlog>{0}/server.err.log</errorlog><async>0</async>
</logger></clickhouse>"""

FAIL = """
import chdb, contextlib, sys
engine = chdb.connect(f"file:{sys.argv[1]}/data?config-file={sys.argv[1]}/config.xml")
with contextlib.suppress(RuntimeError):
    engine.query("SELECT toInt8('ann@example.org')")
engine.close()
"""


@pytest.mark.parametrize(("ours", "logs"), [(False, 2), (True, 0)])
def test_a_failed_query_leaves_its_values_in_no_log(tmp_path, ours, logs):
    (tmp_path / "config.xml").write_text(STOCK.format(tmp_path))
    (tmp_path / "config.d").mkdir()
    if ours:
        shutil.copy(ROOT / "deploy/clickhouse/server.xml", tmp_path / "config.d")
    subprocess.run([sys.executable, "-c", FAIL, tmp_path], check=True, capture_output=True)
    assert sum("ann@example.org" in log.read_text() for log in tmp_path.glob("*.log")) == logs
