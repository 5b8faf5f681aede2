listen: ":${RELEASED_UNSET:-8080}"
engine: {model: fused, overload: refuse}
admin: none
accessLog: none
tracing: none
redis: redis://cache.test
routes:
  - {path: [/a, /b], auth: {forward: "http://auth.test/check"}, timeouts: none, retry: {}, backend: "http://app.test:3000"}
  - {respond: {}}
