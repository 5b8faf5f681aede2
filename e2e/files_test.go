package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// filesSite makes a folder with the root public, and beside it a file that must stay out of reach.
func filesSite(r *rig) (root string) {
	dir := r.TempDir()
	writeFile(r, dir, "secret.txt", "secret")
	root = filepath.Join(dir, "public")
	for name, content := range map[string]string{
		"index.html": "home", "a.CSS": "0123456789", "a b%.js": "script", "empty.txt": "", "blob": "<html>", "big.txt": compressible,
		"docs/index.html": "docs", "bare/a.txt": "a", `\host/index.html`: "odd", ".env": "secret", ".git/config": "secret", ".well-known/a.txt": "known",
	} {
		writeFile(r, root, name, content)
	}
	for link, to := range map[string]string{"in.css": "a.CSS", "out.txt": "../secret.txt", "up": "..", "absolute.txt": dir + "/secret.txt", "loop": "loop"} {
		must(r, os.Symlink(to, filepath.Join(root, link)))
	}
	must(r, syscall.Mkfifo(filepath.Join(root, "fifo"), 0o600))
	return root
}

func TestFilesAreFoundBelowTheMatchedPrefix(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start(`
defaults: {files: {root: %q}}
routes:
  - {path: [/static, /static/v2, /two/]}
  - {exact: [/a.CSS, /docs]}
  - {path: /moved, rewrite: {prefix: /docs}}
  - {template: "/style/{name}", rewrite: {path: "/{params.name}.CSS"}}
  - {path: /app, files: {fallback: /index.html}}
  - {path: /all, files: {dotfiles: true, index: [none.txt, a.txt]}}
  - {path: /packed, compress: {}}`, filesSite(r))
		c := g.dial()
		for target, want := range map[string]string{
			"/static/a.CSS?v=1": "text/css 0123456789", "//st%61tic/v2//a.CSS": "text/css 0123456789", "/two/in.css": "text/css 0123456789",
			"/static/a%20b%25.js": "text/javascript script", "/static/empty.txt": "text/plain ", "/static/blob": "application/octet-stream <html>",
			"/static/": "text/html home", "/static/docs/": "text/html docs", "/static/.well-known/a.txt": "text/plain known",
			"/a.CSS": "text/css 0123456789", "/docs": "text/html docs", "/moved/": "text/html docs", "/style/a": "text/css 0123456789",
			"/app/users/ann.lee": "text/html home", "/app/bare/": "text/html home", "/app/a.CSS": "text/css 0123456789",
			"/all/.env": "application/octet-stream secret", "/all/bare/": "text/plain a",
		} {
			reply := c.do(request("GET " + target))
			equal(r, target, strings.TrimSuffix(reply.fields.get("Content-Type"), "; charset=utf-8")+" "+reply.body, want)
			reply.expectStatus(200)
		}
		g.expectProblem(c.do(request("GET /app/missing.js")), 404, "no_file")
		c.do(request("GET /app/.env")).expectStatus(404)
		refusal := c.do(post("/static/a.CSS", "x"))
		g.expectProblem(refusal, 405, "method_not_allowed")
		refusal.expectField("Allow", "GET, HEAD")

		c.send(request("GET /packed/big.txt", compressGzip))
		packed := decompressed(c.finalHead(), "gzip").finish()
		packed.expectOK(compressible)
		g.get("/packed/big.txt", compressGzip, "If-None-Match: "+packed.fields.get("ETag")).expectStatus(304)
	})
}

func TestFilesStayInsideTheirRoot(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start("routes: [{files: %q}]", filesSite(r))
		for _, target := range []string{
			"/../secret.txt", "/%2e%2e/secret.txt", "/..%2fsecret.txt", "/docs%2Findex.html", "/%252e%252e/secret.txt", `/..\secret.txt`,
			"/out.txt", "/up/secret.txt", "/absolute.txt", "/loop", "/.env", "/%2eenv", "/.git/config", "/docs%2f..%2f.env",
			"/fifo", "/fifo/x", "/bare", "/bare/", "/a.CSS/", "/a.CSS/x", "/" + strings.Repeat("n", 300), strings.Repeat("/d", 100),
		} {
			equal(r, "status of "+target, g.get(target).status(), 404)
		}
		g.get("/a.CSS%00").expectStatus(400)
		for target, want := range map[string]string{
			"/docs?a=1": "/docs/?a=1", "//docs": "/docs/", "//other.test/../docs": "/docs/", `/\host`: "/%5Chost/",
		} {
			reply := g.get(target)
			reply.expectStatus(301)
			reply.expectField("Location", want)
		}
	})
}

