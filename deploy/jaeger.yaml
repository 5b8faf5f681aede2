# Jaeger v2 for trying the gateway out: OTLP in, traces in memory, the UI and query API out.
#
#   jaeger --config deploy/jaeger.yaml
#
# Nothing here asks for a password, so it listens on loopback. In a container, set
# JAEGER_LISTEN_HOST=0.0.0.0.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:${env:JAEGER_OTLP_GRPC_PORT:-4317}"
      http:
        endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:${env:JAEGER_OTLP_HTTP_PORT:-4318}"

exporters:
  jaeger_storage_exporter:
    trace_storage: recent

extensions:
  jaeger_storage:
    backends:
      recent:
        memory:
          max_traces: 50000
  jaeger_query:
    storage:
      traces: recent
    http:
      endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:${env:JAEGER_QUERY_HTTP_PORT:-16686}"
    grpc:
      endpoint: "${env:JAEGER_LISTEN_HOST:-127.0.0.1}:${env:JAEGER_QUERY_GRPC_PORT:-16685}"

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
