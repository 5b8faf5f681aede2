package e2e

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// redisServer is a real redis-server on loopback.
type redisServer struct {
	r          *rig
	addr, port string
	// socket is how the test itself reaches it, whatever the port demands.
	socket, password string
	args             []string
	cmd              *exec.Cmd
	log              *output
}

var redisReady = regexp.MustCompile(`(?i)ready to accept connections|Sentinel ID is`)

// redisPort finds a free port, since Redis takes 0 for none.
func redisPort(t failer) string {
	t.Helper()
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer probe.Close()
	_, port, _ := net.SplitHostPort(probe.Addr().String())
	return port
}

// redis starts a server with these arguments, in which PORT stands for its port and SPARE for another.
func (r *rig) redis(args ...string) *redisServer {
	r.Helper()
	return r.redisFrom("", args...)
}

// redisFrom is redis with the text of a configuration file, which a sentinel needs.
func (r *rig) redisFrom(config string, args ...string) *redisServer {
	r.Helper()
	dir, err := os.MkdirTemp("", "redis") // TempDir is too long for a socket
	must(r, err)
	s := &redisServer{r: r, socket: filepath.Join(dir, "socket")}
	r.own(closerFunc(func() {
		s.kill()
		_ = os.RemoveAll(dir)
	}))
	for range 5 { // another test may take the port first
		s.port = redisPort(r)
		s.addr = "127.0.0.1:" + s.port
		s.args = []string{writeFile(r, dir, "redis.conf", config), "--bind", "127.0.0.1", "--port", s.port, "--unixsocket", s.socket, "--dir", dir}
		if config == "" {
			s.args = append(s.args, "--save", "")
		}
		for i, arg := range args {
			s.args = append(s.args, strings.NewReplacer("PORT", s.port, "SPARE", redisPort(r)).Replace(arg))
			if arg == "--requirepass" {
				s.password = args[i+1]
			}
		}
		if s.tryStart() {
			return s
		}
	}
	r.Fatalf("redis-server did not start:\n%s", s.log)
	return nil
}

func (s *redisServer) tryStart() bool {
	s.r.Helper()
	s.cmd, s.log = exec.Command(s.r.program("redis-server"), s.args...), new(output)
	s.cmd.Stdout, s.cmd.Stderr = s.log, s.log
	must(s.r, s.cmd.Start())
	poll(func() bool {
		return redisReady.MatchString(s.log.String()) || strings.Contains(s.log.String(), "in use")
	})
	if !redisReady.MatchString(s.log.String()) {
		s.kill()
	}
	return s.cmd != nil
}

func (s *redisServer) restart() {
	s.r.Helper()
	s.r.eventually("Redis to start again on its port", s.tryStart)
}

func (s *redisServer) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *redisServer) signal(signal syscall.Signal) {
	s.r.Helper()
	must(s.r, s.cmd.Process.Signal(signal))
}

// do runs one command, and returns what redis-cli prints.
func (s *redisServer) do(command ...string) string {
	s.r.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience+time.Second)
	defer cancel()
	cli := exec.CommandContext(ctx, s.r.program("redis-cli"), append([]string{"-s", s.socket}, command...)...)
	if s.password != "" {
		cli.Env = []string{"REDISCLI_AUTH=" + s.password}
	}
	out, err := cli.Output()
	must(s.r, err)
	return strings.TrimSpace(string(out))
}

// buckets lists the keys of rate limits.
func (s *redisServer) buckets() []string {
	s.r.Helper()
	return strings.Fields(s.do("KEYS", "*:rate:v1:*:*"))
}
