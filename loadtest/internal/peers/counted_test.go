package peers

import (
	"os"
	"strings"
	"testing"

	"tandem/loadtest/internal/origin"
	"tandem/loadtest/internal/proxies"
)

func TestARunFailsWhenTheOriginsCountBeliesIt(t *testing.T) {
	nginx, err := proxies.Nginx.Locate("")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	ctx := t.Context()
	run := trial{bench: bench{scratch: t.TempDir()}, program: nginx, dir: t.TempDir()}
	v, err := run.startCounted(ctx, func(upstream string) proxies.Setup { return proxies.Forward(upstream) }, "/fast", origin.Body(origin.SmallBytes))
	if err != nil {
		t.Fatal(err)
	}
	defer v.stop()

	if err := v.origin.mark(ctx); err != nil {
		t.Fatal(err)
	}
	if err := checkHits(ctx, run, []*variant{v}); err == nil || !strings.Contains(err.Error(), "1000 of 1000 requests reached the origin") {
		t.Errorf("with no cache: got %v", err)
	}

	if err := v.origin.mark(ctx); err != nil {
		t.Fatal(err)
	}
	v.requests = 5
	if err := run.client.Check(ctx, v.server.URL("/fast"), origin.Body(origin.SmallBytes), 1, 14); err != nil {
		t.Fatal(err)
	}
	if err := checkComposition(ctx, run, []*variant{v}); err == nil || !strings.Contains(err.Error(), "5 requests made only 14 calls") {
		t.Errorf("with a call too few: got %v", err)
	}
}
