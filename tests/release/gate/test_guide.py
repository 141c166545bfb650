"""The release guide from its CI job on, run as it is written. tests/e2e/test_first_hour.py types the rest."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from casemill.demo.engine import scripted_engine
from casemill.platform.settings.replay import ReplaySettings
from tests.support.manual import ROOT, blocks, commands
from tests.support.replay import add_samples
from tests.support.rows import chat

GUIDE = ROOT / "docs/guides/releases.md"


@pytest.mark.trial
def test_the_guides_commands_take_a_release_from_ci_to_a_rollback(casemill, tmp_path, monkeypatch):
    add_samples(casemill, [chat(f"Where is order {number}?") for number in range(75)])
    token = casemill.token_for("ci", "release")
    monkeypatch.chdir(tmp_path)
    with scripted_engine(lambda request: "It ships tomorrow.") as engine:
        guide = tmp_path / GUIDE.name
        guide.write_text(GUIDE.read_text().replace("http://vllm.internal:8000/v1", engine.base_url))
        (settings,), (*files, job) = blocks(guide, "toml"), blocks(guide, "yaml")
        later = "\n".join(each for each in commands(guide) if each.startswith("casemill release "))
        allowed = ReplaySettings(**tomllib.loads(settings)["replay"])
        monkeypatch.setitem(vars(casemill.settings), "replay", allowed)
        for file in files:
            Path(file.split()[1]).write_text(file)
        script = yaml.safe_load(job)[0]["run"].replace("\\\n", "") + later
        for line in script.replace("$RELEASE", "support-1.1").replace("regression", "samples").splitlines():
            if looked_up := re.search(r"\$\(jq -r \.(\w+) (\S+)\)", line):
                line = line.replace(looked_up[0], json.loads(Path(looked_up[2]).read_text())[looked_up[1]])
            printed = casemill.cli(*shlex.split(line)[1:], token=token)
            assert printed.code == 0, (line, printed)
    moves = casemill.api.get("/v1/releases/support-1.1")["moves"]
    assert [move["state"] for move in moves] == ["candidate", "staged", "canary", "production", "retired"]
    assert Path("gate/report.md").read_text().startswith("## PASS: support-v7 against support-v6")
