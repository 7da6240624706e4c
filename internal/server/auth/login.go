package auth

import (
	"cmp"
	"crypto/subtle"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
)

// The commands terraform login and tofu login use OAuth's code flow with PKCE. The program opens LoginPath in a browser,
// where the person agrees. The browser takes a code to a port that the program listens on, and the program trades that
// code for a token at LoginTokenPath.
const (
	LoginClient    = "terraform-cli"
	LoginPath      = "/login/cli"
	LoginTokenPath = "/login/cli/token"
)

const (
	codeLifetime = 2 * time.Minute
	maxState     = 200 // so that the whole request fits in the address that a sign-in returns to
)

var (
	loopbackRedirect = regexp.MustCompile(`^(http://(?:localhost|127\.0\.0\.1):([1-9][0-9]{3,4}))/login$`)
	s256Challenge    = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)
)

// Login is a program's request for a token. Only ParseLogin makes one.
type Login struct {
	origin, redirect, state, challenge string
}

// ParseLogin reads the query of LoginPath. A request that it refuses must not be redirected anywhere.
func ParseLogin(query url.Values) (Login, error) {
	invalid := func(why string) (Login, error) {
		return Login{}, diag.Errorf("Invalid login request", "%s Run terraform login or tofu login again, and open the whole address that it prints.", why)
	}
	l := Login{redirect: query.Get("redirect_uri"), state: query.Get("state"), challenge: query.Get("code_challenge")}
	port := 0
	if parts := loopbackRedirect.FindStringSubmatch(l.redirect); parts != nil {
		l.origin = parts[1]
		port, _ = strconv.Atoi(parts[2]) // it is a few digits
	}
	switch {
	case query.Get("client_id") != LoginClient || query.Get("response_type") != "code":
		return invalid("It is not one that this server knows.")
	case port < 1024 || port > 65535:
		return invalid("It would send the answer elsewhere than to http://localhost:PORT/login.")
	case query.Get("code_challenge_method") != "S256" || !s256Challenge.MatchString(l.challenge):
		return invalid("It has no PKCE challenge of the kind S256.")
	case l.state == "" || len(url.QueryEscape(l.state)) > maxState:
		return invalid("Its state is missing or too long.")
	}
	return l, nil
}

// Origin is where the program listens, such as http://localhost:10000.
func (l Login) Origin() string { return l.origin }

// AllowLogin takes p's consent, and returns the address that gives the program its code.
func (a *Service) AllowLogin(p *Principal, l Login) (address string, err error) {
	if p == nil {
		return "", ErrUnauthenticated
	}
	var code string
	err = a.store.UpdatePeople(func(tx *store.Store) (err error) {
		_, code, err = a.issuePass(tx, store.Pass{Kind: store.CodePass, User: p.ID, Challenge: l.challenge, Redirect: l.redirect}, codeLifetime, p.pass)
		return err
	})
	if err != nil {
		return "", err
	}
	return l.redirect + "?" + url.Values{"code": {code}, "state": {l.state}}.Encode(), nil
}

// LoginProof is what a program shows to get its token.
type LoginProof struct{ Code, Verifier, Redirect string }

// FinishLogin trades a code for a token with a name. The first try uses the code up, whether or not it succeeds.
func (a *Service) FinishLogin(proof LoginProof, name string) (token Token, secret string, err error) {
	refused := Refuse(ErrUnauthenticated, "The login code does not work", "It has expired, has been used, or was made for another program. Log in again.")
	if _, u, err := a.lookUp(a.store, store.CodePass, proof.Code); u == nil { // so that a stranger's request takes no lock
		return Token{}, "", cmp.Or(err, refused)
	}
	err = a.store.UpdatePeople(func(tx *store.Store) error {
		code, u, err := a.lookUp(tx, store.CodePass, proof.Code)
		if u == nil {
			return err
		}
		if err := tx.DeletePass(code.ID); err != nil {
			return err
		}
		challenge := oauth2.S256ChallengeFromVerifier(proof.Verifier)
		if subtle.ConstantTimeCompare([]byte(challenge), []byte(code.Challenge)) != 1 || proof.Redirect != code.Redirect {
			return nil
		}
		token, secret, err = a.issueToken(tx, u.Name, u, name, DefaultTokenLifetime, *code)
		return err
	})
	if err != nil || secret == "" {
		return Token{}, "", cmp.Or(err, refused)
	}
	return token, secret, nil
}
