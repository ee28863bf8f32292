# docs/monitoring.md says what each alert means, and what to do.
# Every API node reports the whole deployment, hence max by (job): give each deployment a job whose name starts "backlot".
groups:
  - name: backlot
    rules:
      - alert: BacklotNodeDown
        expr: up{job=~"backlot.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: BacklotRedisDown
        expr: backlot_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach Redis."}

      - alert: BacklotRedisUnconfirmed
        expr: backlot_redis_confirming == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes, since no replica confirms them."}

      - alert: BacklotRedisReplicaLost
        expr: max by (job) (backlot_redis_replicas) < max by (job) (max_over_time(backlot_redis_replicas[1d]))
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Redis has fewer replicas than it had within the last day."}

      - alert: BacklotNoScheduler
        expr: max by (job) (backlot_scheduler_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No scheduler leads, so no job starts."}

      - alert: BacklotNoGroups
        expr: |
          max by (job) (backlot_jobs_waiting) > 0
          and sum by (job) (max by (job, state) (backlot_groups{state=~"ready|busy"})) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} jobs wait, and no group is serving."}

      - alert: BacklotJobsFailing
        expr: |
          sum by (job) (max by (job, state) (increase(backlot_jobs_ended_total{state="failed"}[30m])))
          / sum by (job) (max by (job, state) (increase(backlot_jobs_ended_total{state!="cancelled"}[30m]))) > 0.1
          and max by (job) (increase(backlot_jobs_ended_total{state="failed"}[30m])) >= 3
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of jobs fail."}

      - alert: BacklotActorStuck
        expr: max by (job, process) (backlot_actors_stuck) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "An actor of {{ $labels.process }} does not answer."}

      - alert: BacklotHttpErrors
        # A 503 from /readyz is that route's answer, and the other alerts give its cause.
        expr: |
          sum by (job, instance) (rate(backlot_http_requests_total{route=~".* /v[12]/.*", status=~"5.."}[5m]))
          / sum by (job, instance) (rate(backlot_http_requests_total{route=~".* /v[12]/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of clients' requests."}

      - alert: BacklotQueuePaused
        expr: max by (job) (backlot_queue_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The queue is still paused."}

      - alert: BacklotQueueSlow
        expr: max by (job, profile, priority) (backlot_queue_longest_wait_seconds{priority!="low"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.priority }} job for {{ $labels.profile }} has waited {{ $value | humanizeDuration }}."

      - alert: BacklotQueueNearlyFull
        expr: max by (job) (backlot_jobs_waiting / backlot_queue_limit) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The queue is {{ $value | humanizePercentage }} full."}

      - alert: BacklotGroupOutOfService
        expr: max by (job, state) (backlot_groups{state=~"failed|quarantined|mismatched"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} group(s) are {{ $labels.state }}."}

      - alert: BacklotGroupRestarting
        expr: max by (job, group) (increase(backlot_group_restarts_total[30m])) >= 3
        labels: {severity: warning}
        annotations: {summary: "The ranks of {{ $labels.group }} keep restarting."}

      - alert: BacklotLeasesExpiring
        expr: max by (job) (increase(backlot_leases_expired_total[30m])) >= 3
        labels: {severity: warning}
        annotations: {summary: "Workers keep falling silent in the middle of jobs."}

      - alert: BacklotProcessSilent
        # A node that has lost Redis hears nobody.
        expr: min by (job, process) (backlot_process_silent and on (job, instance) backlot_redis_up == 1) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.process }} is dead, frozen or cut off from Redis."}

      - alert: BacklotWebhooksGivenUp
        expr: max by (job) (increase(backlot_webhook_deliveries_total{outcome="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "A webhook was given up."}

      - alert: BacklotWebhooksLate
        expr: max by (job) (backlot_webhook_overdue_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Webhooks are tried {{ $value | humanizeDuration }} late."}
