global: {scrape_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: wardfs
    static_configs:
      - targets: ["wardfs:9469"]
