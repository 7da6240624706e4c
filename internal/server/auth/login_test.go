package auth

import (
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/terrace/terrace/internal/store"
)

const (
	loginVerifier = "0b7e2f6c-51aa-4d0e-9c35-3f1d8e6a7b42.123456789"
	loginRedirect = "http://localhost:10003/login"
)

func loginQuery() url.Values {
	return url.Values{
		"client_id": {LoginClient}, "response_type": {"code"}, "redirect_uri": {loginRedirect}, "state": {"a&b"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(loginVerifier)}, "code_challenge_method": {"S256"},
	}
}

func (w *world) allowLogin(p *Principal) LoginProof {
	w.t.Helper()
	login, err := ParseLogin(loginQuery())
	must(w.t, err)
	address, err := w.AllowLogin(p, login)
	must(w.t, err)
	to, query, _ := strings.Cut(address, "?")
	answer, err := url.ParseQuery(query)
	if err != nil || to != loginRedirect || answer.Get("state") != "a&b" {
		w.t.Fatalf("the browser is sent to %s", address)
	}
	return LoginProof{answer.Get("code"), loginVerifier, loginRedirect}
}

func TestLoginRequestsThatAreRefused(t *testing.T) {
	for field, values := range map[string][]string{
		"client_id":             {"", "other"},
		"response_type":         {"", "token"},
		"code_challenge_method": {"", "plain"},
		"code_challenge":        {"", "short"},
		"state":                 {"", strings.Repeat("s", maxState+1)},
		"redirect_uri": {
			"", "https://example.com/login", "http://localhost.example.com:10000/login", "http://localhost:10000@example.com/login",
			"http://localhost/login", "http://localhost:1000/login", "http://localhost:99999/login", "http://localhost:10000/other",
			"http://localhost:10000/login?next=x", "http://localhost:10000/login\n",
		},
	} {
		for _, value := range values {
			query := loginQuery()
			query.Set(field, value)
			if _, err := ParseLogin(query); err == nil {
				t.Errorf("%s=%q was accepted", field, value)
			}
		}
	}
}

func TestLoginCodeWorksOnce(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	admin := w.bearer(adminToken)
	dev := w.browser(w.join(admin, "dev", []store.Grant{{Role: store.Planner}}))
	refused := func(proof LoginProof) {
		t.Helper()
		_, _, err := w.FinishLogin(proof, "login")
		wantIs(t, err, ErrUnauthenticated)
	}

	proof := w.allowLogin(dev)
	if w.bearer(proof.Code) != nil {
		t.Error("a code works as a token")
	}
	var (
		tries  sync.WaitGroup
		issued atomic.Int32
	)
	for range 4 {
		tries.Go(func() {
			if _, _, err := w.FinishLogin(proof, "login"); err == nil {
				issued.Add(1)
			}
		})
	}
	tries.Wait()
	if tokens, err := w.Tokens(dev, ""); err != nil || issued.Load() != 1 || len(tokens) != 1 || tokens[0].Expires.Sub(tokens[0].Created) != DefaultTokenLifetime {
		t.Errorf("%d tries succeeded, and the tokens are %+v: %v", issued.Load(), tokens, err)
	}

	proof = w.allowLogin(dev)
	refused(LoginProof{proof.Code, "another verifier", loginRedirect})
	refused(proof) // the wrong try has used it up
	refused(LoginProof{w.allowLogin(dev).Code, loginVerifier, "http://localhost:10004/login"})
	refused(LoginProof{adminToken, loginVerifier, loginRedirect})
	proof = w.allowLogin(dev)
	w.ahead += codeLifetime
	refused(proof)
}

func TestLoginCannotOutlastTheTokenThatAllowedIt(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	dev := w.browser(w.join(w.bearer(adminToken), "dev", []store.Grant{{Role: store.Planner}}))
	first, firstSecret := w.token(dev, "", time.Hour)
	token, secret, err := w.FinishLogin(w.allowLogin(w.bearer(firstSecret)), "login")
	must(t, err)
	if !token.Expires.Equal(first.Expires) || w.bearer(secret) == nil {
		t.Errorf("the token lasts until %s, want a working one until %s", token.Expires, first.Expires)
	}
	unused := w.allowLogin(w.bearer(firstSecret))
	must(t, w.RevokeToken(dev, first.ID))
	if _, _, err := w.FinishLogin(unused, "login"); err == nil || w.bearer(secret) != nil {
		t.Error("a code or a token outlives the token that it came from")
	}
}
