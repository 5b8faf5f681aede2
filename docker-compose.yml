# The gateway in front of the demo's upstreams, with traces, metrics and a shared rate limit. See docs/deployment.md.
name: tandem

x-tandem: &tandem
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: {soft: 65536, hard: 65536}

services:
  gateway:
    <<: *tandem
    command: [run, --config, /etc/tandem/gateway.yaml, --watch]
    environment:
      TANDEM_ADMIN_TOKEN: "${TANDEM_ADMIN_TOKEN:-demo}"
    # The folder, since a mounted file does not follow an editor that saves by renaming.
    volumes: ["./deploy/compose:/etc/tandem:ro"]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9901:9901"]
    healthcheck:
      test: [CMD, /usr/bin/gateway, status]
      interval: 5s
    stop_grace_period: 40s # above shutdown.drain
    depends_on: [upstreams, jaeger, redis]

  upstreams:
    <<: *tandem
    command: [demo, upstreams, "--fast=:9001", "--slow=:9002", "--flaky-a=:9003", "--flaky-b=:9004", "--stream=:9005"]

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: [--config, /etc/jaeger/jaeger.yaml]
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    volumes: ["./deploy/jaeger.yaml:/etc/jaeger/jaeger.yaml:ro"]
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro"]
    ports: ["127.0.0.1:9090:9090"]

  # Holds the buckets of the shared rate limit, which need no disk.
  redis:
    image: redis:8-alpine
    command: [redis-server, --save, ""]

  jmeter:
    profiles: [load]
    build: {context: ., dockerfile: deploy/compose/jmeter.Dockerfile}
    command:
      - --testfile=/plans/api.jmx
      - -Jhost=gateway
      - -Jusers=${USERS:-50}
      - -Jduration=${DURATION:-60}
      - -JwritePath=/fast
      - -JlargePercent=0
    volumes: ["./loadtest/plans:/plans:ro"]
    depends_on:
      gateway: {condition: service_healthy}
