# For promtool. In each test the instance `bad` must alert, and `good` must not.
rule_files: [../../tools/prometheus/alerts.yml]
tests:
  - name: saturation that lasts
    interval: 1m
    input_series:
      - series: anear_health{instance="bad", verdict="saturated"}
        values: 1x30
      - series: anear_health{instance="good", verdict="saturated"}
        values: 0x20 1 0x10
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearSaturated
        exp_alerts:
          - exp_labels: { instance: bad, verdict: saturated, severity: warning }
            exp_annotations:
              summary: "bad has more work than its workers can do"
              runbook: saturation

  - name: refusals of urgent tasks
    interval: 1m
    input_series:
      - series: anear_tasks_refused_total{instance="bad", priority="high", reason="queue_full"}
        values: 0+9x30
      - series: anear_tasks_refused_total{instance="good", priority="low", reason="shed"}
        values: 0+9x30
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearRefusesUrgentTasks
        exp_alerts:
          - exp_labels: { instance: bad, priority: high, severity: critical }
            exp_annotations:
              summary: "bad keeps refusing tasks of high priority"
              runbook: saturation

  - name: late and expired tasks
    interval: 1m
    input_series:
      - series: anear_tasks_late_total{instance="bad", priority="high"}
        values: 0+30x30
      - series: anear_tasks_ended_total{instance="bad", priority="high", outcome="completed"}
        values: 0+980x30
      - series: anear_tasks_ended_total{instance="bad", priority="high", outcome="expired"}
        values: 0+20x30
      - series: anear_tasks_late_total{instance="good", priority="high"}
        values: 0+3x30
      - series: anear_tasks_ended_total{instance="good", priority="high", outcome="completed"}
        values: 0+998x30
      - series: anear_tasks_ended_total{instance="good", priority="high", outcome="expired"}
        values: 0+2x30
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearMissesDeadlines
        exp_alerts:
          - exp_labels: { instance: bad, priority: high, severity: warning }
            exp_annotations:
              summary: "5% of the high tasks on bad are late or expire"
              runbook: missed-deadlines

  - name: a stalled worker
    interval: 1m
    input_series:
      - series: anear_worker_stalled{instance="bad", worker="3"}
        values: 1x30
      - series: anear_worker_stalled{instance="good", worker="3"}
        values: 0x24 1
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearWorkerStalled
        exp_alerts:
          - exp_labels: { instance: bad, worker: "3", severity: warning }
            exp_annotations:
              summary: "Worker 3 of bad is held by tasks that do not yield"
              runbook: missed-deadlines

  - name: a drain that lasts
    interval: 1m
    input_series:
      - series: anear_health{instance="bad", verdict="draining"}
        values: 0x20 1x10
      - series: anear_health{instance="good", verdict="draining"}
        values: 0x23 1 1
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearDrainStuck
        exp_alerts:
          - exp_labels: { instance: bad, verdict: draining, severity: critical }
            exp_annotations:
              summary: "bad does not finish its shutdown"
              runbook: a-stuck-drain

  - name: remote morsels or steals
    interval: 1m
    input_series:
      - series: anear_morsels_total{instance="bad", locality="remote"}
        values: 0+5x30
      - series: anear_morsels_total{instance="bad", locality="local"}
        values: 0+5x30
      - series: anear_steals_total{instance="bad-too", distance="21"}
        values: 0+5x30
      - series: anear_tasks_ended_total{instance="bad-too"}
        values: 0+10x30
      - series: anear_steals_total{instance="good", distance="10"}
        values: 0+9x30
      - series: anear_steals_total{instance="good", distance="21"}
        values: 0+1x30
      - series: anear_tasks_ended_total{instance="good"}
        values: 0+10x30
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearPoorLocality
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: "Much of the work on bad runs away from its node"
              runbook: poor-locality
          - exp_labels: { instance: bad-too, severity: warning }
            exp_annotations:
              summary: "Much of the work on bad-too runs away from its node"
              runbook: poor-locality

  - name: a denied feature
    interval: 1m
    input_series:
      - series: anear_feature_denied{instance="bad", feature="mbind"}
        values: 1x30
    alert_rule_test:
      - eval_time: 25m
        alertname: AnearFeatureDenied
        exp_alerts:
          - exp_labels: { instance: bad, feature: mbind, severity: info }
            exp_annotations:
              summary: "bad runs without mbind: run anear doctor there"
