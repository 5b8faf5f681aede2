package config

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
)

func TestInheritance(t *testing.T) {
	c := mustParse(t, `
defaults:
  timeouts: {connect: 1s, idle: 2s}
  methods: [GET, HEAD]
  headers: {A: "1", B: "1"}
  maxBody: 1KiB
  rewrite: {prefix: /v1, query: {set: {a: "1"}}}
  requestHeaders: {set: {From: defaults}}
  backend: http://app
policies:
  p: {timeouts: {idle: 3s, request: 4s}, requestHeaders: [{add: {From: p}}], maxBody: 2KiB}
  q: {timeouts: {idle: 5s}, redirect: {status: 308}}
routes:
  - use: [q, p]
    methods: [POST]
    headers: {b: "2", C: "2"}
    rewrite: {path: /x, query: {set: {b: "2"}}}
    requestHeaders: {remove: From}
    redirect: {to: /y}
  - {use: p, maxBody: none, methods: none, rewrite: none, requestHeaders: none, timeouts: {connect: none}}
  - {timeouts: none, respond: {}}
  - {}
`)
	r := c.Routes[0]
	equal(t, "maps merge", r.Timeouts, Timeouts{time.Second, 5 * time.Minute, 3 * time.Second, time.Minute, 4 * time.Second})
	equal(t, "header names merge without case", joined(r.Headers), "A=1 b=2 C=2")
	equal(t, "nested maps merge", joined(r.Rewrite.Query.Set), "a=1 b=2")
	equal(t, "path displaces prefix", r.Rewrite.Prefix, nil)
	equal(t, "lists replace", r.Methods, []string{"POST"})
	equal(t, "scalars replace", r.MaxBody, 2048)
	edits := r.RequestHeaders
	equal(t, "edits add up", []string{joined(edits[0].Set), joined(edits[1].Add), edits[2].Remove[0].Value}, []string{"From=defaults", "From=p", "From"})
	equal(t, "an action displaces another", r.Backend, nil)
	equal(t, "an action merges with its like", fmt.Sprint(r.Redirect.Status, r.Redirect.To.Value), "308/y")

	r = c.Routes[1]
	if r.MaxBody != 0 || r.Methods != nil || r.Rewrite != nil || r.RequestHeaders != nil || r.Timeouts.Connect != 0 || r.Timeouts.Idle != 3*time.Second {
		t.Errorf("none does not remove just its key: %+v", r.Settings)
	}
	equal(t, "timeouts: none", c.Routes[2].Timeouts, Timeouts{})

	r = c.Routes[3]
	equal(t, "other routes leave no trace",
		[]string{joined(r.Headers), joined(r.Rewrite.Query.Set), r.Rewrite.Prefix.Value, fmt.Sprint(r.Methods, len(r.RequestHeaders)), r.Backend.Name},
		[]string{"A=1 B=1", "a=1", "/v1", "[GET HEAD] 1", "http://app"})
}

// layerModel is a second, plain implementation of inheritance over three keys.
type layerModel struct {
	idle   time.Duration
	edits  []string
	params map[string]string
}

func randomLayer(rng *rand.Rand, id string) (keys []string, apply func(*layerModel)) {
	idle, edit, query := rng.IntN(4), rng.IntN(5), rng.IntN(5)
	if idle > 0 {
		keys = append(keys, "timeouts: {idle: "+[]string{"", "none", "1s", "2s"}[idle]+"}")
	}
	if edit == 1 {
		keys = append(keys, "requestHeaders: none")
	} else if edit > 1 {
		keys = append(keys, "requestHeaders: {remove: "+id+"}")
	}
	if query == 1 {
		keys = append(keys, "rewrite: none")
	} else if query > 1 {
		keys = append(keys, fmt.Sprintf("rewrite: {query: {set: {k%d: %s}}}", query, id))
	}
	return keys, func(m *layerModel) {
		if idle > 0 {
			m.idle = time.Duration(idle-1) * time.Second
		}
		if edit == 1 {
			m.edits = nil
		} else if edit > 1 {
			m.edits = append(m.edits, id)
		}
		if query == 1 {
			clear(m.params)
		} else if query > 1 {
			m.params[fmt.Sprint("k", query)] = id
		}
	}
}

func TestRandomLayersMatchAPlainModel(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		keys, defaults := randomLayer(rng, "d")
		text := "defaults: {" + strings.Join(keys, ", ") + "}\npolicies:\n"
		policies := make([]func(*layerModel), 3)
		for i := range policies {
			keys, policies[i] = randomLayer(rng, fmt.Sprint("p", i))
			text += fmt.Sprintf("  p%d: {%s}\n", i, strings.Join(keys, ", "))
		}
		text += "routes:\n"
		want := make([]layerModel, 12)
		for i := range want {
			want[i] = layerModel{idle: 5 * time.Minute, params: map[string]string{}}
			defaults(&want[i])
			var use []string
			for range rng.IntN(4) {
				p := rng.IntN(len(policies))
				use = append(use, fmt.Sprint("p", p))
				policies[p](&want[i])
			}
			keys, own := randomLayer(rng, fmt.Sprint("r", i))
			own(&want[i])
			text += fmt.Sprintf("  - {%s}\n", strings.Join(append(keys, "respond: {}", "use: ["+strings.Join(use, ", ")+"]"), ", "))
		}
		for i, r := range mustParse(t, text).Routes {
			got := layerModel{idle: r.Timeouts.Idle, params: map[string]string{}}
			for _, edit := range r.RequestHeaders {
				got.edits = append(got.edits, values(edit.Remove)...)
			}
			if r.Rewrite != nil {
				for _, p := range r.Rewrite.Query.Set {
					got.params[p.Name.Value] = p.Value.Value
				}
			}
			if !reflect.DeepEqual(got, want[i]) {
				t.Fatalf("seed %d, route %d: got %v, want %v\n%s", seed, i, got, want[i], text)
			}
		}
	}
}

func TestANewKeyIsOneTaggedField(t *testing.T) {
	type section struct {
		On    bool    `key:"on"`
		Ratio float64 `key:"ratio" default:"0.5" range:"0..1"`
	}
	type sample struct {
		Merged *section `key:"merged"`
		Whole  *section `key:"whole" whole:"yes"`
	}
	t.Setenv("ON", "true")
	d := newDecoder(shapes{}, hostSystem())
	d.shapes.of(reflect.TypeFor[sample]())
	var got sample
	apply := func(text string) {
		var doc yaml.Node
		if err := yaml.Load([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		(&deferred[sample]{"g.yaml", doc.Content[0]}).applyTo(d, "sample", &got)
	}
	apply(`{merged: {ratio: 1}, whole: {ratio: 1}}`)
	apply(`{merged: {on: "${ON}"}, whole: {on: true}}`)
	equal(t, "sections", []section{*got.Merged, *got.Whole}, []section{{true, 1}, {true, 0.5}})
	apply(`{merged: {ratio: 1.5, on: maybe}}`)
	equal(t, "problems", d.problems.String(), `g.yaml:1:18: merged.ratio must be from 0 to 1, not "1.5"
g.yaml:1:27: merged.on must be true or false, not "maybe"`)
}
