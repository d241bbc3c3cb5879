apiVersion: 1
providers:
  - {name: handrail, type: file, options: {path: /etc/grafana/dashboards}}