func TestFilesHonourRangesAndPreconditions(t *testing.T) {
	eachModel(t, func(r *rig) {
		root := filesSite(r)
		must(r, os.Chtimes(root+"/blob", time.Unix(1, 0), time.Unix(1, 0)))
		c := r.start("routes: [{files: %q}]", root).dial()
		c.send(request("HEAD /a.CSS", "Range: bytes=0-1"))
		head := c.finalHead()
		head.expectField("Content-Length", "10")
		tag, date := head.fields.get("ETag"), head.fields.get("Last-Modified")
		for _, row := range []struct {
			fields             string
			status             int
			contentRange, body string
		}{
			{"Range: bytes=2-4", 206, "bytes 2-4/10", "234"},
			{"Range: bytes=-2", 206, "bytes 8-9/10", "89"},
			{"Range: bytes=7-99|If-Range: " + tag, 206, "bytes 7-9/10", "789"},
			{`Range: bytes=7-|If-Range: "old"`, 200, "", "0123456789"},
			{"Range: bytes=0-1,3-4", 200, "", "0123456789"},
			{"Range: lines=0-1", 200, "", "0123456789"},
			{"Range: bytes=10-", 416, "bytes */10", ""},
			{"Range: bytes=-0", 416, "bytes */10", ""},
			{`If-None-Match: "old"|If-None-Match: ` + tag, 304, "", ""},
			{"If-Modified-Since: " + date, 304, "", ""},
			{`If-None-Match: "old"|If-Modified-Since: ` + date, 200, "", "0123456789"},
			{`If-Match: "old"`, 412, "", ""},
		} {
			reply := c.do(request("GET /a.CSS", strings.Split(row.fields, "|")...))
			equal(r, "status for "+row.fields, reply.status(), row.status)
			equal(r, "range for "+row.fields, reply.fields.get("Content-Range"), row.contentRange)
			if row.status < 400 {
				equal(r, "body for "+row.fields, reply.body, row.body)
			}
		}
		c.do(request("GET /blob")).expectField("ETag")
	})
}

func TestFilesFollowASwappedRoot(t *testing.T) {
	eachModel(t, func(r *rig) {
		dir := r.TempDir()
		deploy := func(version string) {
			writeFile(r, dir, version+"/index.html", version)
			must(r, os.Symlink(version, dir+"/next"))
			must(r, os.Rename(dir+"/next", dir+"/current"))
		}
		deploy("one")
		g := r.start("routes: [{files: %q}]", dir+"/current")
		g.get("/").expectOK("one")
		deploy("two")
		g.get("/").expectOK("two")
	})
}

func TestLargeFileWaitsForItsClientAndBreaksIfItShrinks(t *testing.T) {
	eachModel(t, func(r *rig) {
		dir := r.TempDir()
		file := writeFile(r, dir, "large", "")
		must(r, os.Truncate(file, 1024*mib))
		g := r.start("routes: [{files: %q}]", dir)
		defer g.watchMemory(flatMemory)()

		leaver := g.open(request("GET /large"))
		id := leaver.finalHead().id()
		reply := g.open(request("GET /large")).finalHead()
		_, err := io.CopyN(io.Discard, reply.unread, 4*flatMemory)
		must(r, err)
		leaver.reset()
		g.expectLogged(id, 200, "client_abort")

		must(r, os.Truncate(file, 0))
		_, err = io.Copy(io.Discard, reply.unread)
		equal(r, "the transfer broke", isHangUp(err), true)
		g.expectLogged(reply.id(), 200, "internal_error")
	})
}

func TestCheckAndExplainKnowOfFilesAndResponsePolicies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "conf/gateway.yaml", preamble+`routes:
  - path: /static
    files: {root: public, fallback: app.html}
    compress: {types: text/*}
    cookies: {secure: true}
    errors: {statuses: 4xx, json: {}}
    responseHeaders: {when: {contentType: text/css}, unless: "{query.v}", set: {X-Seen: "1"}}
`)
	contains(t, "check", command(t, dir, 1, "check", "--config", "conf/gateway.yaml"), `gateway.yaml:5:19: files.root: "conf/public" cannot be opened`)
	writeFile(t, dir, "conf/public/a.css", compressible)
	contains(t, "check", command(t, dir, 0, "check", "--config", "conf/gateway.yaml"), `the root has no file "app.html"`)
	report := command(t, dir, 0, "explain", "--config", "conf/gateway.yaml", "GET", "/static/a.css", "-H", compressGzip)
	contains(t, "explain", report, "root conf/public at /static, index index.html, fallback app.html", "json for 4xx from any", "Secure",
		"when the type is text/css, unless {query.v} is present, set X-Seen: 1", "zstd or br or gzip, from 512 bytes, for text/*",
		"200 OK", "\n  X-Seen: 1", "Content-Encoding: gzip")
	equal(t, "the file's content in explain", strings.Contains(report, "all work"), false)
}
