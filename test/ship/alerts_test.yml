# For `promtool test rules`. Each alert must fire in one case, and keep quiet in another.
rule_files:
  - ../../conf/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a job that loses its last instance is absent, and one that loses another is not
    interval: 1m
    input_series:
      - series: retryd_build_info{job="retryd", instance="a"}
        values: 1x5 stale
      - series: retryd_build_info{job="retryd", instance="b"}
        values: 1x15 stale
      - series: retryd_build_info{job="other", instance="c"}
        values: 1x60
    alert_rule_test:
      - { eval_time: 15m, alertname: RetrydAbsent, exp_alerts: [] }
      - { eval_time: 17m, alertname: RetrydAbsent, exp_alerts: [] }
      - eval_time: 20m
        alertname: RetrydAbsent
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd }
            exp_annotations:
              summary: "No retryd is being scraped, so retries may not be delivered."
              runbook: docs/monitoring.md#retrydabsent

  - name: it still fires when retryd has been gone for over a day
    interval: 1m
    input_series:
      - series: retryd_build_info{job="retryd", instance="a"}
        values: 1x5 stale
    alert_rule_test:
      - { eval_time: 4m, alertname: RetrydAbsent, exp_alerts: [] }
      - eval_time: 25h
        alertname: RetrydAbsent
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "No retryd is being scraped, so retries may not be delivered."
              runbook: docs/monitoring.md#retrydabsent

  - name: a broker's restart passes, and an outage does not
    interval: 1m
    input_series:
      - series: retryd_broker_reachable{job="retryd", instance="a"}
        values: 0x3 1x5 0x20
    alert_rule_test:
      - { eval_time: 3m, alertname: RetrydBrokerUnreachable, exp_alerts: [] }
      - { eval_time: 14m, alertname: RetrydBrokerUnreachable, exp_alerts: [] }
      - eval_time: 16m
        alertname: RetrydBrokerUnreachable
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a cannot reach Kafka."
              runbook: docs/monitoring.md#retrydbrokerunreachable

  - name: a lasting pause of intake fires
    interval: 1m
    input_series:
      - series: retryd_intake_paused{job="retryd", instance="a"}
        values: 1x10
      - series: retryd_intake_paused{job="retryd", instance="b"}
        values: 0x10
    alert_rule_test:
      - { eval_time: 4m, alertname: RetrydIntakePaused, exp_alerts: [] }
      - eval_time: 6m
        alertname: RetrydIntakePaused
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a takes in no records: its store is full or failing."
              runbook: docs/monitoring.md#retrydintakepaused

  - name: an overdue target fires once for all instances, unless it is paused
    interval: 1m
    input_series:
      - series: retryd_overdue_seconds{job="retryd", instance="a", topic="orders", group="billing"}
        values: 0+60x20
      - series: retryd_overdue_seconds{job="retryd", instance="b", topic="orders", group="billing"}
        values: 0+50x20
      - series: retryd_overdue_seconds{job="retryd", instance="a", topic="mail", group="post"}
        values: 0+60x20
      - series: retryd_target_paused{job="retryd", instance="a", topic="mail"}
        values: 1x20
    alert_rule_test:
      - { eval_time: 10m, alertname: RetrydOverdue, exp_alerts: [] }
      - eval_time: 12m
        alertname: RetrydOverdue
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd, topic: orders, group: billing }
            exp_annotations:
              summary: "Retries for orders are 12m 0s overdue."
              runbook: docs/monitoring.md#retrydoverdue

  - name: not being ready fires only when no other alert names the cause
    interval: 1m
    input_series:
      - series: retryd_ready{job="retryd", instance="a"}
        values: 0x20
      - series: retryd_ready{job="retryd", instance="b"}
        values: 0x20
      - series: retryd_ready{job="retryd", instance="c"}
        values: 0x20
      - series: retryd_broker_reachable{job="retryd", instance="a"}
        values: 1x20
      - series: retryd_broker_reachable{job="retryd", instance="b"}
        values: 0x20
      - series: retryd_intake_paused{job="retryd", instance="c"}
        values: 1x20
    alert_rule_test:
      - { eval_time: 9m, alertname: RetrydNotReady, exp_alerts: [] }
      - eval_time: 11m
        alertname: RetrydNotReady
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a is not ready."
              runbook: docs/monitoring.md#retrydnotready

  - name: a burst that is read passes, and a lasting backlog does not
    interval: 1m
    input_series:
      - series: retryd_unread_records{job="retryd", instance="a"}
        values: 50000x20
      - series: retryd_unread_records{job="retryd", instance="b"}
        values: 90000-9000x10 0x10
    alert_rule_test:
      - { eval_time: 14m, alertname: RetrydFallingBehind, exp_alerts: [] }
      - eval_time: 16m
        alertname: RetrydFallingBehind
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a has 50k records still to read."
              runbook: docs/monitoring.md#retrydfallingbehind

  - name: a store is nearly full by its room, which may be the disk's
    interval: 1m
    input_series:
      - series: retryd_store_used_bytes{job="retryd", instance="a"}
        values: 900x20
      - series: retryd_store_room_bytes{job="retryd", instance="a"}
        values: 100x20
      - series: retryd_store_used_bytes{job="retryd", instance="b"}
        values: 900x20
      - series: retryd_store_room_bytes{job="retryd", instance="b"}
        values: 300x20
    alert_rule_test:
      - { eval_time: 9m, alertname: RetrydStoreNearlyFull, exp_alerts: [] }
      - eval_time: 11m
        alertname: RetrydStoreNearlyFull
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "The store on a is 90% full."
              runbook: docs/monitoring.md#retrydstorenearlyfull

  - name: one failure of the store passes, and a run of them does not
    interval: 1m
    input_series:
      - series: retryd_store_failures_total{job="retryd", instance="a"}
        values: 0+1x20
      - series: retryd_store_failures_total{job="retryd", instance="b"}
        values: 0 1x20
    alert_rule_test:
      - { eval_time: 10m, alertname: RetrydStoreFailing, exp_alerts: [] }
      - eval_time: 12m
        alertname: RetrydStoreFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "The store on a keeps failing."
              runbook: docs/monitoring.md#retrydstorefailing

  - name: failing sends fire unless the broker is away
    interval: 1m
    input_series:
      - series: retryd_send_failures_total{job="retryd", instance="a"}
        values: 0+5x20
      - series: retryd_send_failures_total{job="retryd", instance="b"}
        values: 0+5x20
      - series: retryd_broker_reachable{job="retryd", instance="b"}
        values: 0x20
    alert_rule_test:
      - { eval_time: 15m, alertname: RetrydSendsFailing, exp_alerts: [] }
      - eval_time: 17m
        alertname: RetrydSendsFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "Kafka keeps failing records from retryd on a."
              runbook: docs/monitoring.md#retrydsendsfailing

  - name: a commit that fails in a rebalance passes, and a run of them does not
    interval: 1m
    input_series:
      - series: retryd_commit_failures_total{job="retryd", instance="a"}
        values: 0+5x20
      - series: retryd_commit_failures_total{job="retryd", instance="b"}
        values: 0 2x20
    alert_rule_test:
      - { eval_time: 15m, alertname: RetrydCommitsFailing, exp_alerts: [] }
      - eval_time: 17m
        alertname: RetrydCommitsFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a cannot commit, so a takeover would repeat retries."
              runbook: docs/monitoring.md#retrydcommitsfailing

  - name: the very first dead letter fires, a gap in the scrapes does not, and a later one does
    interval: 1m
    input_series:
      - series: retryd_dead_total{job="retryd", instance="a", topic="orders", group="billing"}
        values: _x5 1x20 _x10 1x20 2x5
      - series: retryd_dead_total{job="retryd", instance="a", topic="mail", group="post"}
        values: 0x70
    alert_rule_test:
      - { eval_time: 4m, alertname: RetrydNewDeadLetters, exp_alerts: [] }
      - eval_time: 6m
        alertname: RetrydNewDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, topic: orders, group: billing }
            exp_annotations:
              summary: "Records of orders have become dead letters."
              runbook: docs/monitoring.md#retrydnewdeadletters
      - { eval_time: 25m, alertname: RetrydNewDeadLetters, exp_alerts: [] }
      - { eval_time: 48m, alertname: RetrydNewDeadLetters, exp_alerts: [] }
      - eval_time: 59m
        alertname: RetrydNewDeadLetters
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, topic: orders, group: billing }
            exp_annotations:
              summary: "Records of orders have become dead letters."
              runbook: docs/monitoring.md#retrydnewdeadletters

  - name: dead letters that stay stuck fire
    interval: 1m
    input_series:
      - series: retryd_dead_letters_stuck{job="retryd", instance="a"}
        values: 3x10
      - series: retryd_dead_letters_stuck{job="retryd", instance="b"}
        values: 0x10
    alert_rule_test:
      - { eval_time: 4m, alertname: RetrydDeadLettersStuck, exp_alerts: [] }
      - eval_time: 6m
        alertname: RetrydDeadLettersStuck
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a cannot write 3 dead letters."
              runbook: docs/monitoring.md#retryddeadlettersstuck

  - name: an unsafe topic is told at once
    interval: 1m
    input_series:
      - series: retryd_topics_unsafe{job="retryd", instance="a"}
        values: 0 0 1
    alert_rule_test:
      - { eval_time: 1m, alertname: RetrydTopicUnsafe, exp_alerts: [] }
      - eval_time: 2m
        alertname: RetrydTopicUnsafe
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd }
            exp_annotations:
              summary: "A topic of retryd has a setting that loses records."
              runbook: docs/monitoring.md#retrydtopicunsafe

  - name: a new instance has time to index
    interval: 1m
    input_series:
      - series: retryd_dead_letters_unindexed{job="retryd", instance="a"}
        values: 2000x40
      - series: retryd_dead_letters_unindexed{job="retryd", instance="b"}
        values: 2000-200x10 0x30
    alert_rule_test:
      - { eval_time: 29m, alertname: RetrydDeadLettersUnindexed, exp_alerts: [] }
      - eval_time: 31m
        alertname: RetrydDeadLettersUnindexed
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, instance: a }
            exp_annotations:
              summary: "retryd on a does not list 2k dead letters."
              runbook: docs/monitoring.md#retryddeadlettersunindexed

  - name: a forgotten pause fires once for all instances
    interval: 1m
    input_series:
      - series: retryd_target_paused{job="retryd", instance="a", topic="orders"}
        values: 1x400
      - series: retryd_target_paused{job="retryd", instance="b", topic="orders"}
        values: 1x400
    alert_rule_test:
      - { eval_time: 5h59m, alertname: RetrydTargetLeftPaused, exp_alerts: [] }
      - eval_time: 6h1m
        alertname: RetrydTargetLeftPaused
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, topic: orders }
            exp_annotations:
              summary: "Retries for orders have been paused for six hours."
              runbook: docs/monitoring.md#retrydtargetleftpaused

  - name: a short outage tells nobody, and a long one warns before its patience ends
    interval: 1m
    input_series:
      - series: retryd_outage_seconds{job="retryd", instance="a", group="billing", dependency="db"}
        values: 0+60x120
      - series: retryd_outage_patience_left_seconds{job="retryd", instance="a", group="billing", dependency="db"}
        values: 6000-60x120
    alert_rule_test:
      - { eval_time: 30m, alertname: RetrydOutageLasts, exp_alerts: [] }
      - eval_time: 31m
        alertname: RetrydOutageLasts
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd, group: billing, dependency: db }
            exp_annotations:
              summary: "Records of billing have waited for a dependency for 31m 0s."
              runbook: docs/monitoring.md#retrydoutagelasts
      - { eval_time: 80m, alertname: RetrydPatienceRunningOut, exp_alerts: [] }
      - eval_time: 84m
        alertname: RetrydPatienceRunningOut
        exp_alerts:
          - exp_labels: { severity: critical, job: retryd, group: billing, dependency: db }
            exp_annotations:
              summary: "Records of billing that wait for a dependency are about to spend their attempts."
              runbook: docs/monitoring.md#retrydpatiencerunningout

  - name: a key may be blocked for as long as the tiered policy lasts
    interval: 1m
    input_series:
      - series: retryd_blocked_longest_seconds{job="retryd", instance="a"}
        values: 0+60x130
    alert_rule_test:
      - { eval_time: 100m, alertname: RetrydKeyStaysBlocked, exp_alerts: [] }
      - eval_time: 121m
        alertname: RetrydKeyStaysBlocked
        exp_alerts:
          - exp_labels: { severity: warning, job: retryd }
            exp_annotations:
              summary: "Records have waited behind one key for 2h 1m 0s."
              runbook: docs/monitoring.md#retrydkeystaysblocked
