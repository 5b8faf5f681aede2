package backend

import (
	"bufio"
	"bytes"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"tandem/internal/http1"
	"tandem/internal/message"
)

// errHead stands in for fasthttp's errors, which quote the head and so could put cookies in a log.
var errHead = errors.New("the head is malformed")

// headParser has fasthttp decide status, framing and keep-alive from a head that is already whole,
// so that it never waits. fasthttp's serialiser would rewrite Date and drop repeated fields; the
// fields are therefore copied from the wire by the strict check that runs first.
type headParser struct {
	source bytes.Reader
	reader *bufio.Reader
	header fasthttp.ResponseHeader
}

// replyPlan is how the rest of a reply is read.
type replyPlan struct {
	framing  http1.Framing
	reusable bool
	within   time.Duration // the upstream's idle limit, or 0
}

func newHeadParser() *headParser {
	p := &headParser{reader: bufio.NewReaderSize(nil, http1.MaxReplyHeadBytes)}
	p.header.DisableNormalizing()
	return p
}

// parse fills in response, which answers a request with the given method. It may change head.
func (p *headParser) parse(head []byte, method string, response *message.Response) (replyPlan, error) {
	reuse, refusal := http1.CheckResponse(head, response)
	if refusal != nil {
		return replyPlan{}, refusal
	}
	simplify(head, response.Header.Get("Trailer") != nil)
	p.source.Reset(head)
	p.reader.Reset(&p.source)
	if p.header.Read(p.reader) != nil {
		return replyPlan{}, errHead
	}
	length := p.header.ContentLength()
	response.Status, response.Length = p.header.StatusCode(), max(int64(length), message.UnknownLength)
	// fasthttp does not know the method, and takes HEAD's lack of a length for a body that ends at the close.
	closes := reuse.Refused || p.header.ConnectionClose() && method != fasthttp.MethodHead
	plan := replyPlan{reusable: !closes, within: reuse.Within}
	const chunked = -1 // fasthttp's mark; it gives -2 for a body that ends at the close
	switch {
	case response.Status == fasthttp.StatusSwitchingProtocols:
		plan.framing, plan.reusable = http1.UntilClose, false
	case !response.HasBody(method):
		plan.framing = http1.NoBody
		// A 204 that announces a body may yet send one, which the next request would read.
		if response.Status == fasthttp.StatusNoContent && (length > 0 || length == chunked) {
			plan.reusable = false
		}
	case length >= 0:
		plan.framing = http1.Sized
	case length == chunked:
		plan.framing = http1.Chunked
	default:
		plan.framing, plan.reusable = http1.UntilClose, false
	}
	return plan, nil
}

// simplify changes, in a head whose fields have been copied, the two things that fasthttp reads
// differently from RFC 9110. It takes HTTP/1.2 for 1.0, and would miss the chunks; and it refuses
// a reply that announces a trailer which it would not accept, where that field is merely dropped.
func simplify(head []byte, announcesTrailer bool) {
	minor := &head[len("HTTP/1.")]
	*minor = min(*minor, '1')
	if announcesTrailer {
		for line := range bytes.Lines(head) {
			if name, _, _ := bytes.Cut(line, []byte{':'}); message.EqualFold(name, "Trailer") {
				name[0] = 'X'
			}
		}
	}
}
