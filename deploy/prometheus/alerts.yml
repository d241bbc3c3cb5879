# docs/reference/monitoring.md says what to do about each. Test them with: promtool test rules alerts.test.yml
groups:
  - name: handrail
    rules:
      - alert: HandrailDown
        # Discovery drops a replica that has stopped, so `up` may be absent and not 0.
        expr: absent(up{job="handrail"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No replica can be scraped.}

      - alert: HandrailReplicaDown
        expr: up{job="handrail"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}

      - alert: HandrailTrafficStopped
        # Replicas that are not ready get no requests, and so count no errors.
        expr: sum(rate(handrail_requests_total[5m])) == 0 and sum(rate(handrail_requests_total[6h])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Requests have stopped coming.}

      - alert: HandrailErrors
        expr: sum(rate(handrail_requests_total{status=~"5.."}[5m])) / sum(rate(handrail_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value | humanizePercentage }} of requests fail."}

      - alert: HandrailStoreFailing
        expr: sum(rate(handrail_store_errors_total[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Redis is failing requests.}

      - alert: HandrailStageFailing
        expr: sum by (stage) (rate(handrail_decisions_total{action="error", mode="enforce"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Stage {{ $labels.stage }} keeps failing."}

      - alert: HandrailPolicyBroken
        expr: handrail_policy_valid == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot load the policy file, and runs an older one."}

      - alert: HandrailAuditLost
        expr: sum by (instance, result) (rate(handrail_audit_lines_total{result=~"dropped|failed"}[10m])) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has lost audit lines ({{ $labels.result }})."}

      - alert: HandrailDatabaseFailing
        expr: sum(rate(handrail_database_errors_total[2m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The database of keys, requests and spend is failing."}

      - alert: HandrailRecordsLost
        expr: sum by (instance) (rate(handrail_records_dropped_total[10m])) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has dropped records of requests."}

      - alert: HandrailLogLost
        expr: sum by (instance) (rate(handrail_log_lines_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has dropped log lines."}

      - alert: HandrailUpstreamFailing
        expr: |
          sum by (upstream) (
            rate(handrail_upstream_attempts_total{outcome=~"connection|timeout|server_error|rate_limit"}[5m])
          ) / sum by (upstream) (rate(handrail_upstream_attempts_total[5m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.upstream }} fail."}

      - alert: HandrailServerOut
        # The breaker opens again after each failed probe, so this lasts as long as the server is out.
        expr: sum by (upstream) (rate(handrail_servers_taken_out_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A server of {{ $labels.upstream }} stays out."}

      - alert: HandrailOverloaded
        expr: sum by (reason) (rate(handrail_shed_total{reason=~"max_in_flight|max_buffered|connections"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Workers are turning clients away ({{ $labels.reason }})."}

      - alert: HandrailSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(handrail_overhead_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Handrail adds over 250 ms to one request in twenty.}
