# For `promtool test rules`. Each case has series that must fire the alert, and series that must not.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="kcnrc", instance="a"}', values: 1 0x10}
      - {series: 'up{job="kcnrc", instance="restarted"}', values: 1 0 1x10}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: KcnrcDown, eval_time: 1m}
      - {alertname: KcnrcNotScraped, eval_time: 10m}
      - alertname: KcnrcDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: kcnrc, instance: a}
            exp_annotations: {summary: a does not answer. Read its log.}

  - interval: 1m
    input_series:
      - {series: 'up{job="kcnrc", instance="keyless"}', values: 1x20}
      - {series: 'up{job="kcnrc", instance="b"}', values: 1x20}
      - {series: 'kcnrc_door_last_heard_timestamp_seconds{job="kcnrc", instance="b", door="front"}', values: 0x20}
    alert_rule_test:
      - alertname: KcnrcDoorsNotScraped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: kcnrc, instance: keyless}
            exp_annotations:
              summary: keyless reports no door, so no door can raise an alert. Scrape with an auditor's key.

  - interval: 1m
    input_series:
      - {series: 'up{job="other", instance="a"}', values: 1x10}
    alert_rule_test:
      - alertname: KcnrcNotScraped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: kcnrc}
            exp_annotations: {summary: "Prometheus has no target in the job kcnrc, so an outage would go unnoticed."}

  - interval: 1m
    input_series:
      - {series: 'kcnrc_request_seconds_count{instance="a", status="503"}', values: 0+2x10}
      - {series: 'kcnrc_request_seconds_count{instance="b", status="503"}', values: 7x10}
      - {series: 'kcnrc_request_seconds_count{instance="b", status="422"}', values: 0+9x10}
    alert_rule_test:
      - alertname: KcnrcRequestsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a answers with server errors. Ask its /readyz, and read its log."}

  - interval: 1m
    input_series:
      - {series: 'kcnrc_camera_up{door="front", instance="a"}', values: 1 0x10}
      - {series: 'kcnrc_camera_up{door="front", instance="b"}', values: 1 0x10}
      - {series: 'kcnrc_camera_up{door="lab", instance="a"}', values: 0x10}
      - {series: 'kcnrc_camera_up{door="lab", instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: KcnrcCameraDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, door: front}
            exp_annotations: {summary: The camera of front is not live. See camera_status in kcnrc doors show.}

  - interval: 1m
    input_series:
      - {series: 'up{job="kcnrc", instance="a"}', values: 1x40}
      - {series: 'kcnrc_door_unlocks_total{job="kcnrc", instance="a", door="first", result="failed"}', values: _x15 1x25}
      - {series: 'kcnrc_door_unlocks_total{job="kcnrc", instance="a", door="first", result="unlocked"}', values: 0+1x40}
      - {series: 'kcnrc_door_unlocks_total{job="kcnrc", instance="a", door="again", result="failed"}', values: 3x14 4x25}
      - {series: 'kcnrc_door_unlocks_total{job="kcnrc", instance="a", door="long-ago", result="failed"}', values: 2x40}
    alert_rule_test:
      - {alertname: KcnrcUnlockFailed, eval_time: 5m}
      - {alertname: KcnrcUnlockFailed, eval_time: 30m}
      - alertname: KcnrcUnlockFailed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, door: first}
            exp_annotations: {summary: A call to the lock of first failed. See its door.unlock_failed events.}
          - exp_labels: {severity: critical, door: again}
            exp_annotations: {summary: A call to the lock of again failed. See its door.unlock_failed events.}

  - interval: 1m
    input_series:
      - {series: 'kcnrc_door_decisions_total{door="front", decision="unknown", instance="a"}', values: 0+6x10}
      - {series: 'kcnrc_door_decisions_total{door="front", decision="not_live", instance="b"}', values: 0+6x10}
      - {series: 'kcnrc_door_decisions_total{door="lab", decision="unknown", instance="a"}', values: 0+6x10}
      - {series: 'kcnrc_door_decisions_total{door="lab", decision="match", instance="a"}', values: 0+60x10}
    alert_rule_test:
      - alertname: KcnrcManyFailedAttempts
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, door: front}
            exp_annotations: {summary: front had over 50 failed attempts in five minutes. Someone may be trying faces.}

  - interval: 1h
    input_series:
      - {series: 'kcnrc_door_last_heard_timestamp_seconds{door="front"}', values: 60x97}
      - {series: 'kcnrc_door_last_heard_timestamp_seconds{door="never-used"}', values: 0x97}
      - {series: 'kcnrc_door_last_heard_timestamp_seconds{door="lab"}', values: 0+3600x97}
    alert_rule_test:
      - {alertname: KcnrcDoorSilent, eval_time: 95h}
      - alertname: KcnrcDoorSilent
        eval_time: 97h
        exp_alerts:
          - exp_labels: {severity: warning, door: front}
            exp_annotations: {summary: front has had no attempt for four days.}

  - interval: 1m
    input_series:
      - {series: 'kcnrc_request_seconds_bucket{instance="a", route="/v1/identify", le="1.0"}', values: 0+90x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="a", route="/v1/identify", le="2.5"}', values: 0+100x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="a", route="/v1/identify", le="+Inf"}', values: 0+100x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="b", route="/v1/enroll", le="2.5"}', values: 0x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="b", route="/v1/enroll", le="+Inf"}', values: 0+100x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="b", route="/v1/verify", le="1.0"}', values: 0+99x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="b", route="/v1/verify", le="2.5"}', values: 0+100x20}
      - {series: 'kcnrc_request_seconds_bucket{instance="b", route="/v1/verify", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: KcnrcSlowAttempts
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Over 5% of attempts at a take more than a second.}

  - interval: 1m
    input_series:
      - {series: 'kcnrc_background_failures_total{instance="a"}', values: 0+1x20}
      - {series: 'kcnrc_background_failures_total{instance="once"}', values: 0 1x20}
      - {series: kcnrc_erasures_pending, values: 1x10 0 1x40}
      - {series: kcnrc_webhooks_waiting, values: 5x10 0 5x40}
    alert_rule_test:
      - alertname: KcnrcBackgroundWorkFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: Background work keeps failing at a. Read its log.}
      - {alertname: KcnrcErasurePending, eval_time: 35m}
      - alertname: KcnrcErasurePending
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: An erasure has been pending for half an hour. See GET /v1/model.}
      - {alertname: KcnrcWebhooksWaiting, eval_time: 35m}
      - alertname: KcnrcWebhooksWaiting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Webhook deliveries have been waiting for half an hour. See last_error in GET /v1/webhooks.
