package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestFinishDeliversTheWholeBodyOfAClientThatHasClosed(t *testing.T) {
	body := strings.Repeat("x", 500*kib)
	eachHTTP1(t, func(r *rig) {
		up := r.upstream()
		g := r.proxy(up.url, "onClientClose: finish")
		for range 10 {
			sending := g.dial().async(func(c *wire) {
				c.send(post("/", body))
				c.close()
			})
			u := up.next()
			u.answer(ok(""))
			equal(r, "bytes delivered", len(u.body), len(body))
			r.wait(sending)
		}
	})
}

func TestAClientThatHalfClosesInAChunkedReplyGetsTheRest(t *testing.T) {
	eachHTTP1(t, func(r *rig) {
		up := r.upstream()
		c := r.proxy(up.url).open(request("GET /"))
		u := up.next()
		u.send(response("200 OK", "Transfer-Encoding: chunked"))
		reply := c.finalHead()
		c.closeWrite()
		time.Sleep(time.Second) // the silence that would end a reply of declared length
		u.send(chunk("late"), "0\r\n\r\n")
		reply.finish().expectOK("late")
	})
}

func TestAShedClientThatIsStillSendingReadsIts503(t *testing.T) {
	eachModel(t, func(r *rig) {
		g := r.start("listeners: {a: {address: '127.0.0.1:0', limits: {connections: 1}}}\nroutes: [{respond: {}}]")
		g.dial().do(request("GET /")).expectStatus(200)
		g.do(post("/", strings.Repeat("x", 8*mib))).expectStatus(503)
	})
}

func TestContinueIsNotLostAmongManyInterimReplies(t *testing.T) {
	eachTransport(t, func(r *rig) {
		up := r.upstream()
		c := r.proxy(up.url).open(request("POST /", length(1), "Expect: 100-continue"))
		up.next().send(strings.Repeat(response("103 Early Hints"), 40) + response("100 Continue"))
		for c.head().status() != 100 {
			continue
		}
	})
}
