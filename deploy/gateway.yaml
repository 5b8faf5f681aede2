# The configuration that the package and the image start with.
# After an edit: gateway check --config /etc/tandem/gateway.yaml
listen: ":8080"
admin: {address: "127.0.0.1:9901", token: "${TANDEM_ADMIN_TOKEN:-}"}
routes:
  # - {path: /api, backend: "http://127.0.0.1:5001"}
  - exact: /
    respond: {body: "Tandem is running. Its routes go in /etc/tandem/gateway.yaml.\n"}
