package load

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tandem/loadtest/internal/origin"
)

func TestAStreamNamesEachFailureAndNeverResends(t *testing.T) {
	for want, answer := range map[Failure]http.HandlerFunc{
		"":        func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(origin.Body(origin.SmallBytes)) },
		"503":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		WrongBody: func(http.ResponseWriter, *http.Request) {},
		Broken:    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		TimedOut:  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		var calls atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			answer(w, r)
		}))
		stream := Stream{Rate: 200, Path: "/", Timeout: time.Minute}
		if want == TimedOut {
			stream.Timeout = 100 * time.Millisecond
		}
		outcomes := stream.Send(t.Context(), strings.TrimPrefix(server.URL, "http://"), time.Now(), 100*time.Millisecond)
		server.Close()
		if len(outcomes) < 10 || int(calls.Load()) > len(outcomes) {
			t.Errorf("%q: %d requests made %d calls", want, len(outcomes), calls.Load())
		}
		for _, o := range outcomes {
			if o.Failure != want {
				t.Fatalf("got %+v, want %q", o, want)
			}
		}
	}
}
