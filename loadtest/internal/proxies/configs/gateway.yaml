listen: "{{.Listen}}"
admin: none
accessLog: none
engine: {model: {{.Model}}}
backends:
{{- range .Backends}}
  {{.Name}}:
    endpoints:
    {{- range .Addresses}}
      - "http://{{.}}"
    {{- end}}
{{- end}}
routes:
{{- range .Routes}}
  - {path: "{{.Prefix}}", backend: {{.Backend}}}
{{- end}}
