import pkgutil
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from casemill import calls
from tests.support.harness import run_cli

SLOW = [
    "spacy",
    "presidio_analyzer",
    "scipy.special",
    "scipy.stats",
    "onnxruntime",
    "faker",
    "faststream",
]
SERVER = [
    "chdb",
    "clickhouse_connect",
    "fastapi",
    "numpy",
    "casemill.traffic",
    "casemill.review",
    "casemill.release",
]
CALLS = sorted(
    {found.name for found in pkgutil.iter_modules(calls.__path__, "casemill.calls.")}
    - {"casemill.calls.request_tables"}  # imported only to make a table
)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("casemill.cli.main", ["pydantic", "rich", "httpx2", "numpy", *SLOW]),
        ("casemill.client", ["casemill_contracts.api", *SERVER, *SLOW]),
        (", ".join(CALLS), [*SERVER, *SLOW]),
        ("casemill.app", SLOW),
    ],
    ids=["command", "client", "calls", "application"],
)
def test_slow_libraries_load_only_when_they_are_used(module, unwanted):
    code = f"import sys, {module}; print(*(name for name in {unwanted} if name in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_it_says_its_version():
    assert run_cli("--version").out == f"casemill {version('casemill')}\n"


@pytest.mark.parametrize("group", [(), ("tasks",), ("requests",)])
def test_a_list_of_commands_gives_each_a_whole_sentence(group):
    listed = re.split(r"\n  (?=\S)", run_cli(*group, "--help").out.partition("Commands:")[2])[1:]
    assert len(listed) > 5
    assert [each for each in listed if len(each.split()) < 4 or each.rstrip().endswith("...")] == []
