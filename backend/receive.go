package backend

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"

	"tandem/internal/exchange"
	"tandem/internal/http1"
	"tandem/internal/message"
	"tandem/internal/upstream"
)

var (
	errUnaskedUpgrade = errors.New("a 101 switches to a protocol that the client did not offer")
	errIdleNotice     = errors.New("the upstream timed the idle connection out with a 408")
)

// receive reads once, if the reply's stream has room, and reports whether anything came.
func (a *attempt) receive() (bool, *failure) {
	c, socket := a.call, &a.conn.socket
	if a.state >= replied {
		return false, nil
	}
	if a.state == receiving {
		room, _ := c.reply.Room(&c.signal)
		if a.paused = !room; a.paused {
			return false, nil
		}
	}
	var f *failure
	n, err := socket.Read(func(data []byte) (used int) {
		used, f = a.takeReply(data)
		return used
	})
	if err != nil {
		return false, a.closed(err)
	}
	if a.state < replied && socket.Readable() {
		c.signal.Wake()
	}
	return n > 0, f
}

// closed judges the end of the connection.
func (a *attempt) closed(err error) *failure {
	// Whichever call meets an error first takes it, and the next one sees a plain end. Only EPIPE
	// says that such an end came first.
	if a.sendErr != nil && !errors.Is(a.sendErr, syscall.EPIPE) {
		err = a.sendErr
	}
	orderly := errors.Is(err, io.EOF)
	switch {
	case a.state == receiving && orderly && a.decoder.EndsAtClose():
		a.call.reply.End(nil)
		a.state = replied
		return nil
	case a.state == receiving:
		return &failure{reason: exchange.UpstreamClosed, cause: fmt.Errorf("in the reply's body: %w", err)}
	}
	// A FIN acknowledges all that came before it. If that is none of the request, then the upstream
	// had closed before the request arrived. A reset proves nothing.
	unseen := !a.heard && (a.conn.socket.Sent == a.sentBefore || orderly && a.unacknowledged())
	return &failure{reason: exchange.UpstreamClosed, cause: fmt.Errorf("before the reply's head: %w", err), unseen: unseen}
}

func invalid(cause error) *failure { return &failure{reason: exchange.UpstreamInvalid, cause: cause} }

func (a *attempt) takeReply(data []byte) (used int, f *failure) {
	for a.state == awaiting {
		size, err := a.scanner.Scan(data[used:], http1.MaxReplyHeadBytes)
		if err != nil {
			return used, invalid(err)
		}
		if size > 0 {
			f = a.takeHead(data[used : used+size])
		}
		a.heard = true
		if used += size; size == 0 || f != nil {
			return used, f
		}
	}
	content, n, err := a.decoder.Decode(data[used:])
	a.call.reply.Write(content)
	if err != nil {
		return used, invalid(err)
	}
	if a.decoder.Done() {
		a.call.reply.End(a.decoder.Trailer)
		a.state = replied
	}
	return used + n, nil
}

func (a *attempt) takeHead(head []byte) *failure {
	c := a.call
	request, response := &c.x.Request, &c.x.Response
	plan, err := c.client.parser.parse(head, request.Method, response)
	var f *failure
	switch status := response.Status; {
	case err != nil:
		f = invalid(err)
	case status == http.StatusSwitchingProtocols && !offered(request, response):
		f = invalid(errUnaskedUpgrade)
	case status < http.StatusOK && status != http.StatusSwitchingProtocols:
		interim := *response
		*response = message.Response{}
		c.inform(&interim)
	case status == http.StatusRequestTimeout && a.conn.reused && !a.heard && a.unacknowledged():
		f = &failure{reason: exchange.UpstreamClosed, cause: errIdleNotice, unseen: true}
	default:
		if status >= http.StatusInternalServerError {
			a.report(upstream.Failure)
		}
		if f = c.decline(a, response); f == nil {
			a.accept(plan)
			return nil
		}
		a.report(upstream.Success)
	}
	response.Reset()
	return f
}

func offered(request *message.Request, response *message.Response) bool {
	for protocol := range message.Elements(response.Header.Get("Upgrade")) {
		return request.Upgrade && request.Header.HasToken("Upgrade", string(protocol))
	}
	return false
}

// accept makes the head that has just been parsed the exchange's response.
func (a *attempt) accept(plan replyPlan) {
	c, response := a.call, &a.call.x.Response
	c.observe()
	c.x.Endpoint = a.endpoint.Name
	a.enter(receiving)
	a.opened = a.since
	a.plan, a.decoder = plan, http1.NewDecoder(plan.framing, response.Length)
	a.status = uint16(response.Status)
	c.reply = c.x.ResponseBody
	if a.tunnel() {
		a.sending = sendingBody
		c.body.framing, c.body.state = http1.UntilClose, exchange.Flowing
		c.signal.Wake() // to start listening to the client's side
	}
}
