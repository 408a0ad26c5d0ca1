# Prometheus alert rules. Name this file under `rule_files`. Its tests are in alerts.test.yaml.
#
# A pipeline's rule takes the highest value among a job's processes, leaving out those whose database is away.
# If none is left, the last value holds for 3 minutes, so that a restart or a failed scrape does not reset `for`.
groups:
  - name: connector
    rules:
      - alert: ConnectorDeadLetters
        expr: |
          last_over_time(max by (job, pipeline) (
            connector_records{state="dead"}
            unless on (job, instance) connector_store_up == 0
          )[3m:30s]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has {{ $value }} dead letters"
          description: They are not delivered until somebody fixes them. Open Dead letters in the Admin UI.

      - alert: ConnectorLastingFault
        expr: |
          last_over_time(max by (job, pipeline) (
            connector_fault * ignoring (category) group_left () (1 - connector_paused)
            unless on (job, instance) connector_store_up == 0
          )[3m:30s]) == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }} has been held up for 15 minutes"
          description: Nothing is lost. The overview in the Admin UI gives the cause and the fix.

      - alert: ConnectorQuietSource
        expr: |
          last_over_time(max by (job, pipeline) (
            connector_quiet * (1 - connector_paused)
            unless on (job, instance) connector_store_up == 0
          )[3m:30s]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }} has had nothing new for longer than its quiet_after"
          description: Look at its refused requests or its fetch runs, and ask the source.

      - alert: ConnectorOldBacklog
        expr: |
          last_over_time(max by (job, pipeline) (
            connector_oldest_pending_seconds * (1 - connector_paused)
            unless on (job, instance) connector_store_up == 0
          )[3m:30s]) > 3600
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
          description: Webhooks get 503 meanwhile, and the other gauges are missing or out of date.

      - alert: ConnectorCannotStore
        expr: connector_store_writable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its database"
          description: Senders get 503 meanwhile. See that the database's disk has room.

      # The targets that are Connector's. One that has answered is remembered for as long as it stays down.
      # One that has never answered cannot be told from any other, so this assumes its job is named `connector`.
      - record: connector:process
        expr: |
          group by (job, instance) (
            connector_store_up
            or up{job="connector"}
            or up == 0 and on (job, instance) (
              last_over_time(connector_store_up[1d]) or last_over_time(connector:process[1d])
            )
          )

      # 1. A target is down: fires until it answers or is removed.
      # 2. A job has fewer processes than usual: fires for up to an hour. Drop this line if you autoscale.
      # 3. A job has none left: fires for a day.
      - alert: ConnectorProcessGone
        expr: |
          up == 0 and on (job, instance) connector:process
          or count by (job) (connector:process) < quantile_over_time(0.5, count by (job) (connector:process)[2h:1m])
          or group by (job) (last_over_time(connector:process[1d])) unless on (job) connector:process
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ or $labels.instance \"A process\" }} of job {{ $labels.job }} is gone"
          description: Check that it runs, that service discovery lists it, and that the scrape has the right token.
