package origin

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const maxExportBytes = 16 << 20

// Collector takes spans over OTLP/HTTP, as uncompressed protobuf, and only counts them.
type Collector struct {
	URL string

	server *http.Server
	traces atomic.Int64
}

// ListenCollector serves on loopback until Close.
func ListenCollector() (*Collector, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Collector{URL: "http://" + listener.Addr().String()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", c.export)
	c.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = c.server.Serve(listener) }() // it returns when Close is called
	return c, nil
}

// Traces counts the server spans received, of which a traced request has one.
func (c *Collector) Traces() int { return int(c.traces.Load()) }

// Close drops the listener and every connection.
func (c *Collector) Close() { _ = c.server.Close() }

func (c *Collector) export(w http.ResponseWriter, r *http.Request) {
	// TracesData has the export request's wire form, and does not bring in gRPC.
	var data otlp.TracesData
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxExportBytes))
	if err != nil || proto.Unmarshal(body, &data) != nil {
		http.Error(w, "the body must be uncompressed OTLP protobuf of up to 16 MiB", http.StatusBadRequest)
		return
	}
	for _, resource := range data.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if span.GetKind() == otlp.Span_SPAN_KIND_SERVER {
					c.traces.Add(1)
				}
			}
		}
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
}
