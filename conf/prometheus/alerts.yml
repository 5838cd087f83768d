# Alert rules for retryd. docs/monitoring.md has a runbook entry for each, under its name.
# They take each Prometheus job for one set of topics.
groups:
  - name: retryd
    rules:
      - alert: RetrydAbsent
        # The first half names a job that has lost all its instances. The second keeps it firing.
        expr: |
          count by (job) (last_over_time(retryd_build_info[1d])) unless count by (job) (retryd_build_info)
          or absent_over_time(retryd_build_info[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No retryd is being scraped, so retries may not be delivered."
          runbook: docs/monitoring.md#retrydabsent

      - alert: RetrydBrokerUnreachable
        expr: retryd_broker_reachable == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "retryd on {{ $labels.instance }} cannot reach Kafka."
          runbook: docs/monitoring.md#retrydbrokerunreachable

      - alert: RetrydIntakePaused
        expr: retryd_intake_paused == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "retryd on {{ $labels.instance }} takes in no records: its store is full or failing."
          runbook: docs/monitoring.md#retrydintakepaused

      - alert: RetrydOverdue
        expr: |
          max by (job, topic, group) (retryd_overdue_seconds) > 300
          unless on (job, topic) retryd_target_paused == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Retries for {{ $labels.topic }} are {{ $value | humanizeDuration }} overdue."
          runbook: docs/monitoring.md#retrydoverdue

      - alert: RetrydNotReady
        expr: retryd_ready == 0 unless retryd_broker_reachable == 0 unless retryd_intake_paused == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "retryd on {{ $labels.instance }} is not ready."
          runbook: docs/monitoring.md#retrydnotready

      - alert: RetrydFallingBehind
        expr: retryd_unread_records > 10000
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "retryd on {{ $labels.instance }} has {{ $value | humanize }} records still to read."
          runbook: docs/monitoring.md#retrydfallingbehind

      - alert: RetrydStoreNearlyFull
        expr: retryd_store_used_bytes / (retryd_store_used_bytes + retryd_store_room_bytes) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The store on {{ $labels.instance }} is {{ $value | humanizePercentage }} full."
          runbook: docs/monitoring.md#retrydstorenearlyfull

      - alert: RetrydStoreFailing
        expr: rate(retryd_store_failures_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The store on {{ $labels.instance }} keeps failing."
          runbook: docs/monitoring.md#retrydstorefailing

      - alert: RetrydSendsFailing
        expr: rate(retryd_send_failures_total[5m]) > 0 unless retryd_broker_reachable == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Kafka keeps failing records from retryd on {{ $labels.instance }}."
          runbook: docs/monitoring.md#retrydsendsfailing

      - alert: RetrydCommitsFailing
        expr: rate(retryd_commit_failures_total[5m]) > 0 unless retryd_broker_reachable == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "retryd on {{ $labels.instance }} cannot commit, so a takeover would repeat retries."
          runbook: docs/monitoring.md#retrydcommitsfailing

      - alert: RetrydOutageLasts
        expr: max by (job, group, dependency) (retryd_outage_seconds) > 1800
        labels:
          severity: warning
        annotations:
          summary: "Records of {{ $labels.group }} have waited for a dependency for {{ $value | humanizeDuration }}."
          runbook: docs/monitoring.md#retrydoutagelasts

      - alert: RetrydPatienceRunningOut
        # A fifth of it is left, however long it is.
        expr: |
          min by (job, group, dependency) (retryd_outage_patience_left_seconds)
          < max by (job, group, dependency) (retryd_outage_seconds) / 4
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Records of {{ $labels.group }} that wait for a dependency are about to spend their attempts."
          runbook: docs/monitoring.md#retrydpatiencerunningout

      - alert: RetrydKeyStaysBlocked
        expr: max by (job) (retryd_blocked_longest_seconds) > 7200
        labels:
          severity: warning
        annotations:
          summary: "Records have waited behind one key for {{ $value | humanizeDuration }}."
          runbook: docs/monitoring.md#retrydkeystaysblocked

      - alert: RetrydNewDeadLetters
        # increase() cannot see a counter's first value, which the second half covers.
        expr: |
          max by (job, topic, group) (
            increase(retryd_dead_total[15m]) > 0
            or (retryd_dead_total > 0 unless last_over_time(retryd_dead_total[1d] offset 15m))
          )
        labels:
          severity: warning
        annotations:
          summary: "Records of {{ $labels.topic }} have become dead letters."
          runbook: docs/monitoring.md#retrydnewdeadletters

      - alert: RetrydTopicUnsafe
        expr: max by (job) (retryd_topics_unsafe) > 0
        labels:
          severity: critical
        annotations:
          summary: "A topic of {{ $labels.job }} has a setting that loses records."
          runbook: docs/monitoring.md#retrydtopicunsafe

      - alert: RetrydDeadLettersStuck
        expr: retryd_dead_letters_stuck > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "retryd on {{ $labels.instance }} cannot write {{ $value }} dead letters."
          runbook: docs/monitoring.md#retryddeadlettersstuck

      - alert: RetrydDeadLettersUnindexed
        expr: retryd_dead_letters_unindexed > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "retryd on {{ $labels.instance }} does not list {{ $value | humanize }} dead letters."
          runbook: docs/monitoring.md#retryddeadlettersunindexed

      - alert: RetrydTargetLeftPaused
        expr: max by (job, topic) (retryd_target_paused) == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "Retries for {{ $labels.topic }} have been paused for six hours."
          runbook: docs/monitoring.md#retrydtargetleftpaused
