package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// The content policy must let the consent form's redirect reach the program.
func TestLoginFromTheCommandLine(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := rig.NewServer(t, rig.Options{})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.FormValue("code")) }))
	defer listener.Close()
	program, verifier := oauth2.Config{
		ClientID: "terraform-cli", RedirectURL: strings.Replace(listener.URL, "127.0.0.1", "localhost", 1) + "/login",
		Endpoint: oauth2.Endpoint{AuthURL: s.URL + "/login/cli", TokenURL: s.URL + "/login/cli/token"},
	}, oauth2.GenerateVerifier()
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true, "workspaces": rig.Object{"default": rig.Object{"tags": []string{"env=prd"}}}}, nil)

	b := newBrowser(t, s)
	b.open(program.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)))
	b.fill("[name=token]", rig.AdminToken)
	b.press(".door button")
	b.want(".door", "all that admin may")
	b.inspect("consent")
	b.press("#allow")
	_, err := program.Exchange(t.Context(), strings.TrimSpace(eval[string](b, "document.body.innerText")), oauth2.VerifierOption(verifier))
	rig.Must(t, err)

	b.open("/app/settings/tokens")
	b.want("main", "API tokens", "terraform login from 127.0.0.1")
	b.open("/stacks/web")
	b.want("#workspaces", `name = "web"`, "env=prd")
	b.inspect("cli-driven")
}
