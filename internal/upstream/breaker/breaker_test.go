package breaker

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"tandem/internal/config"
)

func newBreaker() *Breaker {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	return New("b", &config.CircuitBreaker{FailureRatio: 0.5, MinRequests: 4, Window: 10 * time.Second, OpenFor: 30 * time.Second, Trials: 2})
}

// play makes one call after another: g is good, b is bad, v is void, and a dot is a pause of 11s.
func play(t *testing.T, b *Breaker, script string, takes time.Duration) {
	t.Helper()
	for i, step := range script {
		if step == '.' {
			time.Sleep(11 * time.Second)
			continue
		}
		var p Pass
		if _, ok := b.Allow(&p); !ok {
			t.Fatalf("%s: call %d was refused", script, i)
		}
		time.Sleep(takes)
		for range 2 {
			p.Settle(map[rune]Verdict{'g': Good, 'b': Bad, 'v': Void}[step], takes, time.Duration(time.Now().UnixNano()))
		}
	}
}

func TestTheBreakerFollowsRecentOutcomes(t *testing.T) {
	for _, c := range []struct {
		script string
		takes  time.Duration
		want   string
	}{
		{"bbb", time.Millisecond, "closed"},
		{"ggbb", time.Millisecond, "open"},
		{"gggbb", time.Millisecond, "closed"},
		{"bbvvvvb", time.Millisecond, "closed"},
		{"bbb.b", time.Millisecond, "closed"},
		{"gggggggg.bbbb", time.Millisecond, "open"},
		{"bbbb", 5 * time.Minute, "open"},
		{"ggggggggbb", 5 * time.Minute, "open"},
		{"bgggbgggb", 5 * time.Minute, "closed"},
		{"bbbb...", time.Millisecond, "half-open"},
		{"bbbb...vvvg", time.Millisecond, "half-open"},
		{"bbbb...gb", time.Millisecond, "open"},
		{"bbbb...ggbbb", time.Millisecond, "closed"},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBreaker()
			if play(t, b, c.script, c.takes); b.State() != c.want {
				t.Errorf("%s, taking %s each: %s, want %s", c.script, c.takes, b.State(), c.want)
			}
		})
	}
}

func TestCallsFromBeforeTheBreakerOpenedDoNotCountAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker()
		old := make([]Pass, 10)
		for i := range old {
			b.Allow(&old[i])
		}
		play(t, b, "bbbb...gg", time.Millisecond)
		for i := range old {
			old[i].Settle(Bad, time.Minute, time.Duration(time.Now().UnixNano()))
		}
		if play(t, b, "b", time.Millisecond); b.State() != "closed" {
			t.Errorf("the breaker is %s", b.State())
		}
	})
}

func TestTheWindowStaysSmall(t *testing.T) {
	w := window{span: time.Second, needed: 20}
	for i := range 100000 {
		if w.add(false, time.Hour, time.Duration(i)*30*time.Millisecond); len(w.buckets) > bucketsPerSpan+w.needed+1 {
			t.Fatalf("%d buckets", len(w.buckets))
		}
	}
}

func TestSlowTrialsDoNotKeepOtherCallsOutAndStillCount(t *testing.T) {
	for _, c := range []struct {
		others string
		slow   Verdict
		want   string
	}{{"gg", Bad, "closed"}, {"vvgg", Bad, "closed"}, {"b", Good, "open"}, {"v", Good, "closed"}, {"g", Bad, "open"}, {"v", Void, "half-open"}} {
		synctest.Test(t, func(t *testing.T) {
			b := newBreaker()
			play(t, b, "bbbb...", time.Millisecond)
			var slow [2]Pass
			b.Allow(&slow[0])
			b.Allow(&slow[1])
			if _, ok := b.Allow(new(Pass)); ok {
				t.Fatal("a third trial was let in at once")
			}
			time.Sleep(longestPatience)
			play(t, b, c.others, time.Millisecond)
			for i := range slow {
				slow[i].Settle(c.slow, time.Minute, time.Duration(time.Now().UnixNano()))
			}
			if b.State() != c.want {
				t.Errorf("%s, then verdict %d of the slow ones: %s, want %s", c.others, c.slow, b.State(), c.want)
			}
		})
	}
}
