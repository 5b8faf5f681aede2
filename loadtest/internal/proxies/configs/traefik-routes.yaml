{{with .TLS -}}
tls:
  stores:
    default:
      defaultCertificate: {certFile: "{{.File}}", keyFile: "{{.File}}"}
{{end -}}
http:
  services:
  {{- range .Backends}}
    {{.Name}}:
      loadBalancer:
        servers:
        {{- range .Addresses}}
          - url: "http://{{.}}"
        {{- end}}
  {{- end}}
  routers:
  {{- range $i, $route := .Routes}}
    r{{$i}}: {rule: "PathPrefix(`{{.Prefix}}`)", service: {{.Backend}}{{if $.TLS}}, tls: {}{{end}}}
  {{- end}}
