package pages

import (
	"net/http"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/terrace/terrace/test/rig"
)

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	idp, err := mockoidc.Run()
	rig.Must(t, err)
	t.Cleanup(func() { _ = idp.Shutdown() })
	s := rig.NewServer(t, rig.Options{
		Args: []string{"--oidc-issuer", idp.Issuer(), "--oidc-client-id", idp.ClientID},
		Env:  []string{"TERRACE_OIDC_CLIENT_SECRET=" + idp.ClientSecret},
	})
	s.Call(http.MethodPut, "/groups", rig.Object{"name": "platform", "grants": []rig.Object{{"role": "viewer"}}}, nil)

	// signIn follows a link to a page, and then the sign-in page's button.
	signIn := func(name, group string) (*session, answer) {
		idp.QueueUser(&mockoidc.MockUser{Subject: name, Email: name + "@example.com", EmailVerified: true, Groups: []string{group}})
		b := anonymous(t, s)
		b.client.CheckRedirect = nil
		return b, b.send(http.MethodGet, first(b.get("/account/tokens"), `href="(/login/sso[^"]*)"`), "")
	}

	member, landed := signIn("member", "platform")
	shows(t, landed.body, "member@example.com")
	if title := first(landed.body, `<h1[^>]*>([^<]*)`); title != "API tokens" {
		t.Errorf("the sign-in led to %q, not to the page asked for", title)
	}
	if got := member.send(http.MethodGet, "/admin/users", ""); got.status != http.StatusForbidden {
		t.Errorf("a viewer's group gets %d for the users", got.status)
	}
	member.post("/logout", formOf("csrf", field(landed.body, "csrf")), http.StatusOK)
	shows(t, member.get("/"), "Sign in", "!member@example.com")

	idp.QueueUser(&mockoidc.MockUser{Subject: "member", Email: "member@example.com", EmailVerified: true, Groups: []string{"platform"}})
	consent := member.get(first(member.get("/login/cli?"+loginRequest), `href="(/login/sso[^"]*)"`))
	shows(t, consent, "http://localhost:10000", "all that member@example.com may")

	stranger, refused := signIn("stranger", "sales")
	if refused.status != http.StatusForbidden {
		t.Errorf("someone with no grant gets %d: %s", refused.status, text(refused.body))
	}
	shows(t, stranger.get("/"), "Sign in", "!stranger@example.com")
}
