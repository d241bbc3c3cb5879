global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: handrail
    # Compose's DNS gives every replica's address. A static target would reach a different one each time.
    dns_sd_configs:
      - {names: [handrail], type: A, port: 8400, refresh_interval: 10s}
