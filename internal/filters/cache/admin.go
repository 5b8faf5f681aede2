package cache

import (
	"errors"
	"strings"
	"sync/atomic"
)

// result is what the cache did for a request.
type result uint8

const (
	hit result = iota
	stale
	collapsed
	revalidated
	miss
	bypass
	results
)

func (r result) String() string {
	return [results]string{"hit", "stale", "collapsed", "revalidated", "miss", "bypass"}[r]
}

// tally counts the results of the routes of one name, for as long as there is one.
type tally struct {
	store  *Store
	route  string
	counts [results]atomic.Uint64
}

type tallyKey struct {
	store *Store
	route string
}

func (t *tally) Retire() { t.store.tallies.Delete(t) }

// Usage is how a store stands.
type Usage struct {
	Bytes, Limit int64
	Entries      int
	// Waiting is how many requests wait for another's call.
	Waiting   int
	Evictions uint64
	// Requests counts by route, and then by result.
	Requests map[string]map[string]uint64
}

// Usage reads the store's figures.
func (s *Store) Usage() Usage {
	u := Usage{
		Bytes: s.bytes.Load(), Limit: s.size, Entries: s.entries.EstimatedSize(), Waiting: int(s.waiting.Load()),
		Evictions: s.evictions.Load(), Requests: map[string]map[string]uint64{},
	}
	for value := range s.tallies.Range {
		t, counts := value.(*tally), map[string]uint64{}
		for r := range results {
			counts[r.String()] = t.counts[r].Load()
		}
		u.Requests[t.route] = counts
	}
	return u
}

// Selection picks replies by the name of their route and by their URL.
type Selection func(route, url string) bool

var errURL = errors.New("give a URL such as https://example.com/a, or a path such as /a for every host")

// ByURL selects the replies for a URL, or for all that begin with it. The scheme does not count, and
// a path alone is for every host. secret are the parameters that are no part of a stored URL.
func ByURL(text string, prefix bool, secret []string) (Selection, error) {
	host, path := "", text
	if !strings.HasPrefix(text, "/") {
		scheme, rest, _ := strings.Cut(text, "://")
		end := strings.IndexAny(rest+"/", "/?#")
		if end == 0 || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
			return nil, errURL
		}
		host, path = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	path, _, _ = strings.Cut(path, "#")
	wanted := string(appendURL(nil, []byte(host), []byte(path), secret))
	return func(_, url string) bool {
		if host == "" {
			url = url[max(strings.IndexByte(url, '/'), 0):]
		}
		return url == wanted || prefix && strings.HasPrefix(url, wanted)
	}, nil
}

// Purge removes the selected replies, with those that are on their way, and returns how many were
// stored. It looks at every entry, so no reactor calls it.
func (s *Store) Purge(selected Selection) (count int) {
	s.mu.Lock()
	for url := range s.calls {
		for _, c := range under[*call](s.calls, url) {
			if selected(c.route, url) {
				s.outdate(c)
			}
		}
	}
	s.mu.Unlock()
	for e := range s.entries.Values() {
		if selected(e.route, e.url) {
			if s.drop(e); e.status != 0 {
				count++
			}
		}
	}
	return count
}
