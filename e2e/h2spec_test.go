package e2e

import (
	"encoding/xml"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// h2spec runs the given sections, or all, and returns whether each case passed, by "section: name".
func (r *rig) h2spec(addr string, args ...string) map[string]bool {
	r.Helper()
	program, err := goTool("tool", "-n", "h2spec")
	must(r, err)
	host, port, _ := net.SplitHostPort(addr)
	report := filepath.Join(r.TempDir(), "report.xml")
	// It exits with 1 if any case fails, as some do on net/http. Its wait, -o, must be well over the
	// second that net/http leaves between a GOAWAY and the close.
	out, _ := exec.Command(strings.TrimSpace(program), append([]string{"-h", host, "-p", port, "-o", "3", "-j", report}, args...)...).CombinedOutput()
	text, err := os.ReadFile(report)
	if err != nil {
		r.Fatalf("h2spec made no report:\n%s", out[max(0, len(out)-2000):])
	}
	var parsed struct {
		Cases []struct {
			Section string     `xml:"package,attr"`
			Name    string     `xml:"classname,attr"`
			Trouble []struct{} `xml:",any"`
		} `xml:"testsuite>testcase"`
	}
	must(r, xml.Unmarshal(text, &parsed))
	passed := map[string]bool{}
	for _, c := range parsed.Cases {
		passed[c.Section+": "+c.Name] = len(c.Trouble) == 0
	}
	return passed
}

func score(passed map[string]bool) int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(passed)), func(ok bool) bool { return !ok }))
}

func TestH2specPassesWhatItPassesOnABareServer(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the conformance suite")
	}
	eachModel(t, func(r *rig) {
		ca := newTestCA(r.T)
		hello := func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body) // a broken one has had its stream reset
			_, _ = io.WriteString(w, "hello, world")
		}
		g := r.start("listeners: {default: {%s, tls: {%s}}}\naccessLog: none\nroutes: [{backend: %q}]", anyPort, tlsFiles(ca.issue()), r.origin(http.HandlerFunc(hello)))
		bare, ours := r.h2spec(r.originSpeaking("h2", ca, hello), "-t", "-k"), r.h2spec(g.addr, "-t", "-k")
		if score(bare) < 100 {
			r.Fatalf("the bare server passes only %d cases", score(bare))
		}
		for name, expected := range bare {
			// Some cases race the server's reply, and any wait can run out on a busy machine.
			section, _, _ := strings.Cut(name, ": ")
			for try := 0; try < 5 && expected && !ours[name]; try++ {
				ours[name] = r.h2spec(g.addr, "-t", "-k", section)[name]
			}
			if expected && !ours[name] {
				r.Errorf("%s fails only through the gateway", name)
			}
		}
		r.Logf("of %d cases the gateway passes %d, and a bare server %d", len(bare), score(ours), score(bare))
	})
}
