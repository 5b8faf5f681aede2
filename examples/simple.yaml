# An API and a web front end behind one port.
listen: "${LISTEN:-:8080}"
routes:
  - {path: /api, backend: "${API_URL:-http://localhost:5001}"}
  - {path: /, backend: "${WEB_URL:-http://localhost:3000}"}
