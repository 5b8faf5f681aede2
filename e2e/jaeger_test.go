package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// jaeger is a real Jaeger, running deploy/jaeger.yaml on ports of the kernel's choice.
type jaeger struct {
	query string
	otlp  map[string]string // addresses by protocol
}

func (r *rig) jaeger() *jaeger {
	r.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("JAEGER"), "jaeger"))
	if err != nil {
		const how = "needs Jaeger v2 on PATH, or its path in JAEGER; docs/tracing.md says how to build it"
		if os.Getenv("CI") == "true" {
			r.Fatal(how)
		}
		r.Skip(how)
	}
	log := new(output)
	cmd := exec.Command(path, "--config", moduleRoot+"/deploy/jaeger.yaml")
	cmd.Env = []string{"JAEGER_OTLP_GRPC_PORT=0", "JAEGER_OTLP_HTTP_PORT=0", "JAEGER_QUERY_HTTP_PORT=0", "JAEGER_QUERY_GRPC_PORT=0"}
	cmd.Stdout, cmd.Stderr = log, log
	must(r, cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if r.Failed() {
			r.Logf("Jaeger's log:\n%.8000s", log)
		}
	})
	address := func(message string) (found string) {
		line := regexp.MustCompile(message + `: "(127\.0\.0\.1:[1-9]\d*)"`)
		r.eventually("Jaeger to log "+message, func() bool {
			if match := line.FindStringSubmatch(log.String()); match != nil {
				found = match[1]
			}
			return found != ""
		})
		return found
	}
	return &jaeger{
		query: address(`Query server started.*"http_addr"`),
		otlp:  map[string]string{"http/protobuf": address(`Starting HTTP server.*"endpoint"`), "grpc": address(`Starting GRPC server.*"endpoint"`)},
	}
}

// trace reads a trace through the API that Jaeger's UI uses.
func (j *jaeger) trace(r *rig, id string) (spans []span) {
	r.Helper()
	reply, err := r.httpClient().Get("http://" + j.query + "/api/traces/" + id)
	must(r, err)
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusNotFound {
		return nil
	}
	var body struct {
		Data []struct {
			Processes map[string]struct{ ServiceName string }
			Spans     []struct {
				TraceID, SpanID, OperationName, ProcessID string
				StartTime, Duration                       uint64
				References                                []struct{ RefType, SpanID string }
				Tags                                      []struct {
					Key   string
					Value json.RawMessage
				}
			}
		}
	}
	must(r, json.NewDecoder(reply.Body).Decode(&body))
	equal(r, "traces", len(body.Data), 1)
	for _, s := range body.Data[0].Spans {
		tags := map[string]string{"service.name": body.Data[0].Processes[s.ProcessID].ServiceName}
		for _, tag := range s.Tags {
			tags[tag.Key] = strings.Trim(string(tag.Value), `"`)
		}
		equal(r, "references of "+s.OperationName, len(s.References), 1)
		equal(r, "kind of reference", s.References[0].RefType, "CHILD_OF")
		found := span{
			trace: s.TraceID, id: s.SpanID, parent: s.References[0].SpanID, name: s.OperationName, kind: tags["span.kind"],
			start: s.StartTime, end: s.StartTime + s.Duration, tags: tags,
		}
		if found.kind == "server" {
			found.end++ // the API rounds both starts and durations down to microseconds
		}
		spans = append(spans, found)
	}
	return spans
}

func TestJaegerShowsTheModel(t *testing.T) {
	eachModel(t, func(r *rig) {
		j, up := r.jaeger(), r.upstream()
		for i, protocol := range otlpProtocols {
			g := r.start(`
tracing: {endpoint: "http://%s", protocol: %s, serviceName: edge}
routes: [{template: "/users/{id}", retry: {attempts: 2}, backend: %q}]
`, j.otlp[protocol], protocol, up.url)
			id := fmt.Sprint(i+1, callerTrace[1:])
			client := g.open(request("GET /users/7", "traceparent: 00-"+id+"-"+callerSpan+"-01"))
			first := up.next()
			first.answer(response("503 Busy", length(0)))
			second := up.next()
			second.answer(ok("done"))
			reply := client.reply()
			client.close()
			g.stop()

			var spans []span
			r.eventually("the trace over "+protocol, func() bool { spans = j.trace(r, id); return len(spans) >= 8 })
			server, attempts := expectTree(r, spans, "GET /users/{id}", "first half", "queue wait", "GET", "queue wait", "GET", "second half", "write")
			equal(r, "the server span's parent", server.parent, callerSpan)
			server.expectTags(r, "service.name", "edge", "http.response.status_code", "200", "tandem.request_id", reply.id(), "error", "")
			attempts[0].expectTags(r, "error", "true", "error.type", "503")
			attempts[1].expectTags(r, "url.full", up.url+"/users/7", "http.request.resend_count", "1", "error", "")
			first.expectField("traceparent", traceparentOf(attempts[0]))
			second.expectField("traceparent", traceparentOf(attempts[1]))
		}
	})
}
