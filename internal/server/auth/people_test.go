package auth

import (
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/store"
)

func TestRights(t *testing.T) {
	for _, c := range []struct {
		grant             store.Grant
		prd, whole, other []Right
	}{
		{store.Grant{Role: store.Viewer}, []Right{View}, []Right{View}, []Right{View}},
		{store.Grant{Role: store.Planner, Stack: "shop", State: true}, []Right{View, Plan, ReadState}, []Right{View, Plan, ReadState}, nil},
		{store.Grant{Role: store.Approver, Stack: "shop", Deployment: "prd"}, []Right{View, Plan, Approve}, nil, nil},
		{store.Grant{Role: store.Admin, Stack: "shop"}, []Right{View, Plan, Approve, Manage}, []Right{View, Plan, Approve, Manage}, nil},
		{store.Grant{Role: store.Admin, Deployment: "prd"}, []Right{View, Plan, Approve, Manage}, nil, []Right{View, Plan, Approve, Manage}},
		{store.Grant{Role: "owner"}, nil, nil, nil},
	} {
		p := &Principal{Grants: []store.Grant{c.grant}}
		for _, right := range []Right{View, Plan, Approve, ReadState, Manage} {
			names, all := p.Stacks(right)
			prd := slices.Contains(c.prd, right)
			if p.Can(right, "shop", "prd") != prd || p.CanSome(right, "shop") != prd || (all || slices.Contains(names, "shop")) != prd ||
				p.Can(right, "shop", "") != slices.Contains(c.whole, right) || p.Can(right, "other", "prd") != slices.Contains(c.other, right) || p.Admin() {
				t.Errorf("%s is wrong about %s", Describe(c.grant), right)
			}
		}
	}
	if admin := (&Principal{Grants: []store.Grant{{Role: store.Admin}}}); !admin.Can(ReadState, "shop", "") || From(t.Context()).CanSome(View, "shop") {
		t.Error("an administrator reads state, and nobody sees nothing")
	}
}

func TestFirstLinkAndRecovery(t *testing.T) {
	w := newWorld(t, Config{})
	first := w.link
	w.start(Config{})
	for range 2 {
		_, err := w.Invitation(path.Base(first))
		must(t, err)
	}
	session, err := w.redeem(first)
	must(t, err)
	_, err = w.redeem(w.link)
	wantIs(t, err, ErrNotFound)
	w.start(Config{})
	if w.link != "" {
		t.Error("a link was printed although an administrator has signed in")
	}

	admin := w.browser(session)
	_, err = w.Invite(admin, "ops@example.com", []store.Grant{{Role: store.Admin}})
	must(t, err)
	wantSays(t, w.Disable(admin, admin.ID), "last administrator")
	wantSays(t, w.SetGrants(admin, admin.ID, viewer), "last administrator")
	if !w.browser(session).Admin() || strings.Contains(w.audit(), "disabled") {
		t.Fatal("a refused change left a trace")
	}
	ops := w.browser(w.join(admin, "ops@example.com", nil))
	must(t, w.Disable(ops, "admin"))

	link, err := w.InviteAdmin("admin")
	must(t, err)
	session, err = w.redeem(link)
	must(t, err)
	if !w.browser(session).Admin() {
		t.Error("recovery gave no administrator")
	}
}

func TestAdminTokenFollowsTheEnvironment(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken + "\n"})
	admin := w.bearer(adminToken)
	if w.link != "" || !admin.Admin() {
		t.Fatal("want an administrator, and no link")
	}
	wantSays(t, w.RevokeToken(admin, adminTokenID), "TERRACE_ADMIN_TOKEN")
	_, own := w.token(admin, "", 0)
	_, err := w.CreateServiceAccount(admin, "ci", viewer)
	must(t, err)
	_, ci := w.token(admin, "ci", 0)
	w.start(Config{AdminToken: adminToken})
	if w.bearer(own) == nil {
		t.Error("a restart ended a token")
	}
	w.start(Config{AdminToken: "another"})
	if w.bearer(adminToken) != nil || w.bearer(own) != nil || w.bearer("another") == nil || w.bearer(ci) == nil {
		t.Error("a new value must end the old one and the administrator's tokens, and no others")
	}
	w.start(Config{})
	if w.bearer("another") != nil || w.bearer("") != nil {
		t.Error("the token outlived its variable")
	}
	wantIs(t, w.SignInWithToken(httptest.NewRecorder(), request("POST", "/"), ci), ErrForbidden)
}

