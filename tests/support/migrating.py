"""A process that migrates a store, and can be killed before any one of its writes."""

import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

from casemill.platform.db.connection import Pool
from casemill.platform.db.migrate import migrate
from casemill.platform.db.store import Store
from casemill.platform.settings.settings import Settings


def start(settings, folder, *, killed_after=-1):
    """It prints a line once it is connected, and begins when its input is closed."""
    arguments = [settings.data_dir, settings.clickhouse.url or "", folder, str(killed_after)]
    return subprocess.Popen(
        [sys.executable, "-m", __name__, *arguments],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


if __name__ == "__main__":
    data_dir, url, folder, killed_after = sys.argv[1:]
    pool = Pool(Settings(data_dir=data_dir, clickhouse={"url": url or None}))
    writes, writing = itertools.count(), pool.writing

    def writing_unless_killed():
        if next(writes) == int(killed_after):
            os.kill(os.getpid(), signal.SIGKILL)
        return writing()

    pool.writing = writing_unless_killed
    print(flush=True)
    sys.stdin.read()
    migrate(Store(pool, ()), Path(folder))
    pool.close()
