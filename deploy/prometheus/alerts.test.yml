# Each alert is quiet while all is well, or through a short blip, and fires when the trouble lasts.
rule_files: [alerts.yml]
tests:
  - name: replicas go, one and then both
    interval: 1m
    input_series:
      - {series: 'up{job="handrail", instance="a"}', values: 1x10 0x9 stale}
      - {series: 'up{job="handrail", instance="b"}', values: 1x20 stale}
    alert_rule_test:
      - {eval_time: 13m, alertname: HandrailReplicaDown}
      - eval_time: 18m
        alertname: HandrailReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: handrail, instance: a}
            exp_annotations: {summary: a cannot be scraped.}
      - {eval_time: 18m, alertname: HandrailDown}
      - eval_time: 23m
        alertname: HandrailDown
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: No replica can be scraped.}}

  - name: requests fail, and then stop
    interval: 1m
    input_series:
      - {series: 'handrail_requests_total{status="200"}', values: 0+600x40 24000x20}
      - {series: 'handrail_requests_total{status="429"}', values: 0+300x40 12000x20}
      - {series: 'handrail_requests_total{status="503"}', values: 0+10x20 300+100x19 2200x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: HandrailErrors}
      - eval_time: 35m
        alertname: HandrailErrors
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: 10% of requests fail.}}
      - {eval_time: 40m, alertname: HandrailTrafficStopped}
      - eval_time: 55m
        alertname: HandrailTrafficStopped
        exp_alerts:
          - {exp_labels: {severity: warning}, exp_annotations: {summary: Requests have stopped coming.}}

  - name: a blip at 5m, and lasting trouble from 20m
    interval: 30s
    input_series:
      - {series: 'handrail_decisions_total{stage="judge", action="error", mode="enforce"}', values: 0x9 1x29 2+1x30}
      - {series: 'handrail_decisions_total{stage="trial", action="error", mode="shadow"}', values: 0+1x70}
      - {series: 'handrail_decisions_total{stage="pii", action="deny", mode="enforce"}', values: 0+1x70}
      - {series: 'handrail_servers_taken_out_total{upstream="vllm"}', values: 0x9 1x29 2+3x30}
      - {series: 'handrail_shed_total{reason="max_in_flight"}', values: 0x9 1x29 2+1x30}
      - {series: 'handrail_shed_total{reason="client_timeout"}', values: 0+1x70}
      - {series: 'handrail_policy_valid{instance="a"}', values: 1x9 0 0 1x27 0x30}
    alert_rule_test:
      - {eval_time: 6m, alertname: HandrailStageFailing}
      - {eval_time: 6m, alertname: HandrailServerOut}
      - {eval_time: 6m, alertname: HandrailOverloaded}
      - {eval_time: 5m, alertname: HandrailPolicyBroken}
      - eval_time: 30m
        alertname: HandrailStageFailing
        exp_alerts:
          - exp_labels: {severity: critical, stage: judge}
            exp_annotations: {summary: Stage judge keeps failing.}
      - eval_time: 30m
        alertname: HandrailServerOut
        exp_alerts:
          - exp_labels: {severity: warning, upstream: vllm}
            exp_annotations: {summary: A server of vllm stays out.}
      - eval_time: 30m
        alertname: HandrailOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, reason: max_in_flight}
            exp_annotations: {summary: Workers are turning clients away (max_in_flight).}
      - eval_time: 30m
        alertname: HandrailPolicyBroken
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot load the policy file, and runs an older one."}

  - name: one lost audit or log line is enough, and so is a short outage of Redis
    interval: 30s
    input_series:
      - {series: 'handrail_audit_lines_total{instance="a", result="written"}', values: 0+50x30}
      - {series: 'handrail_audit_lines_total{instance="a", result="failed"}', values: 0x19 1x10}
      - {series: 'handrail_log_lines_dropped_total{instance="a"}', values: 0x19 1x10}
      - {series: handrail_store_errors_total, values: 0x19 40x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: HandrailLogLost}
      - eval_time: 11m
        alertname: HandrailLogLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a has dropped log lines.}
      - {eval_time: 9m, alertname: HandrailAuditLost}
      - {eval_time: 9m, alertname: HandrailStoreFailing}
      - eval_time: 11m
        alertname: HandrailAuditLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, result: failed}
            exp_annotations: {summary: a has lost audit lines (failed).}
      - eval_time: 11m
        alertname: HandrailStoreFailing
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: Redis is failing requests.}}

  - name: an upstream fails, and Handrail slows down, from 20m
    interval: 1m
    input_series:
      - {series: 'handrail_upstream_attempts_total{upstream="vllm", outcome="ok"}', values: 0+30x45}
      - {series: 'handrail_upstream_attempts_total{upstream="vllm", outcome="bad_request"}', values: 0+30x45}
      - {series: 'handrail_upstream_attempts_total{upstream="vllm", outcome="timeout"}', values: 0x20 60+60x24}
      - {series: 'handrail_overhead_seconds_bucket{le="0.25"}', values: 0+100x20 2050+50x24}
      - {series: 'handrail_overhead_seconds_bucket{le="1.0"}', values: 0+100x45}
      - {series: 'handrail_overhead_seconds_bucket{le="+Inf"}', values: 0+100x45}
    alert_rule_test:
      - {eval_time: 20m, alertname: HandrailUpstreamFailing}
      - {eval_time: 20m, alertname: HandrailSlow}
      - eval_time: 40m
        alertname: HandrailUpstreamFailing
        exp_alerts:
          - exp_labels: {severity: warning, upstream: vllm}
            exp_annotations: {summary: 50% of calls to vllm fail.}
      - eval_time: 40m
        alertname: HandrailSlow
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Handrail adds over 250 ms to one request in twenty.}

  - name: the database fails from 10m, and the queue is full from 20m
    interval: 30s
    input_series:
      - {series: handrail_database_errors_total, values: 0x19 30+30x30}
      - {series: 'handrail_records_dropped_total{instance="a"}', values: 0x39 500+500x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: HandrailDatabaseFailing}
      - eval_time: 12m
        alertname: HandrailDatabaseFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The database of keys, requests and spend is failing."}
      - {eval_time: 19m, alertname: HandrailRecordsLost}
      - eval_time: 21m
        alertname: HandrailRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a has dropped records of requests.}
