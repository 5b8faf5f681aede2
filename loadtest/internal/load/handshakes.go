package load

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// Handshakes is a closed-loop load in which every request has a new connection and a full TLS handshake.
// wrk cannot give that, for it resumes its sessions.
type Handshakes struct {
	Client
	URL     string
	Want    []byte // the body of every reply
	Clients int
}

// Run makes as many connections as count, and fails if any does.
func (h Handshakes) Run(ctx context.Context, count int) error {
	r := runningHandshakes{Handshakes: h, ctx: ctx}
	r.while(func() bool { count--; return count >= 0 })
	return r.firstError
}

func (h Handshakes) begin(ctx context.Context, _ string, _ time.Duration) (turnTaker, error) {
	return &runningHandshakes{Handshakes: h, ctx: ctx}, nil
}

type runningHandshakes struct {
	Handshakes
	ctx context.Context

	mu         sync.Mutex
	total      Result
	firstError error
}

// while calls more under the lock, and returns when every connection has ended.
func (r *runningHandshakes) while(more func() bool) {
	transport := &http.Transport{TLSClientConfig: r.tlsConfig(), DisableKeepAlives: true, DisableCompression: true}
	var clients sync.WaitGroup
	for range r.Clients {
		clients.Go(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			for more() {
				r.mu.Unlock()
				err := r.get(r.ctx, transport, r.URL, r.Want)
				r.mu.Lock()
				r.total.Requests++
				if err != nil {
					r.total.Errors++
					r.firstError = cmp.Or(r.firstError, err)
				}
			}
		})
	}
	clients.Wait()
}

func (r *runningHandshakes) play(over <-chan struct{}) error {
	r.while(func() bool {
		select {
		case <-over:
			return false
		default:
			return true
		}
	})
	return nil
}

func (r *runningHandshakes) finish(context.Context) (Result, error) {
	if r.total.Errors == r.total.Requests {
		return Result{}, cmp.Or(r.firstError, errors.New("no request was sent"))
	}
	return r.total, nil
}

func (*runningHandshakes) Kill() {}
