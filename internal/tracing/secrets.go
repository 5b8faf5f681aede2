package tracing

import (
	"regexp"
	"slices"
	"strings"

	"tandem/internal/config"
	"tandem/internal/telemetry"
)

// signatures are the query parameters that the semantic conventions redact by default.
var signatures = []string{
	"X-Amz-Signature", "X-Amz-Credential", "X-Amz-Security-Token", "AWSAccessKeyId", "Signature", "sig", "X-Goog-Signature",
}

// secrets is what one configuration keeps out of spans.
type secrets struct {
	config     *config.Config
	parameters []string
}

func (s *secrets) follow(cfg *config.Config) {
	if s.config == cfg {
		return
	}
	*s = secrets{cfg, slices.Concat(signatures, cfg.Tracing.RedactQuery, cfg.CredentialParameters)}
	if cfg.AccessLog != nil {
		s.parameters = append(s.parameters, cfg.AccessLog.RedactQuery...)
	}
	// A span shows the upstream's URL too, into which a route may have put a secret.
	for _, route := range cfg.Routes {
		if route.Rewrite != nil {
			s.addAmong(route.Rewrite.Query.Set)
		}
		if route.Compose == nil {
			continue
		}
		for _, call := range route.Compose.Calls {
			s.addAmong(call.Query)
			// A filled-in value may span several parameters, so all of them are hidden.
			if _, query, _ := strings.Cut(call.Path.Value, "?"); query != "" && mayBeSecret(call.Path) {
				for parameter := range strings.SplitSeq(query, "&") {
					name, _, _ := strings.Cut(parameter, "=")
					s.add(name)
				}
			}
		}
	}
}

func (s *secrets) addAmong(query config.Pairs) {
	for _, pair := range query {
		if mayBeSecret(pair.Value) {
			s.add(pair.Name.Value)
		}
	}
}

func (s *secrets) add(parameter string) {
	if !slices.Contains(s.parameters, parameter) {
		s.parameters = append(s.parameters, parameter)
	}
}

// secretSource matches the placeholders that can hold a credential.
var secretSource = regexp.MustCompile(`\{(consumer|header|query|cookie|calls|item|request\.body)\.`)

func mayBeSecret(value config.Text) bool {
	return value.Secret() || secretSource.MatchString(value.Value)
}

func (s *secrets) target(target string) string {
	if !strings.Contains(target, "?") {
		return target
	}
	return string(telemetry.Redact([]byte(target), s.parameters))
}
