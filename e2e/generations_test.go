package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/net/http2"
)

// guardedRoutes denies /internal on one listener, and would serve it on any other.
const guardedRoutes = "routes: [{listeners: [%[1]s], path: /internal, respond: {status: 403}}, {respond: {body: open}}]"

func TestTheLastRequestOnARemovedListenerGetsThatListenersRoutes(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "listeners: {%s: {address: '127.0.0.1:0'}}\n" + guardedRoutes
		s := r.site(config, "old")
		c := s.dial()
		c.do(request("GET /internal")).expectStatus(403)
		c.send("GET /internal HTTP/1.1\r\n") // a connection in a head outlasts the drain's grace
		s.reload(config, "new")
		c.do("Host: a\r\n\r\n").expectStatus(403)
	})
}

func TestRenamingAListenerUnderLoadSkipsNoneOfItsRoutes(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("a port that is bound with SO_REUSEADDR must be free to listen on")
		const config = "accessLog: none\nlisteners: {%s: {address: %q, h2c: true}}\n" + guardedRoutes
		address := r.reservedAddress()
		s := r.site(config, "l0", address)
		var stopped atomic.Bool
		defer stopped.Store(true)
		var clients []*task
		for i := range 4 {
			transport := &http.Transport{Protocols: new(http.Protocols), ResponseHeaderTimeout: patience}
			transport.Protocols.SetHTTP1(i%2 == 0)
			transport.Protocols.SetUnencryptedHTTP2(i%2 == 1)
			clients = append(clients, spawn(func(t failer) {
				defer transport.CloseIdleConnections()
				for !stopped.Load() {
					reply, err := (&http.Client{Transport: transport}).Get(s.url() + "/internal")
					must(t, err)
					must(t, reply.Body.Close())
					equal(t, "status over "+reply.Proto, reply.StatusCode, 403)
				}
			}))
		}
		for i := range 50 {
			s.reload(config, fmt.Sprint("l", i+1), address)
		}
		stopped.Store(true)
		r.wait(clients...)
	})
}

func TestAListenerThatAsksMoreOfClientsDrainsThoseFromBefore(t *testing.T) {
	eachModel(t, func(r *rig) {
		const config = "listeners: {l: {address: '127.0.0.1:0', tls: %s}}\nroutes: [{respond: {body: %s}}]"
		ca := newTestCA(r.T)
		secure := "certificates: [{" + ca.issue().yaml() + "}]"
		s := r.site(config, "none", "plain")
		tighten := func(c *wire, before, settings, after string) {
			r.Helper()
			c.do(request("GET /")).expectOK(before)
			c.send("GET / HTTP/1.1\r\n")
			s.reload(config, settings, after)
			reply := c.do("Host: a\r\n\r\n")
			reply.expectOK(before)
			reply.expectField("Connection", "close")
		}
		dial := func(settings *tls.Config) net.Conn {
			conn, err := tls.Dial("tcp", s.addr, settings)
			must(r, err)
			r.own(conn)
			return conn
		}
		tighten(s.dial(), "plain", "{"+secure+"}", "anyone")

		settings := ca.clientTLS()
		settings.NextProtos = []string{"h2"}
		conn := dial(settings)
		newWire(r, conn).send(http2.ClientPreface)
		multiplexed := r.frames(conn)
		must(r, multiplexed.request(1, "GET", "/", true))
		equal(r, "status", multiplexed.nextStatus(), "200")
		tighten(newWire(r, dial(ca.clientTLS())), "anyone", fmt.Sprintf("{%s, clientCA: %q}", secure, ca.file), "members")
		multiplexed.awaitClose()
	})
}

// reservedAddress is one that a gateway can listen on, and that no other test is given.
func (r *rig) reservedAddress() string {
	r.Helper()
	fd, address := r.boundSocket()
	must(r, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	return address
}

func TestAnUpgradeIsNotAdvisedWhereItCouldNotBind(t *testing.T) {
	eachModel(t, func(r *rig) {
		r.needLinux("a port that is bound with SO_REUSEADDR must be free to listen on")
		dir, address := r.TempDir(), r.reservedAddress()
		write := func(admin string) string {
			return writeFile(r, dir, "gateway.yaml", strings.Replace(r.siteConfig("routes: [{respond: {}}]"), "admin: none", "admin: {address: '"+admin+"'}", 1))
		}
		g := r.launch("run", "--config", write(address))
		for admin, advice := range map[string]string{
			strings.Replace(address, "127.0.0.1", "localhost", 1): "needs another port",
			"127.0.0.1:0": "or an upgrade with SIGUSR2",
		} {
			write(admin)
			contains(r, "standard error", g.awaitNew(func() { g.signal(syscall.SIGHUP) }, "takes a restart"), advice)
		}
	})
}

func TestSIGHUPDoesNotKillAGatewayThatIsStillLoading(t *testing.T) {
	eachModel(t, func(r *rig) {
		pipe := filepath.Join(r.TempDir(), "gateway.yaml")
		must(r, syscall.Mkfifo(pipe, 0o600))
		said := new(output)
		cmd := exec.Command(binary(r.T), "run", "--config", pipe)
		cmd.Env, cmd.Stderr = environment(), said
		must(r, cmd.Start())
		r.own(closerFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }))
		var file *os.File
		r.eventually("the gateway to read its file", func() bool {
			file, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0) // it fails until then
			return file != nil
		})
		must(r, cmd.Process.Signal(syscall.SIGHUP))
		_, err := file.WriteString(r.siteConfig("routes: [{respond: {}}]"))
		must(r, errors.Join(err, file.Close()))
		r.eventually("the gateway to be ready", func() bool { return strings.Contains(said.String(), "gateway: ready") })
	})
}
