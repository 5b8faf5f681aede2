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
    r{{$i}}: {rule: "PathPrefix(`{{.Prefix}}`)", service: {{.Backend}}}
  {{- end}}
