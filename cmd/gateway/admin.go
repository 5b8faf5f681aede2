package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/admin"
)

const (
	tokenVariable = "TANDEM_ADMIN_TOKEN"
	// maxAnswer is above the 10,000 problems that a refused reload may list.
	maxAnswer = 16 << 20
)

// adminClient calls a running gateway's admin listener.
type adminClient struct {
	address, token string
	timeout        time.Duration
}

func newAdminClient(cmd *cobra.Command, timeout time.Duration) *adminClient {
	c := new(adminClient)
	cmd.Flags().StringVar(&c.address, "admin", "127.0.0.1:9901", "the admin listener's `address`, or its URL")
	cmd.Flags().StringVar(&c.token, "token", "", "its admin.token; $"+tokenVariable+" keeps that out of the process list")
	cmd.Flags().DurationVar(&c.timeout, "timeout", timeout, "how long to wait for the answer")
	return c
}

func (c *adminClient) url(path string) (string, error) {
	base := c.address
	if host, port, err := net.SplitHostPort(base); err == nil && !strings.Contains(base, "/") {
		base = "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	}
	if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("--admin: %q is not an address; write host:port, such as 127.0.0.1:9901", c.address)
	}
	return strings.TrimSuffix(base, "/") + path, nil
}

// ask returns the answer to a request, decoded and as it came.
func ask[T any](c *adminClient, method, path string) (answer T, body []byte, err error) {
	target, err := c.url(path)
	if err != nil {
		return answer, nil, err
	}
	request, err := http.NewRequest(method, target, nil)
	if err != nil {
		return answer, nil, err
	}
	if token := strings.TrimSpace(cmp.Or(c.token, os.Getenv(tokenVariable))); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// The token goes to no proxy of the environment, and follows no redirect.
	client := http.Client{
		Transport: new(http.Transport), Timeout: c.timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return answer, nil, fmt.Errorf("no answer from %s: %w; --admin says where the gateway's admin listener is", c.address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		return answer, nil, fmt.Errorf("read the answer from %s: %w", c.address, err)
	}

	var problem admin.Problem
	switch ours := response.Header.Get("Server") == admin.ServerName; {
	case ours && response.StatusCode == http.StatusOK:
		err = json.Unmarshal(body, &answer)
	case response.StatusCode == http.StatusUnauthorized:
		err = fmt.Errorf("the token is missing or wrong; give the gateway's admin.token in $%s or with --token", tokenVariable)
	case ours && json.Unmarshal(body, &problem) == nil:
		err = errors.New(problem.Detail)
	default:
		err = fmt.Errorf("%s is not a gateway's admin listener (it answered %d); --admin says where that is", c.address, response.StatusCode)
	}
	return answer, body, err
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how a running gateway stands", Args: cobra.NoArgs}
	client := newAdminClient(cmd, 10*time.Second)
	asJSON := cmd.Flags().Bool("json", false, "print the admin API's JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, body, err := ask[admin.Status](client, http.MethodGet, admin.PathStatus)
		switch {
		case err != nil:
		case *asJSON:
			_, err = cmd.OutOrStdout().Write(body)
		default:
			err = writeStatus(cmd.OutOrStdout(), &status)
		}
		return err
	}
	return cmd
}

func seconds(s float64, unit time.Duration) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(unit)
}

func writeStatus(out io.Writer, s *admin.Status) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	state := "ready"
	if !s.Ready {
		state = "draining"
	}
	fmt.Fprintf(w, "state\t%s, up %v (process %d, version %s, model %s)\n", state, seconds(s.Uptime, time.Second), s.PID, s.Version, s.Model)
	fmt.Fprintf(w, "config\t%s (routes: %d, backends: %d), loaded %s\n", cmp.Or(s.ConfigFile, "no file"), s.Routes, s.Backends, s.Reloads.Loaded.Format(time.RFC3339))
	fmt.Fprintf(w, "reloads\t%d applied, %d refused\n", s.Reloads.Applied, s.Reloads.Refused)
	for _, l := range s.Listeners {
		fmt.Fprintf(w, "listener\t%s (%s)\n", l.Address, l.Name)
	}
	fmt.Fprintf(w, "connections\t%d open, %d shed\n", s.Connections.Open, s.Connections.Shed)
	fmt.Fprintf(w, "in flight\t%d", s.InFlight.Total)
	if s.InFlight.Total > 0 {
		fmt.Fprintf(w, ", the oldest for %v", seconds(s.InFlight.Oldest, time.Millisecond))
	}
	if s.InFlight.Stale {
		fmt.Fprint(w, " (last known: a reactor is not answering)")
	}
	fmt.Fprint(w, "\n\nSTAGE\tTHREADS\tDEPTH\tWAIT\n")
	for _, stage := range s.Stages {
		if stage.Threads > 0 {
			fmt.Fprintf(w, "%s\t%d\t%d\t%v\n", stage.Name, stage.Threads, stage.Depth, seconds(stage.Wait, time.Microsecond))
		}
	}
	if s.Reloads.Failure != "" {
		fmt.Fprintf(w, "\nThe last reload was refused:\n%s\n", s.Reloads.Failure)
	}
	return w.Flush()
}

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reload", Short: "Have a running gateway read its file again, and show the outcome", Args: cobra.NoArgs}
	client := newAdminClient(cmd, 2*time.Minute)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reloaded, _, err := ask[admin.Reloaded](client, http.MethodPost, admin.PathReload)
		if err != nil {
			return err
		}
		for _, warning := range reloaded.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), warning)
		}
		fmt.Fprintln(cmd.OutOrStdout(), "reloaded")
		return nil
	}
	return cmd
}
