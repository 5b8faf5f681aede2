package load

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"tandem/loadtest/internal/origin"
)

// Stream is one kind of client. Its requests arrive at random (a Poisson process), whether or not earlier
// ones are answered, so about Rate × Timeout are open at worst.
type Stream struct {
	Name    string  // sent as X-Tenant
	Rate    float64 // requests a second
	Path    string
	Put     bool // send the origin's small body in a PUT, in place of a GET
	Timeout time.Duration
	Seed    uint64 // equal seeds give equal arrival times
}

// Failure is why a request failed: one of these, or a status code.
type Failure string

// The failures that have no status.
const (
	TimedOut  Failure = "timeout"
	Broken    Failure = "connection"
	WrongBody Failure = "wrong body"
)

// Outcome is the fate of one request. Its times count from when it was due, so a generator that falls
// behind cannot hide a slow server.
type Outcome struct {
	Due     time.Duration // since the start of the run
	Late    time.Duration // until it was sent
	Latency time.Duration // until it ended
	Failure Failure       // empty for a 200 with the origin's small body, within the timeout
}

// Send runs the stream against address for length, and returns once every request has ended.
func (s Stream) Send(ctx context.Context, address string, start time.Time, length time.Duration) []Outcome {
	var outcomes []Outcome
	random := rand.New(rand.NewPCG(s.Seed, 0))
	gap := func() time.Duration { return time.Duration(random.ExpFloat64() / s.Rate * float64(time.Second)) }
	for due := gap(); due < length; due += gap() {
		outcomes = append(outcomes, Outcome{Due: due})
	}

	// net/http's client would resend a GET whose connection broke, and so hide the failure.
	client := &fasthttp.HostClient{Addr: address, MaxConns: len(outcomes), MaxIdemponentCallAttempts: 1}
	defer client.CloseIdleConnections()
	var open sync.WaitGroup
	defer open.Wait()
	body := origin.Body(origin.SmallBytes)
	for i := range outcomes {
		outcome := &outcomes[i]
		due := start.Add(outcome.Due)
		select {
		case <-ctx.Done():
			return outcomes[:i]
		case <-time.After(time.Until(due)):
		}
		open.Go(func() {
			outcome.Late = time.Since(due)
			outcome.Failure = s.call(client, body, due.Add(s.Timeout))
			outcome.Latency = time.Since(due)
		})
	}
	return outcomes
}

func (s Stream) call(client *fasthttp.HostClient, body []byte, deadline time.Time) Failure {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI("http://" + client.Addr + s.Path)
	request.Header.Set("X-Tenant", s.Name)
	if s.Put {
		request.Header.SetMethod(http.MethodPut)
		request.SetBodyRaw(body)
	}
	err := client.DoDeadline(request, response, deadline)
	switch {
	case errors.Is(err, fasthttp.ErrTimeout) || time.Now().After(deadline):
		return TimedOut
	case err != nil:
		return Broken
	case response.StatusCode() != http.StatusOK:
		return Failure(strconv.Itoa(response.StatusCode()))
	case !bytes.Equal(response.Body(), body):
		return WrongBody
	}
	return ""
}

// Throughput keeps exactly users requests open at address, and returns the good replies a second over
// length, after warmUp.
func Throughput(ctx context.Context, address string, users int, warmUp, length time.Duration) float64 {
	client := &fasthttp.HostClient{Addr: address, MaxConns: users, MaxIdemponentCallAttempts: 1}
	defer client.CloseIdleConnections()
	from := time.Now().Add(warmUp)
	until := from.Add(length)
	body := origin.Body(origin.SmallBytes)
	var good atomic.Int64
	var running sync.WaitGroup
	for range users {
		running.Go(func() {
			for ctx.Err() == nil && (Stream{Path: "/"}).call(client, body, until) == "" {
				if time.Now().After(from) {
					good.Add(1)
				}
			}
		})
	}
	running.Wait()
	return float64(good.Load()) / length.Seconds()
}
