global:
  scrape_interval: 5s

scrape_configs:
  - job_name: tandem
    static_configs:
      - targets: ["gateway:9901"]
