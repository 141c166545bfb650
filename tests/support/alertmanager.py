"""A real Alertmanager on loopback, alone in its cluster."""

import shutil
import subprocess
from pathlib import Path

import httpx2 as httpx
import yaml

from tests.support.tools import ON_LOOPBACK, free_port, from_debian, wait_for_port


def _program(folder):
    """From PATH, or else Debian's, made to look for its templates beside it since it is not installed."""
    if found := shutil.which("alertmanager") or shutil.which("prometheus-alertmanager"):
        return found
    unpacked, copy = from_debian("prometheus-alertmanager"), Path(folder, "alertmanager")
    program = (unpacked / "usr/bin/prometheus-alertmanager").read_bytes()
    copy.write_bytes(program.replace(b"/usr/share/prometheus/", b"usr//share/prometheus/"))
    copy.chmod(0o700)
    Path(folder, "usr").symlink_to(unpacked / "usr")
    return copy


class Alertmanager:
    def __init__(self, folder, config):
        folder.mkdir(exist_ok=True)
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        self._folder, self._program, self._port = folder, _program(folder), free_port()
        self.url = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        options = ["--config.file=alertmanager.yml", "--storage.path=data", "--log.level=error"]
        network = [f"--web.listen-address=127.0.0.1:{self._port}", "--cluster.listen-address="]
        self._process = subprocess.Popen([self._program, *options, *network], cwd=self._folder)
        wait_for_port(self._process, self._port)
        return self

    def __exit__(self, *error):
        """It is killed, and so forgets both its alerts and whom it has told."""
        self._process.kill()
        self._process.wait()

    def firing(self):
        return httpx.get(f"{self.url}/api/v2/alerts", timeout=60, **ON_LOOPBACK).raise_for_status().json()
