package e2e

import "testing"

func TestAClientCannotNameItselfToAMirrorInATrailer(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up, shadow := r.upstream(), r.upstream()
		g := r.proxy(up.url, "mirror: {backend: "+shadow.url+"}", "requestHeaders: {set: {X-User: nobody}}")
		c := g.open(request("POST /", chunked, "Trailer: X-User, X-Sum"), chunk("data"), "0\r\n"+section("X-User: root", "X-Sum: abc"))
		for _, u := range []*call{up.next(), shadow.next()} {
			u.answer(ok("done"))
			equal(r, "the user", u.trailers.get("X-User"), "")
			equal(r, "the checksum", u.trailers.get("X-Sum"), "abc")
		}
		c.reply().expectOK("done")
	})
}
