# The front of Dify: model calls that think for minutes, and streams that last for hours.
listen: "${LISTEN:-:8080}"
admin: {address: "${ADMIN:-127.0.0.1:9901}"}
engine: {model: "${MODEL:-extended}"}
shutdown: {drain: "${DRAIN:-30s}"}
# Routes of your own. A reload takes them up, and drops no stream.
include: ["${EXTRA:-dify.d}/*.yaml"]

# Docker's resolver, so that a container which comes back at a new address is found again.
x-container: &container
  dns: {resolver: "${RESOLVER:-127.0.0.11}", refresh: "${DNS_REFRESH:-5s}"}

backends:
  api: {<<: *container, endpoints: ["${API:-http://api:5001}"]}
  web: {<<: *container, endpoints: ["${WEB:-http://web:3000}"]}
  plugins: {<<: *container, endpoints: ["${PLUGINS:-http://plugin_daemon:5002}"]}

defaults:
  # These limit silence. A stream may last for as long as it keeps sending.
  timeouts: {firstByte: "${SILENCE:-1h}", idle: "${SILENCE:-1h}"}
  maxBody: "${MAX_BODY:-100MB}"

routes:
  - {name: api, path: [/console/api, /api, /v1, /files, /mcp, /triggers], backend: api}
  - name: plugin hooks
    path: /e/
    requestHeaders: {set: {Dify-Hook-Url: "{request.scheme}://{request.host}{request.uri}"}}
    backend: plugins
  - {name: web, path: /, backend: web}
