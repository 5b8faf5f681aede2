package backend

// link is what carries an attempt: an HTTP/1.1 connection, or an HTTP/2 stream. None of it blocks,
// and the call runs again whenever something has changed.
type link interface {
	// connected reports whether the request may begin.
	connected() (bool, *failure)
	// pooled reports whether the connection is older than the attempt, and so may have gone stale.
	pooled() bool

	// flush passes on what it can of the backlog. Nothing more may be sent while there is one.
	flush() error
	backlogged() bool
	// send passes on the head, if that is due, and the next part of the body.
	send(a *attempt, head bool, data []byte) error
	// closeWrite says that nothing more will be sent, whether or not the body is whole.
	closeWrite()
	// sent counts the bytes of the request that have left.
	sent() int64
	// draining reports whether the upstream has taken something, unseen by sent, since the last call.
	draining() bool
	// unacknowledged reports whether it is known that no byte of the request has arrived.
	unacknowledged() bool
	// listening reports whether an upstream that has sent its whole reply may still be reading.
	listening(tunnel bool) bool

	// receive passes what has come to the attempt, and reports whether there was anything.
	receive(a *attempt) (bool, *failure)
	// release ends the attempt's use of the link.
	release(a *attempt)
}
