# Scrapes one `candor --listen :9770`. In a cluster, replace static_configs with
# service discovery. By the job's name, the alerts know a target that has never answered.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: candor
    static_configs:
      - targets: ["127.0.0.1:9770"]
