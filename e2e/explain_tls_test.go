package e2e

import (
	"fmt"
	"testing"
)

func TestExplainChoosesTheListenerByTheSchemeAndKnowsItsRedirect(t *testing.T) {
	t.Parallel()
	cert := newTestCA(t).issue()
	for _, row := range []struct {
		secure, redirect, url string
		want                  []string
	}{
		{":443", "true", "https://a.test/x", []string{"listener         secure", "X-Forwarded-Proto: https"}},
		{":8443", "true", "HTTPS://a.test/x", []string{"listener         secure", "X-Forwarded-Proto: https"}},
		{":443", "false", "http://a.test/x", []string{"listener         plain", "X-Forwarded-Proto: http\n"}},
		{":443", "true", "http://a.test:80/x?y=1", []string{"HTTP/1.1 308", "Location: https://a.test/x?y=1\n"}},
		{":8443", "{status: 301}", "http://a.test/x", []string{"HTTP/1.1 301", "Location: https://a.test:8443/x\n"}},
		{":8443", "{port: 443}", "http://a.test/x", []string{"Location: https://a.test/x\n"}},
	} {
		path := writeFile(t, t.TempDir(), "gateway.yaml", fmt.Sprintf(`
listeners:
  plain: {address: ":80", redirectToHTTPS: %s}
  secure: {address: %q, tls: {certificates: [{cert: %q, key: %q}]}}
routes: [{backend: "http://app"}]`, row.redirect, row.secure, cert.certFile, cert.keyFile))
		contains(t, "explain of "+row.url, command(t, ".", 0, "explain", "--config", path, "GET", row.url), row.want...)
	}
}
