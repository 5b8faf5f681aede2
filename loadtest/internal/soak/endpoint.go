package soak

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// socketBuffer keeps the kernel from swallowing a whole large body, so that a stall reaches the other end.
const socketBuffer = 256 << 10

// A port is a loopback address that stays this run's while its server is down. It is bound but does not
// listen, so Linux refuses connections to it, gives it to nobody else, and lets a server bind beside it.
type port struct {
	address string
	fd      int
}

func reservePort() (port, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return port{}, err
	}
	var bound syscall.Sockaddr
	if err = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		err = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	}
	if err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		_ = syscall.Close(fd)
		return port{}, fmt.Errorf("reserve a port: %w", err)
	}
	return port{fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), fd}, nil
}

func (p port) release() { _ = syscall.Close(p.fd) }

// An endpoint is a server of HTTP/1.1 and HTTP/2 that can die and come back. One goroutine at a time may do that.
type endpoint struct {
	address string
	handler http.Handler
	tls     *tls.Config // nil for plain text

	served   chan struct{} // closed once no connection can be added
	listener net.Listener
	open     sync.Map // its keys are the connections
}

func (e *endpoint) start() error {
	listener, err := net.Listen("tcp", e.address)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: e.handler, TLSConfig: e.tls.Clone(), Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		ConnState: e.track,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	served := make(chan struct{})
	e.served, e.listener = served, listener
	go func() { // both return when the listener is closed
		defer close(served)
		if e.tls != nil {
			_ = server.ServeTLS(listener, "", "")
		} else {
			_ = server.Serve(listener)
		}
	}()
	return nil
}

func (e *endpoint) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		_ = tcpOf(conn).SetWriteBuffer(socketBuffer) // it fails only if the connection is gone already
		e.open.Store(conn, nil)
	case http.StateHijacked, http.StateClosed:
		e.open.Delete(conn)
	}
}

// stop resets the connections, since an orderly close would end a body that has no framing in good order.
func (e *endpoint) stop() {
	_ = e.listener.Close()
	<-e.served
	for conn := range e.open.Range {
		reset(conn.(net.Conn))
	}
}

func tcpOf(conn net.Conn) *net.TCPConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*net.TCPConn)
}

func reset(conn net.Conn) {
	_ = tcpOf(conn).SetLinger(0) // it fails only if the connection is gone already
	_ = tcpOf(conn).Close()
}

// pause waits, but not beyond ctx.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
