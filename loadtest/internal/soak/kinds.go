package soak

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	faultyShare = 0.15
	apiKey      = "soak-key"
)

// backs are the ways from the gateway to the upstreams. Each has its routes under its name.
var backs = []string{"http1", "https", "h2c", "h2"}

// A kind is one sort of client. It changes an ordinary small GET to suit, and reports whether it
// did what it is there for.
type kind struct {
	group  group
	name   string
	weight int
	http1  bool // it writes HTTP/1.1 itself
	route  string
	play   func(context.Context, *request, *rand.Rand) bool
}

var kinds = []kind{
	{succeeded, "GET", 12, false, "plain", get},
	{succeeded, "POST", 12, false, "plain", post},
	{succeeded, "large download", 1, false, "plain", download},
	{succeeded, "large upload", 1, false, "plain", upload},
	{succeeded, "event stream", 3, false, "plain", stream},
	{succeeded, "pipeline", 3, true, "plain", pipeline},
	{succeeded, "HTTP/1.0", 2, true, "plain", oldClient},
	{succeeded, "tunnel", 2, true, "plain", tunnel},
	{succeeded, "retry", 4, false, "retry", retry},
	{succeeded, "hedge", 3, false, "hedge", hedge},
	{succeeded, "queue", 1, false, "queue", queue},
	{succeeded, "breaker", 2, false, "breaker", breaker},
	{succeeded, "auth", 3, false, "auth", authenticate},
	{succeeded, "rate limit", 2, false, "limit", rateLimit},
	{succeeded, "compression", 4, false, "compress", compress},
	{succeeded, "cache", 2, false, "cache", cache},
	{succeeded, "composition", 3, false, "compose", compose},
	{succeeded, "mirror", 3, false, "mirror", post},
	{clientFaults, "vanish while waiting", 2, false, anyRoute, vanishWaiting},
	{clientFaults, "vanish in an upload", 2, false, anyRoute, vanishSending},
	{clientFaults, "vanish in a reply", 2, false, anyRoute, vanishReading},
	{clientFaults, "dribble", 1, true, anyRoute, dribble},
	{clientFaults, "stop sending", 1, true, "plain", stopSending},
	{clientFaults, "stop reading", 1, false, "plain", stopReading},
}

// anyRoute stands for one of passingRoutes, which take any request and give back the upstream's reply.
const anyRoute = ""

var passingRoutes = []string{"plain", "retry", "hedge", "queue", "compress", "cache", "mirror"}

// size is as likely to be in one power of two as in another.
func size(random *rand.Rand, least, most int) int {
	doublings := 0
	for least<<(doublings+1) < most {
		doublings++
	}
	from := least << random.IntN(doublings+1)
	return min(from+random.IntN(from), most)
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func get(ctx context.Context, r *request, _ *rand.Rand) bool { return r.send(ctx).good }

func post(ctx context.Context, r *request, random *rand.Rand) bool {
	r.method, r.Upload = http.MethodPost, size(random, 1, 128<<10)
	if random.IntN(10) == 0 {
		r.header.Set("Expect", "100-continue")
	}
	return r.send(ctx).good
}

func download(ctx context.Context, r *request, random *rand.Rand) bool {
	r.Size = size(random, 2<<20, 6<<20)
	return r.send(ctx).good
}

func upload(ctx context.Context, r *request, random *rand.Rand) bool {
	r.method, r.Upload = http.MethodPost, size(random, 2<<20, 6<<20)
	return r.send(ctx).good
}

func stream(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.Form = eventStream
	return r.send(ctx).good
}

func retry(ctx context.Context, r *request, random *rand.Rand) bool {
	if r.Fault == "" {
		r.Fault = pick(random, []fault{answers503, answers503, hangsUp, resets})
	}
	if r.method = pick(random, []string{http.MethodGet, http.MethodPut, http.MethodPost}); r.method != http.MethodGet {
		r.Upload = size(random, 1, 128<<10)
	}
	good := r.send(ctx).good
	if good && r.Fault == answers503 {
		r.ledger.note(effects, "retried")
	}
	return good
}

func hedge(ctx context.Context, r *request, random *rand.Rand) bool {
	if r.Delay = time.Duration(size(random, 10, 80)) * time.Millisecond; r.Fault == "" && random.IntN(2) == 0 {
		r.Fault = stalls
	}
	good := r.send(ctx).good
	if good && r.Fault == stalls {
		r.ledger.note(effects, "hedged")
	}
	return good
}

// sibling is a request like r, with an id of its own.
func (r *request) sibling() *request {
	other := *r
	other.Serial = r.ledger.open()
	return &other
}

// together sends n requests at once.
func together(ctx context.Context, n int, next func() *request) []outcome {
	outcomes := make([]outcome, n)
	var all sync.WaitGroup
	for i := range outcomes {
		r := next()
		all.Go(func() { outcomes[i] = r.send(ctx) })
	}
	all.Wait()
	return outcomes
}

func anyGood(outcomes []outcome) bool {
	return slices.ContainsFunc(outcomes, func(o outcome) bool { return o.good })
}

func queue(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.Delay = 50 * time.Millisecond
	return anyGood(together(ctx, 8, r.sibling))
}

func breaker(ctx context.Context, r *request, random *rand.Rand) bool {
	if random.IntN(2) == 0 {
		failing := *r
		failing.Fault = answers503
		together(ctx, 4, failing.sibling)
	}
	return r.send(ctx).good
}

func authenticate(ctx context.Context, r *request, random *rand.Rand) bool {
	if random.IntN(3) > 0 {
		r.header.Set("X-Api-Key", apiKey)
		return r.send(ctx).good
	}
	r.header.Set("X-Api-Key", "not-"+apiKey)
	if r.send(ctx).header != nil {
		r.ledger.fail(admitted, "%v", r)
	}
	return false
}

func rateLimit(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.header.Set("Soak-Caller", r.id())
	return anyGood(together(ctx, 3, r.sibling))
}

func compress(ctx context.Context, r *request, random *rand.Rand) bool {
	coding := pick(random, codings)
	r.header.Set("Accept-Encoding", coding)
	r.Size, r.Form = size(random, 1<<10, 256<<10), pick(random, []form{plainText, plainText, eventStream})
	o := r.send(ctx)
	if o.good && o.header.Get("Content-Encoding") == coding {
		r.ledger.note(effects, coding)
	}
	return o.good
}

// cache has several clients ask for one object at once, and another afterwards. They share its id.
func cache(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.Delay = 100 * time.Millisecond
	outcomes := append(together(ctx, 3, func() *request { return r }), r.send(ctx))
	for _, o := range outcomes {
		for _, how := range []string{"hit", "collapsed"} {
			if o.good && strings.Contains(o.header.Get("Cache-Status"), "; "+how) {
				r.ledger.note(effects, "cache "+how)
			}
		}
	}
	return anyGood(outcomes)
}

func compose(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.Form = composed
	return r.send(ctx).good
}
