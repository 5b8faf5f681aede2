package composer

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"tandem/loadtest/internal/origin"
)

func TestItMergesTheOriginsPartsOrFails(t *testing.T) {
	upstream, err := origin.Listen("127.0.0.1:0", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer upstream.Close()
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		New(upstream.Address()).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		return reply
	}
	if reply := get("/fast/42"); reply.Code != http.StatusOK || !bytes.Equal(reply.Body.Bytes(), origin.Composed("42")) {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
	for _, path := range []string{"/missing/42", "/fast/not-a-number"} {
		if reply := get(path); reply.Code != http.StatusBadGateway {
			t.Errorf("%s: got %d %s", path, reply.Code, reply.Body)
		}
	}
}
