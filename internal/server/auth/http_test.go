package auth

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestCookies(t *testing.T) {
	w := newWorld(t, Config{})
	c, err := w.redeem(w.link)
	must(t, err)
	if c.Name != "__Host-terrace" || !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || c.Path != "/" || w.bearer(c.Value) != nil {
		t.Errorf("got %v", c)
	}
	local, err := New(w.store, Config{URL: "http://localhost:8081/"})
	must(t, err)
	if local.cookie != "terrace_8081" || local.secure {
		t.Errorf("got %s", local.cookie)
	}
	_, err = New(w.store, Config{URL: "terrace.example.com"})
	wantSays(t, err, "Invalid server URL")
}

func TestSessionsExpire(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken, SessionLifetime: 9 * time.Hour})
	busy, idle := w.join(w.bearer(adminToken), "busy", nil), w.join(w.bearer(adminToken), "idle", nil)
	for w.ahead = 2 * time.Hour; w.ahead < 9*time.Hour; w.ahead += 2 * time.Hour {
		if w.browser(busy) == nil || w.ahead > 3*time.Hour && w.browser(idle) != nil {
			t.Fatalf("wrong after %s", w.ahead)
		}
	}
	if w.browser(busy) != nil {
		t.Error("use kept a session past its lifetime")
	}
}

func TestCSRFAndSignOut(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	session, other := w.join(w.bearer(adminToken), "dev", nil), w.join(w.bearer(adminToken), "other", nil)
	tokenFor := func(c *http.Cookie) string {
		seen, _ := w.serve(request("GET", "/", c))
		return CSRFToken(seen.Context())
	}
	token := tokenFor(session)
	var good *http.Request
	for _, c := range []struct {
		header, form, from string
		ok                 bool
	}{
		{"", "", "same-origin", false}, {tokenFor(other), "", "same-origin", false}, {token, "", "cross-site", false},
		{"", token, "same-site", false}, {token, "", "same-origin", true}, {"", token, "same-origin", true},
	} {
		r := request("POST", "/", session)
		r.Body = io.NopCloser(strings.NewReader("comment=yes&csrf=" + c.form))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.Header.Set("Sec-Fetch-Site", c.from)
		r.Header.Set(CSRFHeader, c.header)
		good, _ = w.serve(r)
		if (From(good.Context()) != nil) != c.ok || CSRFFailed(good.Context()) == c.ok || good.PostFormValue("comment") != "yes" {
			t.Errorf("wrong for %+v", c)
		}
	}
	rec := httptest.NewRecorder()
	must(t, w.SignOut(rec, good))
	if w.browser(session) != nil || lastCookie(rec).MaxAge >= 0 {
		t.Error("the session outlived signing out")
	}
	r := request("POST", "/")
	r.Header.Set("Sec-Fetch-Site", "cross-site")
	wantIs(t, w.SignInWithToken(rec, r, adminToken), ErrForbidden)
	wantIs(t, w.Redeem(rec, r, "any"), ErrForbidden)
}

func TestFailuresAreLimited(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	now := time.Now()
	w.now = func() time.Time { return now }
	_, issued := w.token(w.bearer(adminToken), "", 0)
	want := func(r *http.Request, status int) {
		t.Helper()
		if _, got := w.serve(r); got != status {
			t.Fatalf("got %d, want %d", got, status)
		}
	}
	for range failureBurst {
		want(withToken(adminToken), 200)
		want(withToken("wrong"), 401)
	}
	want(withToken("wrong"), 429)
	want(withToken(adminToken), 429)
	wantIs(t, w.SignInWithToken(httptest.NewRecorder(), request("POST", "/"), adminToken), ErrRateLimited)
	want(withToken(issued), 200)
	elsewhere := withToken(adminToken)
	elsewhere.RemoteAddr = "192.0.2.99:1"
	want(elsewhere, 200)
	now = now.Add(2 * failureEvery)
	want(withToken(adminToken), 200)

	for i, client := 0, netip.MustParseAddr("10.0.0.0"); i < 3*maxClients; i, client = i+1, client.Next() {
		w.failures.fail(client, now)
	}
	if n := w.failures.buckets.Len(); n > maxClients {
		t.Errorf("%d addresses are remembered", n)
	}
}

func TestClientBelievesOnlyTrustedProxies(t *testing.T) {
	a := &Service{config: Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	for _, c := range [][3]string{
		{"192.0.2.1:1", "192.0.2.2", "192.0.2.1"},
		{"10.0.0.1:1", "192.0.2.3, 192.0.2.2:99, 10.0.0.2", "192.0.2.2"},
		{"[::ffff:10.0.0.1]:1", "2001:db8::1", "2001:db8::1"},
		{"10.0.0.1:1", "192.0.2.3, unknown", "10.0.0.1"},
	} {
		r := &http.Request{RemoteAddr: c[0], Header: http.Header{"X-Forwarded-For": {c[1]}}}
		if got := a.Client(r).String(); got != c[2] {
			t.Errorf("%q: got %s", c, got)
		}
	}
}

func TestLocalPath(t *testing.T) {
	for _, next := range []string{"", "runs", "https://example.com", "//example.com", `/\example.com`, "/\t/example.com", "/a\r\nb: c"} {
		if got := LocalPath(next); got != "/" {
			t.Errorf("%q gave %q", next, got)
		}
	}
}
