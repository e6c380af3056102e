# Alert rules for a process that exposes anear's metrics. Each `runbook` is a section of docs/runbook.md.
groups:
  - name: anear
    rules:
      - alert: AnearSaturated
        expr: avg_over_time(anear_health{verdict="saturated"}[5m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has more work than its workers can do"
          runbook: saturation

      - alert: AnearRefusesUrgentTasks
        expr: >
          sum by (job, instance, priority) (
            rate(anear_tasks_refused_total{priority=~"critical|high", reason=~"queue_full|deadline_unreachable"}[5m])
          ) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing tasks of {{ $labels.priority }} priority"
          runbook: saturation

      - alert: AnearMissesDeadlines
        expr: >
          (
            sum by (job, instance, priority) (rate(anear_tasks_late_total[5m]))
            + sum by (job, instance, priority) (rate(anear_tasks_ended_total{outcome="expired"}[5m]))
          ) / sum by (job, instance, priority) (rate(anear_tasks_ended_total[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.priority }} tasks on {{ $labels.instance }} are late or expire"
          runbook: missed-deadlines

      - alert: AnearWorkerStalled
        expr: anear_worker_stalled == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is held by tasks that do not yield"
          runbook: missed-deadlines

      - alert: AnearDrainStuck
        expr: anear_health{verdict="draining"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not finish its shutdown"
          runbook: a-stuck-drain

      - alert: AnearPoorLocality
        expr: >
          sum by (job, instance) (rate(anear_morsels_total{locality="remote"}[5m]))
            / sum by (job, instance) (rate(anear_morsels_total[5m])) > 0.3
          or
          sum by (job, instance) (rate(anear_steals_total{distance!="10"}[5m]))
            / sum by (job, instance) (rate(anear_tasks_ended_total[5m]) > 0) > 0.3
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Much of the work on {{ $labels.instance }} runs away from its node"
          runbook: poor-locality

      - alert: AnearFeatureDenied
        expr: anear_feature_denied == 1
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} runs without {{ $labels.feature }}: run anear doctor there"
