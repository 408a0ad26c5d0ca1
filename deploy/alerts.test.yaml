# Unit tests of alerts.yaml, run by scripts/check-alerts.
# Samples are a minute apart: `1x9` is ten of them, `stale` ends a series and `_` is a missed one.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: two processes give one alert, which waits and then ends
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="dead"}
        values: 3x20 0x9
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 1x20 0x9
      - series: connector_quiet{job="ingest", instance="a", pipeline="orders"}
        values: 1x20 0x9
      - series: connector_oldest_pending_seconds{job="ingest", instance="a", pipeline="orders"}
        values: 4000x20 0x9
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x30
      - series: connector_records{job="ingest", instance="b", pipeline="orders", state="dead"}
        values: 3x20 0x9
      - series: connector_fault{job="ingest", instance="b", pipeline="orders", category="configuration"}
        values: 1x20 0x9
      - series: connector_quiet{job="ingest", instance="b", pipeline="orders"}
        values: 1x20 0x9
      - series: connector_oldest_pending_seconds{job="ingest", instance="b", pipeline="orders"}
        values: 4000x20 0x9
      - series: connector_paused{job="ingest", instance="b", pipeline="orders"}
        values: 0x30
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 4m, alertname: ConnectorDeadLetters, exp_alerts: [] }
      - { eval_time: 4m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 4m, alertname: ConnectorOldBacklog, exp_alerts: [] }
      - eval_time: 5m
        alertname: ConnectorDeadLetters
        exp_alerts:
          - &dead
            exp_labels: { job: ingest, pipeline: orders, severity: warning }
            exp_annotations:
              summary: orders has 3 dead letters
              description: They are not delivered until somebody fixes them. Open Dead letters in the Admin UI.
      - eval_time: 5m
        alertname: ConnectorQuietSource
        exp_alerts:
          - &quiet
            exp_labels: { job: ingest, pipeline: orders, severity: warning }
            exp_annotations:
              summary: orders has had nothing new for longer than its quiet_after
              description: Look at its refused requests or its fetch runs, and ask the source.
      - eval_time: 5m
        alertname: ConnectorOldBacklog
        exp_alerts:
          - &backlog
            exp_labels: { job: ingest, pipeline: orders, severity: warning }
            exp_annotations:
              summary: A record of orders has waited for over an hour
              description: Check that a push worker is running, or raise the batch size.
      - { eval_time: 14m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - eval_time: 15m
        alertname: ConnectorLastingFault
        exp_alerts:
          - &fault
            exp_labels: { job: ingest, pipeline: orders, severity: critical }
            exp_annotations:
              summary: orders has been held up for 15 minutes
              description: Nothing is lost. The overview in the Admin UI gives the cause and the fix.
      - { eval_time: 21m, alertname: ConnectorDeadLetters, exp_alerts: [] }
      - { eval_time: 21m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - { eval_time: 21m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 21m, alertname: ConnectorOldBacklog, exp_alerts: [] }

  - name: a healthy pipeline
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="dead"}
        values: 0x30
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="delivered"}
        values: 9x30
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 0x30
      - series: connector_quiet{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_oldest_pending_seconds{job="ingest", instance="a", pipeline="orders"}
        values: 3600x30
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x30
      - series: up{job="ingest", instance="a"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 20m, alertname: ConnectorDeadLetters, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorOldBacklog, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorStoreDown, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorProcessGone, exp_alerts: [] }

  - name: a pause silences all but dead letters, until it ends
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="dead"}
        values: 3x30
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 1x30
      - series: connector_quiet{job="ingest", instance="a", pipeline="orders"}
        values: 1x30
      - series: connector_oldest_pending_seconds{job="ingest", instance="a", pipeline="orders"}
        values: 4000x30
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 1x20 0x9
    alert_rule_test:
      - { eval_time: 20m, alertname: ConnectorDeadLetters, exp_alerts: [*dead] }
      - { eval_time: 20m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorOldBacklog, exp_alerts: [] }
      - { eval_time: 26m, alertname: ConnectorQuietSource, exp_alerts: [*quiet] }
      - { eval_time: 26m, alertname: ConnectorOldBacklog, exp_alerts: [*backlog] }

  - name: a pause of another pipeline, or in another job, silences nothing
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="dead"}
        values: 3x30
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 1x30
      - series: connector_quiet{job="ingest", instance="a", pipeline="orders"}
        values: 1x30
      - series: connector_oldest_pending_seconds{job="ingest", instance="a", pipeline="orders"}
        values: 4000x30
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_paused{job="ingest", instance="a", pipeline="refunds"}
        values: 1x30
      - series: connector_paused{job="staging", instance="a", pipeline="orders"}
        values: 1x30
      - series: connector_store_up{job="staging", instance="a"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: ConnectorDeadLetters, exp_alerts: [*dead] }
      - { eval_time: 20m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }
      - { eval_time: 20m, alertname: ConnectorQuietSource, exp_alerts: [*quiet] }
      - { eval_time: 20m, alertname: ConnectorOldBacklog, exp_alerts: [*backlog] }

  - name: a fault that changes category keeps its clock
    interval: 1m
    input_series:
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="transient"}
        values: 1x7 0x22
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 0x7 1x22
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 15m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }

  - name: a fault that only one process has
    interval: 1m
    input_series:
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 0x30
      - series: connector_fault{job="ingest", instance="b", pipeline="orders", category="configuration"}
        values: 1x30
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_paused{job="ingest", instance="b", pipeline="orders"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 15m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }

  - name: a fault that clears starts its clock again
    interval: 1m
    input_series:
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 1x9 0 1x19
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 25m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - { eval_time: 26m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }

  - name: a stale pause silences nothing
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="a", pipeline="orders", state="dead"}
        values: 3x30
      - series: connector_fault{job="ingest", instance="a", pipeline="orders", category="configuration"}
        values: 1x30
      - series: connector_quiet{job="ingest", instance="a", pipeline="orders"}
        values: 1x30
      - series: connector_oldest_pending_seconds{job="ingest", instance="a", pipeline="orders"}
        values: 4000x30
      - series: connector_paused{job="ingest", instance="a", pipeline="orders"}
        values: 0x30
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x30
      - series: connector_paused{job="ingest", instance="b", pipeline="orders"}
        values: 1x30
      - series: connector_store_up{job="ingest", instance="b"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 20m, alertname: ConnectorDeadLetters, exp_alerts: [*dead] }
      - { eval_time: 20m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }
      - { eval_time: 20m, alertname: ConnectorQuietSource, exp_alerts: [*quiet] }
      - { eval_time: 20m, alertname: ConnectorOldBacklog, exp_alerts: [*backlog] }

  - name: stale gauges raise nothing
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="b", pipeline="orders", state="dead"}
        values: 3x30
      - series: connector_fault{job="ingest", instance="b", pipeline="orders", category="configuration"}
        values: 1x30
      - series: connector_quiet{job="ingest", instance="b", pipeline="orders"}
        values: 1x30
      - series: connector_oldest_pending_seconds{job="ingest", instance="b", pipeline="orders"}
        values: 4000x30
      - series: connector_paused{job="ingest", instance="b", pipeline="orders"}
        values: 0x30
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1 0x29
    alert_rule_test:
      - { eval_time: 5m, alertname: ConnectorDeadLetters, exp_alerts: [] }
      - { eval_time: 5m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 5m, alertname: ConnectorOldBacklog, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorDeadLetters, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorLastingFault, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorQuietSource, exp_alerts: [] }
      - { eval_time: 20m, alertname: ConnectorOldBacklog, exp_alerts: [] }

  - name: a short loss of the database resets nothing
    interval: 1m
    input_series:
      - series: connector_records{job="ingest", instance="b", pipeline="orders", state="dead"}
        values: 3x12 stale _ 3x15
      - series: connector_fault{job="ingest", instance="b", pipeline="orders", category="configuration"}
        values: 1x12 stale _ 1x15
      - series: connector_quiet{job="ingest", instance="b", pipeline="orders"}
        values: 1x12 stale _ 1x15
      - series: connector_oldest_pending_seconds{job="ingest", instance="b", pipeline="orders"}
        values: 4000x12 stale _ 4000x15
      - series: connector_paused{job="ingest", instance="b", pipeline="orders"}
        values: 0x12 stale _ 0x15
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1x12 0 0 1x15
    alert_rule_test:
      - { eval_time: 14m, alertname: ConnectorStoreDown, exp_alerts: [] }
      - { eval_time: 15m, alertname: ConnectorDeadLetters, exp_alerts: [*dead] }
      - { eval_time: 15m, alertname: ConnectorLastingFault, exp_alerts: [*fault] }
      - { eval_time: 15m, alertname: ConnectorQuietSource, exp_alerts: [*quiet] }
      - { eval_time: 15m, alertname: ConnectorOldBacklog, exp_alerts: [*backlog] }

  - name: one process loses its database and reports nothing else
    interval: 1m
    input_series:
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x30
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1x4 0x9 1x15
      - series: up{job="ingest", instance="a"}
        values: 1x30
      - series: up{job="ingest", instance="b"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 6m, alertname: ConnectorStoreDown, exp_alerts: [] }
      - eval_time: 7m
        alertname: ConnectorStoreDown
        exp_alerts:
          - &store
            exp_labels: { job: ingest, instance: b, severity: critical }
            exp_annotations:
              summary: b cannot reach its database
              description: Webhooks get 503 meanwhile, and the other gauges are missing or out of date.
      - { eval_time: 14m, alertname: ConnectorProcessGone, exp_alerts: [] }
      - { eval_time: 15m, alertname: ConnectorStoreDown, exp_alerts: [] }

  - name: a disk fills up, and is given room
    interval: 1m
    input_series:
      - series: connector_store_writable{job="ingest", instance="a"}
        values: 1x4 0x9 1x15
    alert_rule_test:
      - { eval_time: 6m, alertname: ConnectorCannotStore, exp_alerts: [] }
      - eval_time: 7m
        alertname: ConnectorCannotStore
        exp_alerts:
          - exp_labels: { job: ingest, instance: a, severity: critical }
            exp_annotations:
              summary: a cannot write to its database
              description: Senders get 503 meanwhile. See that the database's disk has room.
      - { eval_time: 15m, alertname: ConnectorCannotStore, exp_alerts: [] }

  - name: one process of two stops answering, and comes back
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x9 0x9 1x9
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x9 stale _x9 1x9
      - series: up{job="ingest", instance="b"}
        values: 1x30
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 12m, alertname: ConnectorProcessGone, exp_alerts: [] }
      - eval_time: 13m
        alertname: ConnectorProcessGone
        exp_alerts:
          - &down
            exp_labels: { job: ingest, instance: a, severity: critical }
            exp_annotations:
              summary: a of job ingest is gone
              description: Check that it runs, that service discovery lists it, and that the scrape has the right token.
      - { eval_time: 20m, alertname: ConnectorProcessGone, exp_alerts: [] }

  - name: the only process stays down for days
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x9 0x4400
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x9 stale
    alert_rule_test:
      - { eval_time: 13m, alertname: ConnectorProcessGone, exp_alerts: [*down] }
      - { eval_time: 3d, alertname: ConnectorProcessGone, exp_alerts: [*down] }

  - name: a process is remembered across a stop of Prometheus
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x9 0x1500 stale _x120 0x20
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x9 stale
    alert_rule_test:
      - { eval_time: 27h25m, alertname: ConnectorProcessGone, exp_alerts: [*down] }

  - name: other targets that are down neither raise nor hide it
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x9 0x20
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x9 stale
      - series: up{job="node", instance="a"}
        values: 0x30
      - series: up{job="ingest", instance="other"}
        values: 1x4 0x25
    alert_rule_test:
      - { eval_time: 9m, alertname: ConnectorProcessGone, exp_alerts: [] }
      - { eval_time: 13m, alertname: ConnectorProcessGone, exp_alerts: [*down] }

  - name: a wrong token from the first scrape on
    interval: 1m
    input_series:
      - series: up{job="connector", instance="a"}
        values: 0x30
    alert_rule_test:
      - eval_time: 3m
        alertname: ConnectorProcessGone
        exp_alerts:
          - &unseen
            exp_labels: { job: connector, instance: a, severity: critical }
            exp_annotations:
              summary: a of job connector is gone
              description: Check that it runs, that service discovery lists it, and that the scrape has the right token.

  - name: the only process vanishes from service discovery
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x9 stale
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x9 stale
      - series: up{job="staging", instance="a"}
        values: 1x1500
      - series: connector_store_up{job="staging", instance="a"}
        values: 1x1500
    alert_rule_test:
      - { eval_time: 12m, alertname: ConnectorProcessGone, exp_alerts: [] }
      - eval_time: 13m
        alertname: ConnectorProcessGone
        exp_alerts:
          - &vanished
            exp_labels: { job: ingest, severity: critical }
            exp_annotations:
              summary: A process of job ingest is gone
              description: Check that it runs, that service discovery lists it, and that the scrape has the right token.
      - { eval_time: 23h, alertname: ConnectorProcessGone, exp_alerts: [*vanished] }
      - { eval_time: 25h, alertname: ConnectorProcessGone, exp_alerts: [] }

  - name: one process of two vanishes from service discovery
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x119 stale
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x119 stale
      - series: up{job="ingest", instance="b"}
        values: 1x200
      - series: connector_store_up{job="ingest", instance="b"}
        values: 1x200
    alert_rule_test:
      - { eval_time: 122m, alertname: ConnectorProcessGone, exp_alerts: [] }
      - { eval_time: 123m, alertname: ConnectorProcessGone, exp_alerts: [*vanished] }
      - { eval_time: 175m, alertname: ConnectorProcessGone, exp_alerts: [*vanished] }
      - { eval_time: 185m, alertname: ConnectorProcessGone, exp_alerts: [] }

  - name: a process is replaced by one with another address
    interval: 1m
    input_series:
      - series: up{job="ingest", instance="a"}
        values: 1x24 stale
      - series: connector_store_up{job="ingest", instance="a"}
        values: 1x24 stale
      - series: up{job="ingest", instance="b"}
        values: _x20 1x20
      - series: connector_store_up{job="ingest", instance="b"}
        values: _x20 1x20
    alert_rule_test:
      - { eval_time: 30m, alertname: ConnectorProcessGone, exp_alerts: [] }
