# Prometheus alert rules. Scrape each replica in a job named `kcnrc`, with an auditor's key.
# `critical` means that a door may not be opening.
groups:
  - name: kcnrc
    rules:
      - alert: KcnrcDown
        expr: up{job="kcnrc"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: KcnrcNotScraped
        expr: absent(up{job="kcnrc"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no target in the job kcnrc, so an outage would go unnoticed.

      - alert: KcnrcDoorsNotScraped
        expr: up{job="kcnrc"} == 1 unless on (job, instance) kcnrc_door_last_heard_timestamp_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} reports no door, so no door can raise an alert. Scrape with an auditor's key."

      - alert: KcnrcRequestsFailing
        expr: sum by (instance) (increase(kcnrc_request_seconds_count{status=~"5.."}[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers with server errors. Ask its /readyz, and read its log."

      - alert: KcnrcCameraDown
        expr: max by (door) (kcnrc_camera_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The camera of {{ $labels.door }} is not live. See camera_status in kcnrc doors show."

      # A door's first failure creates its series at 1, which `increase` does not see. The second half catches that.
      - alert: KcnrcUnlockFailed
        expr: |
          count by (door) (
            increase(kcnrc_door_unlocks_total{result="failed"}[10m]) > 0
            or
            (
              (kcnrc_door_unlocks_total{result="failed"} unless kcnrc_door_unlocks_total offset 10m)
              and on (job, instance) (up offset 10m == 1)
            )
          )
        labels: {severity: critical}
        annotations:
          summary: "A call to the lock of {{ $labels.door }} failed. See its door.unlock_failed events."

      - alert: KcnrcManyFailedAttempts
        expr: sum by (door) (increase(kcnrc_door_decisions_total{decision=~"unknown|ambiguous|not_live"}[5m])) > 50
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.door }} had over 50 failed attempts in five minutes. Someone may be trying faces."

      - alert: KcnrcDoorSilent
        expr: time() - (max by (door) (kcnrc_door_last_heard_timestamp_seconds) > 0) > 4 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.door }} has had no attempt for four days."

      - alert: KcnrcSlowAttempts
        expr: |
          histogram_quantile(
            0.95, sum by (instance, le) (rate(kcnrc_request_seconds_bucket{route=~"/v1/(identify|verify)"}[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of attempts at {{ $labels.instance }} take more than a second."

      - alert: KcnrcBackgroundWorkFailing
        expr: increase(kcnrc_background_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Background work keeps failing at {{ $labels.instance }}. Read its log."

      - alert: KcnrcErasurePending
        expr: max(kcnrc_erasures_pending) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An erasure has been pending for half an hour. See GET /v1/model.

      - alert: KcnrcWebhooksWaiting
        expr: max(kcnrc_webhooks_waiting) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Webhook deliveries have been waiting for half an hour. See last_error in GET /v1/webhooks.
