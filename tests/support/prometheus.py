"""A real Prometheus, and its promtool."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2 as httpx
import yaml

from tests.support.tools import free_port, from_debian, program, wait_until

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"


def promtool():
    """From PATH, or else from Debian, where it has had a package of its own since 13: conda-forge has no build."""
    return shutil.which("promtool") or from_debian("promtool", "prometheus") / "usr/bin/promtool"


@contextmanager
def scraping(urls, folder):
    """Prometheus with our rules, scraping services by name. Yields a function from a query to its result."""
    targets = [
        {"targets": [url.removeprefix("http://")], "labels": {"service": name}} for name, url in urls.items()
    ]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(FOLDER / "rules.yml")],
        "scrape_configs": [{"job_name": "casemill", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus", "prometheus"), f"--web.listen-address={address}", "--log.level=error"]
    with (
        subprocess.Popen([*command, "--config.file=prometheus.yml"], cwd=folder) as server,
        httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60) as http,
    ):

        def query(expression):
            return (
                http.get("/api/v1/query", params={"query": expression})
                .raise_for_status()
                .json()["data"]["result"]
            )

        def scraped():
            try:
                return query("count_over_time(up[1m]) > 1")
            except httpx.HTTPError:
                return False

        try:
            wait_until(scraped, "two scrapes")
            yield query
        finally:
            server.kill()
