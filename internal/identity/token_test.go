package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

var (
	start = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	acme  = stack.Identity{Issuer: "https://id.example.com", Organization: "acme", Project: "web", Pos: diag.Pos{File: "terrace.hcl", Line: 7}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored returns the keys as a store would hand them back.
func stored(t *testing.T, k *Keys) *Keys {
	saved, err := json.Marshal(k)
	must(t, err)
	k = new(Keys)
	must(t, json.Unmarshal(saved, k))
	return k
}

func newKeys(t *testing.T) *Keys {
	k, err := NewKeys(start)
	must(t, err)
	return stored(t, k)
}

func request(id stack.Identity) Request {
	return Request{Identity: id, Stack: "shop", Deployment: "prd", Phase: stack.Planning, RunID: "r1", Audience: []string{"cloud"}, Now: start}
}

func mint(t *testing.T, k *Keys, r Request) string {
	t.Helper()
	token, err := k.Mint(r)
	must(t, err)
	return token
}

func claimsOf(t *testing.T, token string) map[string]any {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	must(t, err)
	var all map[string]any
	must(t, parsed.UnsafeClaimsWithoutVerification(&all))
	return all
}

func TestStandardClientVerifiesAcrossRotations(t *testing.T) {
	var hosted map[string][]byte
	host := httptest.NewServer(http.StripPrefix("/acme/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(hosted[r.URL.Path])
	})))
	defer host.Close()
	id := stack.Identity{Issuer: host.URL + "/acme/"}
	keys := newKeys(t)
	export := func() {
		var err error
		hosted, err = keys.Documents(id)
		must(t, err)
	}
	rotate := func(after time.Duration) string {
		must(t, keys.Rotate(start.Add(after)))
		keys = stored(t, keys)
		return mint(t, keys, request(id))
	}
	expect := func(what, token string, valid bool) {
		t.Helper()
		provider, err := oidc.NewProvider(t.Context(), id.Issuer)
		must(t, err)
		_, err = provider.Verifier(&oidc.Config{ClientID: "cloud", Now: func() time.Time { return start }}).Verify(t.Context(), token)
		if (err == nil) != valid {
			t.Errorf("%s: valid should be %t, got %v", what, valid, err)
		}
	}

	export()
	first := mint(t, keys, request(id))
	expect("a token", first, true)
	expect("another issuer's key", mint(t, newKeys(t), request(id)), false)
	expect("one rotation after the export", rotate(time.Hour), true)
	third := rotate(2 * time.Hour)
	expect("two rotations after the export", third, false)
	export()
	expect("the same, exported again", third, true)
	expect("a key retired lately", first, true)
	rotate(time.Hour + retention)
	export()
	expect("a key retired long ago", first, false)
	expect("the key just retired", third, true)
}

func TestClaims(t *testing.T) {
	keys, r := newKeys(t), request(acme)
	plan := claimsOf(t, mint(t, keys, r))
	for name, want := range map[string]any{
		"iss": "https://id.example.com", "aud": "cloud",
		"sub": "organization:acme:project:web:stack:shop:deployment:prd:operation:plan",
		"iat": float64(start.Unix()), "nbf": float64(start.Unix()), "exp": float64(start.Unix() + 7200),
		"terraform_operation": "plan", "terraform_stack_deployment_name": "prd", "terraform_stack_name": "shop",
		"terraform_project_name": "web", "terraform_organization_name": "acme", "terraform_plan_id": "r1",
	} {
		if plan[name] != want {
			t.Errorf("%s is %v, want %v", name, plan[name], want)
		}
	}
	r.Phase = stack.Applying
	apply := claimsOf(t, mint(t, keys, r))
	if apply["sub"] != "organization:acme:project:web:stack:shop:deployment:prd:operation:apply" ||
		apply["jti"] == plan["jti"] || apply["terraform_stack_id"] != plan["terraform_stack_id"] {
		t.Errorf("plan has %v, apply has %v", plan, apply)
	}

	documents, err := keys.Documents(acme)
	must(t, err)
	var config discovery
	must(t, json.Unmarshal(documents[DiscoveryPath], &config))
	if got := slices.Sorted(maps.Keys(plan)); !slices.Equal(got, config.Claims) {
		t.Errorf("the token has %v, discovery promises %v", got, config.Claims)
	}
}

func TestSeveralAudiencesNameAnAuthorizedParty(t *testing.T) {
	keys, r := newKeys(t), request(acme)
	for audience, want := range map[string]any{"vault": nil, "vault sts.amazonaws.com": "sts.amazonaws.com", azureExchange + " mine": "mine"} {
		r.Audience = strings.Fields(audience)
		if got := claimsOf(t, mint(t, keys, r))["azp"]; got != want {
			t.Errorf("%s: azp is %v, want %v", audience, got, want)
		}
	}
}

func TestStackWithNoSettingsGetsTokens(t *testing.T) {
	got := claimsOf(t, mint(t, newKeys(t), request(stack.Identity{})))
	if got["iss"] != DefaultIssuer || got["sub"] != "organization:default:project:default:stack:shop:deployment:prd:operation:plan" {
		t.Errorf("got %v", got)
	}
}

func TestBadRequests(t *testing.T) {
	keys := newKeys(t)
	room := maxSubject - len("organization:acme:project:web:stack::deployment:prd:operation:apply")
	longest := request(acme)
	longest.Stack, longest.Phase = strings.Repeat("s", room), stack.Applying
	mint(t, keys, longest)

	for _, c := range []struct {
		want  string
		spoil func(*Request)
	}{
		{"name by 1.", func(r *Request) { r.Stack = longest.Stack + "s" }},
		{`deployment name "a:b"`, func(r *Request) { r.Deployment = "a:b" }},
		{`project name "a\n"`, func(r *Request) { r.Identity.Project = "a\n" }},
		{"https URL", func(r *Request) { r.Identity.Issuer = "id.example.com" }},
		{"https URL", func(r *Request) { r.Identity.Issuer = "http://id.example.com" }},
		{"https URL", func(r *Request) { r.Identity.Issuer = "https://me:secret@id.example.com" }},
		{"https URL", func(r *Request) { r.Identity.Issuer = "https://id.example.com?secret" }},
	} {
		r := request(acme)
		c.spoil(&r)
		_, err := keys.Mint(r)
		if d, _ := errors.AsType[diag.Diagnostic](err); d.Pos != acme.Pos || !strings.Contains(d.Detail, c.want) || strings.Contains(d.Detail, "secret") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := keys.Mint(Request{Phase: stack.Planning}); err == nil {
		t.Error("minted a token for no audience")
	}
	if _, err := new(Keys).Mint(request(acme)); err == nil {
		t.Error("minted a token with no key")
	}
}

func TestPrivateKeysStayPrivate(t *testing.T) {
	keys := newKeys(t)
	must(t, keys.Rotate(start))
	documents, err := keys.Documents(acme)
	must(t, err)
	var set jose.JSONWebKeySet
	must(t, json.Unmarshal(documents[KeysPath], &set))
	if len(set.Keys) != 3 || slices.ContainsFunc(set.Keys, func(k jose.JSONWebKey) bool { return !k.IsPublic() }) {
		t.Error("want three public keys")
	}
	if !stored(t, keys).Retired[0].JWK.IsPublic() {
		t.Error("a retired key can still sign")
	}
	if got := fmt.Sprintf("%+v", keys.Signing); got != keys.Signing.JWK.KeyID {
		t.Error("a printed key shows more than its id")
	}
}
