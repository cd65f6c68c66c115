apiVersion: 1
providers:
  - {name: wardfs, type: file, options: {path: /etc/grafana/dashboards}}
