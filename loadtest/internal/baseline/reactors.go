package baseline

import (
	"context"
	"net/http"

	"tandem/internal/handover"
	"tandem/internal/reactor"
)

// reactors is the three reactor models. They differ in how many loops share the sockets, and in where
// a handler's thread comes from.
type reactors struct {
	upstream upstream
	address  string
	listener reactor.Listener
	queue    chan func()
	cancel   context.CancelFunc
	loops    []*reactor.Loop // the first accepts
	readers  []*reactor.Loop // those that own client sockets

	accepted int
	retry    reactor.Timer
}

// startReactors with no sub reactors has the accepting loop serve the clients too.
func startReactors(config Config, to upstream, subs int, threads threading) (Proxy, error) {
	socket, err := handover.NewSockets().Bind("", config.Listen)
	if err != nil {
		return nil, err
	}
	defer socket.Close() // the accepting loop has a duplicate
	ctx, cancel := context.WithCancel(context.Background())
	s := &reactors{upstream: to, address: socket.Address.String(), queue: make(chan func(), maxQueued), cancel: cancel}
	for range 1 + subs {
		loop, err := reactor.Start()
		if err != nil {
			s.Close()
			return nil, err
		}
		s.loops = append(s.loops, loop)
	}
	s.readers = s.loops[min(1, subs):]
	threads(ctx, s.queue, config.Threads)

	acceptor := reactor.TaskFunc(s.accept)
	s.retry.Bind(acceptor)
	s.loops[0].Call(func() { err = s.loops[0].Watch(&s.listener, socket.FD, acceptor) })
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *reactors) Address() string { return s.address }

func (s *reactors) Close() {
	s.cancel()
	for _, loop := range s.loops {
		loop.Stop()
	}
}

func (s *reactors) accept() {
	for {
		fd, _, err := s.listener.Accept()
		if err != nil {
			s.loops[0].Schedule(&s.retry, reactor.Now()+acceptPause)
		}
		if fd < 0 {
			return
		}
		s.accepted++
		c := &connection{server: s, loop: s.readers[s.accepted%len(s.readers)], request: new(request)}
		c.loop.Post(reactor.TaskFunc(func() {
			_ = c.loop.Attach(&c.socket, fd, c) // a failure closes the connection, which is all there is to do
		}))
	}
}

// phase is where a connection stands: reading → handling → writing → reading, or lastWrite → closed.
type phase uint8

const (
	reading phase = iota
	handling
	writing
	lastWrite
	closed
)

// connection belongs to its loop.
type connection struct {
	server  *reactors
	loop    *reactor.Loop
	socket  reactor.Socket
	phase   phase
	request *request
}

// Run is called for each event on the socket.
func (c *connection) Run() {
	if c.phase == writing || c.phase == lastWrite {
		c.flush()
	}
	if c.phase == reading {
		c.read()
	}
	// The handler of a client that has left still runs: its thread knows nothing of the socket.
	if c.phase == handling && c.socket.Peer() != reactor.Open {
		c.close()
	}
}

func (c *connection) read() {
	c.socket.Offer(c.request.consume)
	for !c.request.ready() {
		n, err := c.socket.Read(c.request.consume)
		if err != nil {
			c.close()
		}
		if n == 0 {
			return
		}
	}
	r := c.request
	c.phase, c.request = handling, new(request)
	select {
	case c.server.queue <- func() { c.answer(c.server.upstream.handle(r)) }:
	default:
		c.answer(refuse(http.StatusServiceUnavailable, "the handlers' queue is full"))
	}
}

// answer hands a reply to the loop. Any goroutine may call it.
func (c *connection) answer(r reply) {
	c.loop.Post(reactor.TaskFunc(func() {
		if c.phase == closed {
			return
		}
		if c.phase = writing; r.last {
			c.phase = lastWrite
		}
		if err := c.socket.Send(c.loop.Scratch(), r.wire, nil); err != nil {
			c.close()
		}
		c.Run()
	}))
}

func (c *connection) flush() {
	switch err := c.socket.Flush(); {
	case err == nil && c.socket.Backlogged():
	case err == nil && c.phase == writing:
		c.phase = reading
	default:
		c.close()
	}
}

func (c *connection) close() {
	c.phase = closed
	c.socket.Close()
}
