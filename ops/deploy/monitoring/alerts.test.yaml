# promtool test rules alerts.test.yaml
# Each alert is shown silent, and then firing. The nodes a and b serve one deployment.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a node restarts, and later stays down
    interval: 1m
    input_series:
      - {series: 'up{job="backlot", instance="a"}', values: 1 0 1 1 0x5}
      - {series: 'up{job="backlot", instance="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: BacklotNodeDown, eval_time: 1m}
      - alertname: BacklotNodeDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot, instance: a}
            exp_annotations: {summary: "a does not answer."}

  - name: one replica goes, and later the other
    interval: 1m
    input_series:
      - {series: 'backlot_redis_replicas{job="backlot", instance="a"}', values: 2 1 2 1x12 0x4}
      - {series: 'backlot_redis_confirming{job="backlot", instance="a"}', values: 1 0 1x13 0x4}
    alert_rule_test:
      - {alertname: BacklotRedisReplicaLost, eval_time: 12m}
      - alertname: BacklotRedisReplicaLost
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "Redis has fewer replicas than it had within the last day."}
      - {alertname: BacklotRedisUnconfirmed, eval_time: 14m}
      - alertname: BacklotRedisUnconfirmed
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot, instance: a}
            exp_annotations: {summary: "a refuses writes, since no replica confirms them."}

  - name: a node that loses Redis does not blame the processes that it cannot hear
    interval: 1m
    input_series:
      - {series: 'backlot_redis_up{job="backlot", instance="a"}', values: 1 1 0x8}
      - {series: 'backlot_process_silent{job="backlot", instance="a", process="gpu1"}', values: 0 0 1x8}
    alert_rule_test:
      - {alertname: BacklotRedisDown, eval_time: 2m}
      - alertname: BacklotRedisDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot, instance: a}
            exp_annotations: {summary: "a cannot reach Redis."}
      - {alertname: BacklotProcessSilent, eval_time: 8m}

  - name: a worker dies
    interval: 1m
    input_series:
      - {series: 'backlot_redis_up{job="backlot", instance="a"}', values: 1x9}
      - {series: 'backlot_redis_up{job="backlot", instance="b"}', values: 1x9}
      - {series: 'backlot_process_silent{job="backlot", instance="a", process="gpu1"}', values: 0 0 1x7}
      - {series: 'backlot_process_silent{job="backlot", instance="b", process="gpu1"}', values: 0 0 1x7}
      - {series: 'backlot_process_silent{job="backlot", instance="a", process="gpu2"}', values: 0x9}
      - {series: 'backlot_process_silent{job="backlot", instance="b", process="gpu2"}', values: 0x9}
    alert_rule_test:
      - {alertname: BacklotProcessSilent, eval_time: 2m}
      - alertname: BacklotProcessSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot, process: gpu1}
            exp_annotations: {summary: "gpu1 is dead, frozen or cut off from Redis."}

  - name: the lead changes hands, and later nobody takes it
    interval: 1m
    input_series:
      - {series: 'backlot_scheduler_up{job="backlot", instance="a"}', values: 1 0 1 1 0x5}
      - {series: 'backlot_scheduler_up{job="backlot", instance="b"}', values: 1 0 1 1 0x5}
    alert_rule_test:
      - {alertname: BacklotNoScheduler, eval_time: 1m}
      - alertname: BacklotNoScheduler
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot}
            exp_annotations: {summary: "No scheduler leads, so no job starts."}

  - name: no group matters only while jobs wait
    interval: 1m
    input_series:
      - {series: 'backlot_groups{job="backlot", instance="a", state="ready"}', values: 0x60}
      - {series: 'backlot_groups{job="backlot", instance="b", state="ready"}', values: 0x60}
      - {series: 'backlot_groups{job="backlot", instance="a", state="busy"}', values: 0x14 1x14 0x30}
      - {series: 'backlot_groups{job="backlot", instance="b", state="busy"}', values: 0x14 1x14 0x30}
      - {series: 'backlot_groups{job="backlot", instance="a", state="loading"}', values: 1x60}
      - {series: 'backlot_groups{job="backlot", instance="b", state="loading"}', values: 1x60}
      - {series: 'backlot_jobs_waiting{job="backlot", instance="a"}', values: 0x14 7x45}
      - {series: 'backlot_jobs_waiting{job="backlot", instance="b"}', values: 0x14 7x45}
    alert_rule_test:
      - {alertname: BacklotNoGroups, eval_time: 14m}
      - {alertname: BacklotNoGroups, eval_time: 29m}
      - {alertname: BacklotNoGroups, eval_time: 39m}
      - alertname: BacklotNoGroups
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot}
            exp_annotations: {summary: "7 jobs wait, and no group is serving."}

  - name: a quarter of the jobs fail, and cancelled ones do not hide it
    interval: 1m
    input_series:
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="a", state="succeeded"}', values: 0+3x90}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="b", state="succeeded"}', values: 0+3x90}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="a", state="failed"}', values: 0x39 0+1x50}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="b", state="failed"}', values: 0x39 0+1x50}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="a", state="cancelled"}', values: 0+50x90}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="b", state="cancelled"}', values: 0+50x90}
    alert_rule_test:
      - {alertname: BacklotJobsFailing, eval_time: 40m}
      - alertname: BacklotJobsFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot}
            exp_annotations: {summary: "25% of jobs fail."}

  - name: two failures on a quiet day are no alarm, however many nodes report them
    interval: 1m
    input_series:
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="a", state="succeeded"}', values: 0x60}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="b", state="succeeded"}', values: 0x60}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="a", state="failed"}', values: 0x29 2x30}
      - {series: 'backlot_jobs_ended_total{job="backlot", instance="b", state="failed"}', values: 0x29 2x30}
    alert_rule_test:
      - {alertname: BacklotJobsFailing, eval_time: 45m}

  - name: an actor is slow, and later stuck
    interval: 1m
    input_series:
      - {series: 'backlot_actors_stuck{job="backlot", instance="a", process="gpu1"}', values: 0 1 0 1x6}
      - {series: 'backlot_actors_stuck{job="backlot", instance="b", process="gpu1"}', values: 0 1 0 1x6}
    alert_rule_test:
      - {alertname: BacklotActorStuck, eval_time: 1m}
      - alertname: BacklotActorStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot, process: gpu1}
            exp_annotations: {summary: "An actor of gpu1 does not answer."}

  - name: clients get errors, which probes and refusals are not
    interval: 1m
    input_series:
      - {series: 'backlot_http_requests_total{job="backlot", instance="a", route="GET /readyz", status="503"}', values: 0+60x40}
      - {series: 'backlot_http_requests_total{job="backlot", instance="a", route="POST /v1/videos", status="429"}', values: 0+30x40}
      - {series: 'backlot_http_requests_total{job="backlot", instance="a", route="POST /v1/videos", status="200"}', values: 0+60x40}
      - {series: 'backlot_http_requests_total{job="backlot", instance="a", route="GET /v1/videos/{id}", status="503"}', values: 0x19 0+10x20}
    alert_rule_test:
      - {alertname: BacklotHttpErrors, eval_time: 19m}
      - alertname: BacklotHttpErrors
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, job: backlot, instance: a}
            exp_annotations: {summary: "a fails 10% of clients' requests."}

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'backlot_queue_paused{job="backlot", instance="a"}', values: 0 1x40}
      - {series: 'backlot_queue_paused{job="backlot", instance="b"}', values: 0 1x40}
    alert_rule_test:
      - {alertname: BacklotQueuePaused, eval_time: 30m}
      - alertname: BacklotQueuePaused
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "The queue is still paused."}

  - name: low jobs may wait, and others may not
    interval: 1m
    input_series:
      - {series: 'backlot_queue_longest_wait_seconds{job="backlot", instance="a", profile="h3", priority="low"}', values: 9000+60x40}
      - {series: 'backlot_queue_longest_wait_seconds{job="backlot", instance="b", profile="h3", priority="low"}', values: 9000+60x40}
      - {series: 'backlot_queue_longest_wait_seconds{job="backlot", instance="a", profile="h3", priority="normal"}', values: 0+60x40}
      - {series: 'backlot_queue_longest_wait_seconds{job="backlot", instance="b", profile="h3", priority="normal"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: BacklotQueueSlow, eval_time: 30m}
      - alertname: BacklotQueueSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot, profile: h3, priority: normal}
            exp_annotations: {summary: "A normal job for h3 has waited 40m 0s."}

  - name: the queue fills
    interval: 1m
    input_series:
      - {series: 'backlot_queue_limit{job="backlot", instance="a"}', values: 1000x20}
      - {series: 'backlot_queue_limit{job="backlot", instance="b"}', values: 1000x20}
      - {series: 'backlot_jobs_waiting{job="backlot", instance="a"}', values: 800x9 900x10}
      - {series: 'backlot_jobs_waiting{job="backlot", instance="b"}', values: 800x9 900x10}
    alert_rule_test:
      - {alertname: BacklotQueueNearlyFull, eval_time: 9m}
      - alertname: BacklotQueueNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "The queue is 90% full."}

  - name: a group is drained on purpose, and another is quarantined
    interval: 1m
    input_series:
      - {series: 'backlot_groups{job="backlot", instance="a", state="drained"}', values: 1x9}
      - {series: 'backlot_groups{job="backlot", instance="b", state="drained"}', values: 1x9}
      - {series: 'backlot_groups{job="backlot", instance="a", state="quarantined"}', values: 0x4 1x4}
      - {series: 'backlot_groups{job="backlot", instance="b", state="quarantined"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: BacklotGroupOutOfService, eval_time: 4m}
      - alertname: BacklotGroupOutOfService
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot, state: quarantined}
            exp_annotations: {summary: "1 group(s) are quarantined."}

  - name: one crash is no alarm, and several are
    interval: 1m
    input_series:
      - {series: 'backlot_group_restarts_total{job="backlot", instance="a", group="g0"}', values: 0x29 1x9 2 3 4x9}
      - {series: 'backlot_group_restarts_total{job="backlot", instance="b", group="g0"}', values: 0x29 1x9 2 3 4x9}
      - {series: 'backlot_leases_expired_total{job="backlot", instance="a"}', values: 0x29 1x9 2 3 4x9}
      - {series: 'backlot_leases_expired_total{job="backlot", instance="b"}', values: 0x29 1x9 2 3 4x9}
    alert_rule_test:
      - {alertname: BacklotGroupRestarting, eval_time: 39m}
      - {alertname: BacklotLeasesExpiring, eval_time: 39m}
      - alertname: BacklotGroupRestarting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot, group: g0}
            exp_annotations: {summary: "The ranks of g0 keep restarting."}
      - alertname: BacklotLeasesExpiring
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "Workers keep falling silent in the middle of jobs."}

  - name: a webhook is retried, and then given up
    interval: 1m
    input_series:
      - {series: 'backlot_webhook_deliveries_total{job="backlot", instance="a", outcome="pending"}', values: 0+1x20}
      - {series: 'backlot_webhook_deliveries_total{job="backlot", instance="b", outcome="pending"}', values: 0+1x20}
      - {series: 'backlot_webhook_deliveries_total{job="backlot", instance="a", outcome="failed"}', values: 0x9 1x10}
      - {series: 'backlot_webhook_deliveries_total{job="backlot", instance="b", outcome="failed"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: BacklotWebhooksGivenUp, eval_time: 9m}
      - alertname: BacklotWebhooksGivenUp
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "A webhook was given up."}

  - name: webhooks fall behind
    interval: 1m
    input_series:
      - {series: 'backlot_webhook_overdue_seconds{job="backlot", instance="a"}', values: 0+60x20}
      - {series: 'backlot_webhook_overdue_seconds{job="backlot", instance="b"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: BacklotWebhooksLate, eval_time: 6m}
      - alertname: BacklotWebhooksLate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: backlot}
            exp_annotations: {summary: "Webhooks are tried 15m 0s late."}
