"""Stands in for `docker` in the backup scripts. SQL goes to a real engine, and `migrate` is the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener


def install(folder, clickhouse_url, clickhouse_folder):
    """The variables under which scripts find it, and a function that gives the calls so far."""
    folder.mkdir()
    program, calls = folder / "docker", folder / "calls"
    program.write_text(
        f'#!/bin/sh\nexec {sys.executable} -P {__file__} {clickhouse_url} {clickhouse_folder} {calls} "$@"\n'
    )
    program.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}, lambda: list(
        map(json.loads, calls.read_text().splitlines())
    )


def main(url, folder, calls, *arguments):
    with Path(calls).open("a") as log:
        print(json.dumps(arguments), file=log)
    match arguments:
        case [
            "compose",
            "exec",
            "-T",
            "--user",
            "clickhouse",
            "clickhouse",
            "clickhouse-client",
            "--query",
            sql,
        ]:
            if os.environ.get("CASEMILL_TEST_ENGINE") == "oldest":
                sql = sql.removesuffix(" SYNC")  # in chDB 3, such a DROP never returns
            try:
                sys.stdout.buffer.write(build_opener(ProxyHandler({})).open(url, sql.encode()).read())
            except HTTPError as error:
                return error.read().decode()
        case ["compose", "exec", "-T", "--user", "clickhouse", "clickhouse", *command]:
            return subprocess.call([each.replace("/var/lib/clickhouse", folder) for each in command])
        case ["compose", "run", "--rm", "-T", "--env", variable, "migrate"]:
            return subprocess.call(["env", variable, sys.executable, "-m", "casemill", "migrate"])
        case ["compose", "stop" | "up", *_] | ["compose", "exec", "-T", "kafka", *_]:
            pass
        case _:
            return f"Not a call that the scripts should make: {arguments}"
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
