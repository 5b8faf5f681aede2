package proxies

import (
	"context"
	"os"
	"path/filepath"

	"tandem/loadtest/internal/origin"
)

// StartStaticOrigin runs nginx as an upstream that costs the load generator's core as little as possible.
// It answers /large with origin's large body and every other path with its small one.
func StartStaticOrigin(ctx context.Context, dir string) (Server, error) {
	kind := Nginx
	kind.files, kind.args = []string{"origin.conf"}, nginxArgs("origin.conf")
	program, err := kind.Locate("")
	if err != nil {
		return Server{}, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Server{}, err
	}
	if err := os.WriteFile(filepath.Join(dir, "large"), origin.Body(origin.LargeBytes), 0o644); err != nil {
		return Server{}, err
	}
	return program.start(ctx, values{Setup: Setup{Dir: dir}, SmallBody: string(origin.Body(origin.SmallBytes))})
}
