package tracing

import (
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
	// backends gives each backend's public name. One that a reload has removed has none.
	backends map[string]string
}

func (s *secrets) follow(cfg *config.Config) {
	if s.config == cfg {
		return
	}
	*s = secrets{cfg, slices.Concat(signatures, cfg.Tracing.RedactQuery), map[string]string{}}
	if cfg.AccessLog != nil {
		s.parameters = append(s.parameters, cfg.AccessLog.RedactQuery...)
	}
	for _, backend := range cfg.Backends {
		s.backends[backend.Name] = cfg.PublicName(backend)
	}
}

func (s *secrets) target(target string) string {
	if !strings.Contains(target, "?") {
		return target
	}
	return string(telemetry.Redact([]byte(target), s.parameters))
}

// basePath hides the path of a backend whose URL is itself the secret, as a webhook's is.
func (s *secrets) basePath(a *attempt) string {
	if name := a.record.backend; a.BasePath != "" && s.backends[name] != name {
		return "/REDACTED"
	}
	return a.BasePath
}
