package server

import (
	"tandem/internal/config"
	"tandem/internal/tracing"
)

// startTracing returns nil when tracing is off.
func startTracing(cfg *config.Config) (*tracing.Tracer, error) { return tracing.Start(cfg.Tracing) }

// redactedQuery names the parameters that the access log hides.
func redactedQuery(cfg *config.Config) []string {
	if cfg.AccessLog == nil {
		return nil
	}
	return cfg.AccessLog.RedactQuery
}
