// Package composer is the benchmark's composition written by hand, with net/http, errgroup and
// encoding/json, as one would without a gateway. Any goroutine may call it.
package composer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	deadline      = time.Minute
	maxReplyBytes = 1 << 20
	// idleConnections is above the number of calls that the load keeps open. The default is 2.
	idleConnections = 512
)

// profile decodes only what it must reshape.
type profile struct {
	User struct {
		ID    int64  `json:"id"`
		Name  string `json:"name"`
		Email string `json:"email"`
	} `json:"user"`
	Orders  json.RawMessage `json:"orders"`
	Account json.RawMessage `json:"account"`
}

type composer struct {
	client   *http.Client
	upstream string
}

// New answers GET /{pace}/{id} from three calls to the upstream at this address. A failed call gives a 502.
func New(upstream string) http.Handler {
	c := composer{upstream: "http://" + upstream, client: &http.Client{Transport: &http.Transport{
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: 90 * time.Second, DisableCompression: true,
	}}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{pace}/{id}", c.serve)
	return mux
}

func (c composer) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), deadline)
	defer cancel()
	base := c.upstream + "/" + url.PathEscape(r.PathValue("pace")) + "/" + url.PathEscape(r.PathValue("id"))

	var p profile
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.get(ctx, base+"/user", &p.User) })
	group.Go(func() error { return c.get(ctx, base+"/orders", &p.Orders) })
	group.Go(func() error { return c.get(ctx, base+"/account", &p.Account) })
	if err := group.Wait(); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	body, err := json.Marshal(&p)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // a client that has left is the load generator's to count
}

func (c composer) get(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Reading to the end is what returns the connection to the pool.
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: status %s", url, response.Status)
	}
	return json.Unmarshal(body, into)
}
