package client

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAddress(t *testing.T) {
	for text, want := range map[string]string{
		"Terrace.example.com": "https://terrace.example.com", "https://a.example:443/": "https://a.example",
		"http://127.0.0.1:8080": "http://127.0.0.1:8080", "http://[::1]:80": "http://[::1]", "http://localhost:1": "http://localhost:1",
		"http://a.example": "", "http://localhost.example": "", "http://127.0.0.1.example": "",
		"https://me:hunter2@a.example": "", "https://a.example/runs": "", "ftp://a.example": "", "": "",
	} {
		got, err := Address(text, false)
		if got != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
	if got, err := Address("http://a.example", true); got != "http://a.example" {
		t.Errorf("with consent: %q, %v", got, err)
	}
}

func serve(t *testing.T, h http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	c, err := New(server.URL, "a-token")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	if _, err := c.Bytes(t.Context(), "/me"); err == nil || !strings.Contains(err.Error(), "redirects") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyReadingsWaitOutAnOutage(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch n := calls.Add(1); {
		case n == 1:
			panic(http.ErrAbortHandler)
		case n == 2 || r.Method != http.MethodGet:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_, _ = io.WriteString(w, `{"format_version": "1.0", "id": "x"}`)
		}
	})
	told := 0
	c.RetryFor, c.OnOutage = time.Minute, func() { told++ }
	if doc, err := Get[struct{ ID string }](t.Context(), c, "/runs/x"); err != nil || doc.ID != "x" || told != 1 {
		t.Fatalf("got %v, %v, and was told %d times", doc, err, told)
	}
	if _, err := Send[struct{}](t.Context(), c, http.MethodPost, "/runs/x/approve", struct{}{}); err == nil || calls.Load() != 4 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}

func TestAnotherProgramsPageIsNoAnswer(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	if err := c.Delete(t.Context(), "/stacks/shop"); err == nil {
		t.Error("it passed for a deletion")
	}
}

func TestAFailedPackIsNeitherSentNorBlamedOnTheServer(t *testing.T) {
	c := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.ParseMultipartForm(1<<20) == nil {
			t.Error("half an archive arrived as a whole form")
		}
	})
	unreadable := errors.New("a file is unreadable")
	_, err := Upload[struct{}](t.Context(), c, "/uploads", struct{}{}, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return unreadable
	})
	if !errors.Is(err, unreadable) {
		t.Errorf("got %v", err)
	}
}
