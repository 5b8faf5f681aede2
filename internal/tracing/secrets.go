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
		if route.Rewrite == nil {
			continue
		}
		for _, pair := range route.Rewrite.Query.Set {
			if mayBeSecret(pair.Value) && !slices.Contains(s.parameters, pair.Name.Value) {
				s.parameters = append(s.parameters, pair.Name.Value)
			}
		}
	}
}

// secretSource matches the placeholders that can hold a credential.
var secretSource = regexp.MustCompile(`\{(consumer|header|query|cookie)\.`)

func mayBeSecret(value config.Text) bool {
	return value.Secret() || secretSource.MatchString(value.Value)
}

func (s *secrets) target(target string) string {
	if !strings.Contains(target, "?") {
		return target
	}
	return string(telemetry.Redact([]byte(target), s.parameters))
}
