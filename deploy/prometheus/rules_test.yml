# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]

tests:
  # It warns at 2m, pages at 5m, changes its headline at 8m, cannot be read from 11m to 21m, and ends at 24m.
  - interval: 1m
    input_series:
      - {series: 'casemill_drift_incident{alert_id="a1", state="warn", signal="latency"}', values: _x2 1x2 stale}
      - {series: 'casemill_drift_incident{alert_id="a1", state="page", signal="latency"}', values: _x5 1x2 stale}
      - {series: 'casemill_drift_incident{alert_id="a1", state="page", signal="error"}', values: _x8 1x2 stale _x9 1x2 stale}
      - {series: 'casemill_drift_incident{alert_id="a2", state="acknowledged", signal="cost"}', values: 1x10 stale}
      - {series: 'casemill_drift_incident{alert_id="a3", state="muted", signal="cost"}', values: 1x10 stale}
      - {series: 'casemill_drift_incidents', values: 2x1 3x8 stale _x9 1x2 0x10}
    alert_rule_test:
      - {alertname: CasemillDriftPage, eval_time: 4m}
      - alertname: CasemillDriftWarning
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warn, alert_id: a1}
            exp_annotations: {summary: "Drift alert a1 warns; later traffic has not confirmed it yet.", signal: latency}
      - {alertname: CasemillDriftWarning, eval_time: 5m}
      - alertname: CasemillDriftPage
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: page, alert_id: a1}
            exp_annotations: {summary: "Drift alert a1 is confirmed, and nobody has acknowledged it.", signal: latency}
      - alertname: CasemillDriftPage
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page, alert_id: a1}
            exp_annotations: {summary: "Drift alert a1 is confirmed, and nobody has acknowledged it.", signal: error}
      - alertname: CasemillDriftPage
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, alert_id: a1}
            exp_annotations: {summary: "Drift alert a1 is confirmed, and nobody has acknowledged it.", signal: ""}
      - {alertname: CasemillDriftPage, eval_time: 24m}
  - interval: 1m
    input_series:
      - {series: 'casemill_drift_overdue_seconds', values: 0+60x40}
    alert_rule_test:
      - {alertname: CasemillDriftOverdue, eval_time: 30m}
      - alertname: CasemillDriftOverdue
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warn}
            exp_annotations: {summary: "A drift window should have closed over 30 minutes ago."}
  - interval: 1m
    input_series:
      - {series: 'casemill_drift_undelivered_seconds{receiver="oncall"}', values: 0+60x40}
      - {series: 'casemill_drift_receiver_failing{receiver="oncall"}', values: 1x40}
      - {series: 'casemill_drift_receiver_failing{receiver="chat"}', values: 1x3 0x36}
    alert_rule_test:
      - {alertname: CasemillWebhookFailing, eval_time: 5m}
      - alertname: CasemillWebhookFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: page, receiver: oncall}
            exp_annotations: {summary: "Drift alerts are not reaching the receiver oncall."}
      - {alertname: CasemillReceiverFailing, eval_time: 9m}
      - alertname: CasemillReceiverFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warn, receiver: oncall}
            exp_annotations: {summary: "The receiver oncall, or a member of its cluster, keeps failing."}
  - interval: 1m
    input_series:
      - {series: 'up{job="casemill", service="drift"}', values: 1x10 0x30}
      - {series: 'up{job="casemill", service="console"}', values: 1x10 stale}
      - {series: 'up{job="casemill", service="ingest"}', values: 1x40}
    alert_rule_test:
      - {alertname: CasemillDown, eval_time: 12m}
      - alertname: CasemillDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: page, job: casemill, service: drift}
            exp_annotations: {summary: "A Casemill process does not answer."}
          - exp_labels: {severity: page, job: casemill, service: console}
            exp_annotations: {summary: "A Casemill process does not answer."}
  - interval: 1m
    input_series:
      - {series: 'up{job="casemill", service="embedded"}', values: 1x40}
    alert_rule_test:
      - {alertname: CasemillDown, eval_time: 20m}
  - interval: 1m
    input_series:
      - {series: 'casemill_oldest_unread_seconds{step="redaction", topic="casemill.raw"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: CasemillRawRecordsAging, eval_time: 30m}
      - alertname: CasemillRawRecordsAging
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: page, step: redaction}
            exp_annotations: {summary: "Raw records have waited over 30 minutes for redaction, and expire after 24 hours."}
  - interval: 1m
    input_series:
      - {series: 'casemill_oldest_unread_seconds{step="assembly", topic="casemill.redacted"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: CasemillBacklog, eval_time: 30m}
      - alertname: CasemillBacklog
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warn, step: assembly, topic: casemill.redacted}
            exp_annotations: {summary: "assembly is over 30 minutes behind."}
  - interval: 1m
    input_series:
      - {series: 'casemill_lost_records_total{step="redaction", topic="casemill.raw"}', values: _x5 7x60}
    alert_rule_test:
      - {alertname: CasemillRecordsLost, eval_time: 50m}
      - alertname: CasemillRecordsLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, step: redaction, topic: casemill.raw}
            exp_annotations: {summary: "Records expired before redaction read them."}
  - interval: 1m
    input_series:
      - {series: 'casemill_dead_letters_total{step="assembly", reason="ValidationError"}', values: _x5 1x60}
    alert_rule_test:
      - {alertname: CasemillDeadLetters, eval_time: 50m}
      - alertname: CasemillDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warn, step: assembly, reason: ValidationError}
            exp_annotations: {summary: "assembly has set records aside."}
  - interval: 1m
    input_series:
      - {series: 'casemill_step_errors_total{step="sampling"}', values: 0+2x40}
      - {series: 'casemill_step_errors_total{step="gate"}', values: 0x12 1x28}
    alert_rule_test:
      - {alertname: CasemillStepFailing, eval_time: 5m}
      - alertname: CasemillStepFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, step: sampling}
            exp_annotations: {summary: "sampling keeps failing."}
  - interval: 1m
    input_series:
      - {series: 'casemill_freshness_seconds_bucket{le="60"}', values: 0+90x40}
      - {series: 'casemill_freshness_seconds_bucket{le="300"}', values: 0+100x40}
      - {series: 'casemill_freshness_seconds_bucket{le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: CasemillSlow, eval_time: 10m}
      - alertname: CasemillSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warn}
            exp_annotations: {summary: "Requests take over a minute to become queryable."}
  - interval: 1m
    input_series:
      - {series: 'casemill_freshness_seconds_count', values: 0+10x60 600x60}
    alert_rule_test:
      - {alertname: CasemillNoTraffic, eval_time: 70m}
      - alertname: CasemillNoTraffic
        eval_time: 95m
        exp_alerts:
          - exp_labels: {severity: warn}
            exp_annotations: {summary: "No live request has arrived for 30 minutes."}
