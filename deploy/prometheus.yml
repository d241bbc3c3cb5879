global:
  scrape_interval: 15s
scrape_configs:
  - job_name: handrail
    static_configs:
      - targets: ["handrail:8400"]
