package baseline

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const upstreamTimeout = 5 * time.Minute

// reply is a whole response as it goes to the client.
type reply struct {
	wire []byte
	last bool // the connection closes after it
}

type upstream struct{ client *fasthttp.HostClient }

func newUpstream(address string, threads int) upstream {
	return upstream{&fasthttp.HostClient{
		Addr:                     address,
		MaxConns:                 threads,
		MaxIdleConnDuration:      time.Minute,
		MaxResponseBodySize:      maxBodyBytes,
		ReadTimeout:              upstreamTimeout,
		WriteTimeout:             upstreamTimeout,
		DisablePathNormalizing:   true,
		NoDefaultUserAgentHeader: true,
		DialDualStack:            true,
	}}
}

// handle blocks its thread until the upstream has answered. This is the cost that the models share.
func (u upstream) handle(r *request) reply {
	if r.refusal != nil {
		return refuse(r.refusal.Status, r.refusal.What)
	}
	header := &r.message.Header
	last := header.ConnectionClose() || !header.IsHTTP11()
	dropHopByHop(header)
	header.Del("Expect") // the body is already here
	header.SetProtocol("HTTP/1.1")
	header.SetNoDefaultContentType(true)
	if len(header.Host()) == 0 {
		header.SetHost(u.client.Addr)
	}

	var response fasthttp.Response
	if err := u.client.Do(r.message, &response); err != nil {
		return refuse(http.StatusBadGateway, "the upstream failed")
	}
	dropHopByHop(&response.Header)
	response.SkipBody = header.IsHead()
	return serialise(&response, last)
}

type fields interface {
	Peek(name string) []byte
	Del(name string)
}

// dropHopByHop follows RFC 9110, section 7.6.1.
func dropHopByHop(header fields) {
	for name := range strings.SplitSeq(string(header.Peek("Connection"))+",Connection,Keep-Alive,Proxy-Connection,TE,Upgrade", ",") {
		header.Del(strings.TrimSpace(name))
	}
}

func refuse(status int, why string) reply {
	var response fasthttp.Response
	response.SetStatusCode(status)
	response.SetBodyString(why + "\n")
	return serialise(&response, true)
}

func serialise(response *fasthttp.Response, last bool) reply {
	if last {
		response.SetConnectionClose()
	}
	var wire bytes.Buffer
	_, _ = response.WriteTo(&wire) // neither a body in memory nor a buffer can fail
	return reply{wire.Bytes(), last}
}
