{{if .TLS -}}
listeners:
  front: {address: "{{.Listen}}", tls: {certificates: [{cert: "{{.TLS.File}}", key: "{{.TLS.File}}"}]}}
{{- else -}}
listen: "{{.Listen}}"
{{- end}}
admin: {{or .Admin "none"}}
accessLog: {{or .AccessLog "none"}}
{{- with .Tracing}}
tracing: {{.}}
{{- end}}
{{- with .Consumers}}
consumers: {{.}}
{{- end}}
engine: {model: {{.Model}}}
backends:
{{- range .Backends}}
  {{.Name}}:
    {{- range $.Backend}}
    {{.}}
    {{- end}}
    endpoints:
    {{- range .Addresses}}
      - "http://{{.}}"
    {{- end}}
{{- end}}
routes:
{{- range .Routes}}
  - {path: "{{.Prefix}}", backend: {{.Backend}}{{range $.Route}}, {{.}}{{end}}}
{{- end}}