func TestInvitations(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	admin := w.bearer(adminToken)
	replaced, err := w.Invite(admin, "Dev@Example.com", viewer)
	must(t, err)
	inv, err := w.Invite(admin, "dev@example.com", nil)
	must(t, err)
	_, err = w.redeem(replaced.Link)
	wantIs(t, err, ErrNotFound)
	if inv.ID != replaced.ID || w.bearer(path.Base(inv.Link)) != nil {
		t.Error("want one user, whose link is no token")
	}
	var (
		wg   sync.WaitGroup
		used atomic.Int32
	)
	for range 5 {
		wg.Go(func() {
			if session, err := w.redeem(inv.Link); err == nil && w.browser(session).Can(View, "shop", "") {
				used.Add(1)
			}
		})
	}
	wg.Wait()
	if used.Load() != 1 {
		t.Errorf("the link worked %d times", used.Load())
	}
	inv, err = w.Invite(admin, "late", nil)
	must(t, err)
	w.ahead = InvitationLifetime
	_, err = w.redeem(inv.Link)
	wantIs(t, err, ErrNotFound)
	must(t, w.Prune())
	if left, err := w.store.Passes(inv.ID); err != nil || len(left) > 0 || w.bearer(adminToken) == nil {
		t.Errorf("pruning left %v, %v, or took too much", left, err)
	}

	for _, name := range []string{"", "a b", "Dev <dev@example.com>", "dev\u202e@example.com", "a\x00"} {
		_, err = w.Invite(admin, name, nil)
		wantSays(t, err, "Invalid user name")
	}
	_, err = w.Invite(admin, "x", []store.Grant{{Role: "owner"}})
	wantSays(t, err, "Unknown role")
}

func TestOnlyAdministratorsAdminister(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	lead := w.browser(w.join(w.bearer(adminToken), "lead", []store.Grant{{Role: store.Admin, Stack: "shop"}}))
	for p, want := range map[*Principal]error{nil: ErrUnauthenticated, lead: ErrForbidden} {
		_, users := w.Users(p)
		_, groups := w.Groups(p)
		_, invite := w.Invite(p, "x", nil)
		_, account := w.CreateServiceAccount(p, "x", nil)
		_, tokens := w.Tokens(p, "admin")
		_, _, token := w.CreateToken(p, "admin", "x", 0)
		for _, err := range []error{
			users, groups, invite, account, tokens, token,
			w.SetGrants(p, "lead", viewer), w.SetGroup(p, "x", viewer), w.Disable(p, "lead"), w.Enable(p, "lead"),
		} {
			wantIs(t, err, want)
		}
	}
	wantIs(t, w.RevokeToken(lead, adminTokenID), ErrNotFound)
	_, _, err := w.CreateToken(w.bearer(adminToken), "lead", "x", 0)
	wantIs(t, err, ErrForbidden)
}

func TestTokensCannotOutliveTheirMaker(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	dev := w.browser(w.join(w.bearer(adminToken), "dev", viewer))
	first, secret := w.token(dev, "", time.Hour)
	second, secondSecret := w.token(w.bearer(secret), "", MaxTokenLifetime)
	rec := httptest.NewRecorder()
	must(t, w.SignInWithToken(rec, request("POST", "/"), secondSecret))
	third, thirdSecret := w.token(w.browser(lastCookie(rec)), "", MaxTokenLifetime)
	if !second.Expires.Equal(first.Expires) || !third.Expires.Equal(first.Expires) || w.bearer(thirdSecret).Name != "dev" {
		t.Errorf("got %v, %v, %v", first, second, third)
	}
	w.ahead = time.Hour
	if w.bearer(secret) != nil || w.browser(lastCookie(rec)) != nil {
		t.Error("an expired token or its session works")
	}
	w.ahead = 0
	must(t, w.RevokeToken(dev, first.ID))
	if left, err := w.Tokens(dev, ""); err != nil || len(left) > 0 || w.bearer(thirdSecret) != nil || w.browser(lastCookie(rec)) != nil {
		t.Errorf("revoking left %v, %v", left, err)
	}

	kept := w.audit()
	files, err := filepath.Glob(filepath.Join(w.store.Dir(), "terrace.db*"))
	must(t, err)
	for _, name := range files {
		content, err := os.ReadFile(name)
		must(t, err)
		kept += string(content)
	}
	if !strings.Contains(kept, `dev token: revoked token "laptop"`) || strings.Contains(kept, secret) || strings.Contains(kept, adminToken) {
		t.Errorf("want an audit record, and no secret in it or the database:\n%s", w.audit())
	}
}

func TestChangesTakeEffectAtOnce(t *testing.T) {
	w := newWorld(t, Config{AdminToken: adminToken})
	admin := w.bearer(adminToken)
	session := w.join(admin, "dev", nil)
	dev := w.browser(session)
	_, secret := w.token(dev, "", 0)
	must(t, w.SetGrants(admin, "dev", []store.Grant{{Role: store.Viewer, Stack: "shop"}, {Role: store.Viewer, Stack: "old"}}))
	must(t, w.SetGroup(admin, "team", []store.Grant{{Role: store.Viewer, Stack: "old"}}))
	must(t, w.store.DropGrants("old"))
	fresh, err := w.Refresh(dev)
	must(t, err)
	groups, err := w.Groups(admin)
	if names, _ := fresh.Stacks(View); err != nil || len(groups) > 0 || !slices.Equal(names, []string{"shop"}) {
		t.Errorf("got %v, %v, %v", names, groups, err)
	}
	must(t, w.Disable(admin, "dev"))
	must(t, w.Enable(admin, "dev"))
	_, err = w.Refresh(dev)
	wantIs(t, err, ErrUnauthenticated)
	if w.browser(session) != nil || w.bearer(secret) != nil {
		t.Error("enabling brought back a session or a token")
	}
}
