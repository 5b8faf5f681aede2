package soak

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"testing/iotest"
	"time"
)

// The clients that leave or fall silent, in any protocol.

func vanishWaiting(ctx context.Context, r *request, random *rand.Rand) bool {
	r.Delay = time.Duration(size(random, 1, 200)) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, time.Duration(random.Int64N(int64(r.Delay))))
	defer cancel()
	return !r.send(ctx).good && ctx.Err() != nil
}

var errVanished = errors.New("the client has vanished")

func vanishSending(ctx context.Context, r *request, random *rand.Rand) bool {
	r.method, r.Upload = http.MethodPost, size(random, 1<<10, 512<<10)
	body := io.MultiReader(bytes.NewReader(r.upload()[:random.IntN(r.Upload)]), iotest.ErrReader(errVanished))
	resp, err := r.front.transport.RoundTrip(r.build(ctx, body))
	if err == nil {
		r.judge(resp)
	}
	return errors.Is(err, errVanished)
}

func vanishReading(ctx context.Context, r *request, random *rand.Rand) bool {
	r.Size = size(random, 64<<10, 1<<20)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resp, err := r.front.transport.RoundTrip(r.build(ctx, nil))
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	defer cancel() // before the body is closed, which might read the rest of it
	read := &io.LimitedReader{R: resp.Body, N: int64(1 + random.IntN(r.Size))}
	resp.Body = io.NopCloser(vanishing{read})
	r.judge(resp)
	return read.N == 0
}

// vanishing makes its limit an error, where a LimitedReader would make it the end.
type vanishing struct{ *io.LimitedReader }

func (v vanishing) Read(p []byte) (int, error) {
	if v.N == 0 {
		return 0, errVanished
	}
	return v.LimitedReader.Read(p)
}

// stopReading takes none of a body that no buffers can hold, until the gateway has let the upstream go.
func stopReading(ctx context.Context, r *request, _ *rand.Rand) bool {
	r.Size, r.Fault = maxBody, ""
	finished := r.ledger.watch(r.Serial)
	defer r.ledger.finish(r.Serial)
	resp, err := r.front.transport.RoundTrip(r.build(ctx, nil))
	if err != nil {
		return false
	}
	if resp.StatusCode == http.StatusOK {
		select {
		case <-finished:
		case <-ctx.Done():
		}
	}
	return !r.judge(resp).good && resp.StatusCode == http.StatusOK
}
