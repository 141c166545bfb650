# Each rule has an entry in the runbook in docs/reference/operations.md.
groups:
  # An incident is known by its id alone, since its signal can change. It goes on firing while Casemill cannot be read.
  - name: casemill-incidents
    interval: 5s
    rules:
      - alert: CasemillDriftPage
        expr: >-
          max by (alert_id) (casemill_drift_incident{state="page"})
          or (max by (alert_id) (ALERTS{alertname="CasemillDriftPage"}) unless on () casemill_drift_incidents)
        labels: {severity: page}
        annotations:
          summary: "Drift alert {{ $labels.alert_id }} is confirmed, and nobody has acknowledged it."
          signal: >-
            {{ with printf "casemill_drift_incident{alert_id=%q}" $labels.alert_id | query }}{{ . | first | label "signal" }}{{ end }}
      - alert: CasemillDriftWarning
        expr: >-
          max by (alert_id) (casemill_drift_incident{state="warn"})
          or (max by (alert_id) (ALERTS{alertname="CasemillDriftWarning"}) unless on () casemill_drift_incidents)
        labels: {severity: warn}
        annotations:
          summary: "Drift alert {{ $labels.alert_id }} warns; later traffic has not confirmed it yet."
          signal: >-
            {{ with printf "casemill_drift_incident{alert_id=%q}" $labels.alert_id | query }}{{ . | first | label "signal" }}{{ end }}
  - name: casemill-drift
    rules:
      - alert: CasemillDriftOverdue
        expr: max(casemill_drift_overdue_seconds) > 1800
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "A drift window should have closed over 30 minutes ago."
      - alert: CasemillWebhookFailing
        expr: max by (receiver) (casemill_drift_undelivered_seconds) > 300
        labels: {severity: page}
        annotations:
          summary: "Drift alerts are not reaching the receiver {{ $labels.receiver }}."
      - alert: CasemillReceiverFailing
        expr: max by (receiver) (casemill_drift_receiver_failing) > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "The receiver {{ $labels.receiver }}, or a member of its cluster, keeps failing."
  - name: casemill-pipeline
    rules:
      - alert: CasemillDown
        # A stopped container leaves DNS, and so has no `up` at all. Other services show as a backlog.
        expr: >-
          up{job="casemill"} == 0
          or (
            absent(up{job="casemill", service="console"})
            or absent(up{job="casemill", service="ingest"})
            or absent(up{job="casemill", service="drift"})
          ) unless on () up{job="casemill", service="embedded"}
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A Casemill process does not answer."
      - alert: CasemillRawRecordsAging
        expr: max by (step) (casemill_oldest_unread_seconds{topic="casemill.raw"}) > 1800
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Raw records have waited over 30 minutes for redaction, and expire after 24 hours."
      - alert: CasemillBacklog
        expr: max by (step, topic) (casemill_oldest_unread_seconds{topic!="casemill.raw"}) > 1800
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.step }} is over 30 minutes behind."
      # Not increase(), which misses a counter's first value.
      - alert: CasemillRecordsLost
        expr: >-
          casemill_lost_records_total > 0
          unless casemill_lost_records_total == casemill_lost_records_total offset 30m
        labels: {severity: page}
        annotations:
          summary: "Records expired before {{ $labels.step }} read them."
      - alert: CasemillDeadLetters
        expr: >-
          casemill_dead_letters_total > 0
          unless casemill_dead_letters_total == casemill_dead_letters_total offset 30m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.step }} has set records aside."
      - alert: CasemillStepFailing
        expr: sum by (step) (increase(casemill_step_errors_total[5m])) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.step }} keeps failing."
      - alert: CasemillSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(casemill_freshness_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warn}
        annotations:
          summary: "Requests take over a minute to become queryable."
      - alert: CasemillNoTraffic
        expr: >-
          sum(increase(casemill_freshness_seconds_count[30m])) == 0
          and sum(increase(casemill_freshness_seconds_count[1h] offset 30m)) > 100
        labels: {severity: warn}
        annotations:
          summary: "No live request has arrived for 30 minutes."
