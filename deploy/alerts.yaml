# Prometheus alert rules. Name this file under `rule_files`.
# Every process reports the same gauges, so each rule takes the highest.
groups:
  - name: connector
    rules:
      - alert: ConnectorDeadLetters
        expr: max by (pipeline) (connector_records{state="dead"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has {{ $value }} dead letters"
          description: They are not delivered until somebody mends them. Open Dead letters in the Admin UI.

      - alert: ConnectorLastingFault
        expr: max by (pipeline) (connector_fault) == 1 unless on (pipeline) connector_paused == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} has been held up for 15 minutes"
          description: Nothing is lost. The overview in the Admin UI gives the cause and the mend.

      - alert: ConnectorQuietSource
        expr: max by (pipeline) (connector_quiet) == 1 unless on (pipeline) connector_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has had nothing new for longer than its quiet_after"
          description: Look at its refused requests or its fetch runs, and ask the source.

      - alert: ConnectorOldBacklog
        expr: max by (pipeline) (connector_oldest_pending_seconds) > 3600 unless on (pipeline) connector_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A record of {{ $labels.pipeline }} has waited for over an hour"
          description: Check that a push worker is running, or raise the batch size.

      - alert: ConnectorStoreDown
        expr: connector_store_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"
          description: Webhooks get 503 meanwhile, and the other gauges are out of date.
