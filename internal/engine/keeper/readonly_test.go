package keeper

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestReadOnlyStateStays(t *testing.T) {
	s := &stateServer{endpoint: Endpoint{Password: "word"}, readOnly: true, state: []byte("old")}
	request, reply := httptest.NewRequest(http.MethodPost, "/state", strings.NewReader("new")), httptest.NewRecorder()
	request.SetBasicAuth("terrace", "word")
	s.ServeHTTP(reply, request)
	if reply.Code != http.StatusMethodNotAllowed || string(s.state) != "old" {
		t.Errorf("status %d, state %q", reply.Code, s.state)
	}
}
