import json
import re
import subprocess
from datetime import timedelta

import pytest
import yaml

from casemill.platform.tables.data_quality import DataFault
from tests.support.drift_traffic import START, Mood
from tests.support.prometheus import FOLDER, promtool, scraping
from tests.support.tools import wait_until

ROOT = FOLDER.parents[1]
BOARDS = [json.loads(path.read_text()) for path in (ROOT / "deploy/grafana/dashboards").glob("*.json")]
RULES = [
    rule for group in yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"] for rule in group["rules"]
]


def test_promtool_accepts_the_configuration_and_the_rules_pass_their_tests():
    for command in (["check", "config", "prometheus.yml"], ["test", "rules", "rules_test.yml"]):
        done = subprocess.run([promtool(), *command], cwd=FOLDER, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_each_rule_has_a_test_and_a_runbook_entry():
    tests = (FOLDER / "rules_test.yml").read_text()
    runbook = (ROOT / "docs/reference/operations.md").read_text()
    for rule in RULES:
        assert f"alertname: {rule['alert']}\n" in tests
        assert f"| `{rule['alert']}` |" in runbook


def as_grafana_sends_it(sql):
    sql = re.sub(r"\$__timeFilter\((\w+)\)", r"\1 >= toDateTime(0) AND \1 <= toDateTime(4000000000)", sql)
    chosen = {"series": "live-3600s", "signal": "error", "slice": "tenant=acme"}
    return re.sub(r"\$\{(\w+):sqlstring\}", lambda match: f"'{chosen[match[1]]}'", sql)


@pytest.mark.trial
def test_every_panel_finds_data_and_the_page_fires_in_a_real_prometheus(casemill, feeder, tmp_path):
    broken = Mood(200, rates={"error": 0.6}, where="tenant=acme")
    feeder.imported([Mood(25)], text=True)
    feeder.store([Mood(100)] * 10 + [broken] * 2, origin="live")
    casemill.store.insert([DataFault(kind="rejected", subject="batch", reason="undecodable", at=START)])
    feeder.tick_at(12)
    draws = [draw for draw in casemill.cli("samples", "list", "--json").rows if draw["purpose"] == "estimate"]
    labels = "".join(f"{draw['sample_id']},pass,model-a\n" for draw in draws[:20])
    (tmp_path / "labels.csv").write_text(f"sample_id,label,annotator\n{labels}")
    assert casemill.cli("labels", "import", tmp_path / "labels.csv").code == 0
    casemill.clock.offset += timedelta(minutes=2)
    casemill.tick()

    metrics = casemill.client().get("/metrics").text
    assert "acme" not in metrics
    targets = [(panel["title"], *panel["targets"]) for board in BOARDS for panel in board["panels"]]
    expressions = [target["expr"] for _, target in targets if "expr" in target]
    for expression in (*expressions, *(rule["expr"] for rule in RULES)):
        for name in re.findall(r"casemill_\w+", expression):
            assert f"# TYPE {re.sub('_(bucket|count)$', '', name)} " in metrics

    queries = [(title, target["rawSql"]) for title, target in targets if "rawSql" in target]
    queries += [(each["name"], each["query"]) for board in BOARDS for each in board["templating"]["list"]]
    assert not [title for title, sql in queries if not casemill.store.query(as_grafana_sends_it(sql))]
    with scraping({"embedded": casemill.url}, tmp_path) as query:
        assert not [expression for expression in expressions if not query(expression)]
        firing = wait_until(lambda: query('ALERTS{alertstate="firing"}'), "a rule to fire")
        assert [each["metric"]["alertname"] for each in firing] == ["CasemillDriftPage"]
