global:
  checkNewVersion: false
  sendAnonymousUsage: false
log:
  level: ERROR
entryPoints:
  front:
    address: "{{.Listen}}"
    transport:
      lifeCycle: {graceTimeOut: 1s}
serversTransport:
  maxIdleConnsPerHost: 512
providers:
  file: {filename: traefik-routes.yaml, watch: false}
