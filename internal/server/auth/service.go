package auth

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// The paths that this package puts into links. The web package serves them.
const (
	InvitePath   = "/invite/" // followed by the secret
	CallbackPath = "/login/callback"
)

// Config is how a server signs people in.
type Config struct {
	URL            string // as browsers reach the server
	AdminToken     string
	OIDC           *OIDC
	TrustedProxies []netip.Prefix
	// SessionLifetime defaults to a day with single sign-on, else 30 days. A session also ends when it is idle for a third of that.
	SessionLifetime time.Duration
}

// Service signs people in, and keeps users, groups and tokens.
type Service struct {
	store    *store.Store
	config   Config
	secure   bool
	cookie   string
	origins  *http.CrossOriginProtection
	failures *limiter
	sso      *provider
	now      func() time.Time

	rightsChanged func() error
}

// New checks the configuration. It neither writes to the store nor contacts the identity provider.
func New(s *store.Store, c Config) (*Service, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, diag.Errorf("Invalid server URL", "Give the address that browsers use, with no path, such as https://terrace.example.com.")
	}
	if c.SessionLifetime < 0 {
		return nil, diag.Errorf("Invalid session lifetime", "It is %s. Give a positive duration, such as 12h.", c.SessionLifetime)
	}
	c.URL, c.AdminToken = u.Scheme+"://"+strings.ToLower(u.Host), strings.TrimSpace(c.AdminToken)
	a := &Service{
		store: s, secure: u.Scheme == "https", cookie: "terrace",
		origins: http.NewCrossOriginProtection(), failures: newLimiter(), now: time.Now,
		rightsChanged: func() error { return nil },
	}
	if u.Port() != "" { // browsers share a host's cookies among its ports
		a.cookie += "_" + u.Port()
	}
	if a.secure {
		a.cookie = "__Host-" + a.cookie
	}
	if err := a.origins.AddTrustedOrigin(c.URL); err != nil { // a proxy may rewrite Host
		return nil, err
	}
	if c.OIDC != nil {
		a.sso, err = newProvider(*c.OIDC, c.URL+CallbackPath)
		if err != nil {
			return nil, err
		}
		c.SessionLifetime = cmp.Or(c.SessionLifetime, day)
	}
	c.SessionLifetime = cmp.Or(c.SessionLifetime, 30*day)
	a.config = c
	return a, nil
}

const day = 24 * time.Hour

// SSO reports whether single sign-on is set up.
func (a *Service) SSO() bool { return a.sso != nil }

// Prune removes expired sessions, invitations and tokens.
func (a *Service) Prune() error { return a.store.PrunePasses(a.now()) }

// record adds to the server's own audit record.
func (a *Service) record(tx *store.Store, by string, action run.Action, detail string) error {
	return tx.StackByID("").Record(run.Event{At: a.now(), By: by, Action: action, Detail: detail})
}

func newID() string { return strings.ToLower(rand.Text()[:16]) }

type refusal struct {
	kind error
	why  diag.Diagnostic
}

// Refuse returns an error of a kind, such as ErrForbidden, with words for the user.
func Refuse(kind error, summary, detail string, args ...any) error {
	return refusal{kind, diag.Errorf(summary, detail, args...)}
}

func (r refusal) Error() string        { return r.why.Error() }
func (r refusal) Unwrap() error        { return r.why }
func (r refusal) Is(target error) bool { return target == r.kind }

func needAdmin(p *Principal) error {
	switch {
	case p == nil:
		return ErrUnauthenticated
	case !p.Admin():
		return ErrForbidden
	}
	return nil
}
