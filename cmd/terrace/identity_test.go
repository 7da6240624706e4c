package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/terrace/terrace/internal/testenv"
)

// strictBackend keeps states as a cloud with the trust module would: the user "plan" may only read,
// and each user is open only to a token for the operation of that name.
func strictBackend(t *testing.T) string {
	var states sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		var claims jwt.Claims
		token, err := jwt.ParseSigned(password, []jose.SignatureAlgorithm{jose.RS256})
		if err == nil {
			err = token.UnsafeClaimsWithoutVerification(&claims)
		}
		switch state, exists := states.Load(r.URL.Path); {
		case err != nil || !strings.HasSuffix(claims.Subject, ":operation:"+user) || user == "plan" && r.Method != http.MethodGet:
			t.Errorf("%s as %s, with a token for %q", r.Method, user, claims.Subject)
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			states.Store(r.URL.Path, string(body))
		case r.Method == http.MethodGet && exists:
			fmt.Fprint(w, state)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const twoIdentities = `
name = "shop"
checkov { enable = false }
identity_token "state" { audience = ["state"] }

deployment "prd" {
  env      = { TF_HTTP_USERNAME = "apply", TF_HTTP_PASSWORD = identity_token.state.jwt }
  plan_env = { TF_HTTP_USERNAME = "plan" }
}

backend "http" {
  config = {
    address        = "URL/${deployment}/${component}"
    lock_address   = "URL/${deployment}/${component}"
    unlock_address = "URL/${deployment}/${component}"
  }
}
`

func TestPlansOnlyReadAndTheirAppliesWrite(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "tofu")
	m := newMachine(t)
	writeFile(t, filepath.Join(m.dir, "main.tf"), `resource "terraform_data" "db" {}`)
	writeFile(t, filepath.Join(m.dir, "terrace.hcl"), strings.ReplaceAll(twoIdentities, "URL", strictBackend(t)))
	m.env["TERRACE_KEY"] = pipelineKey
	m.must(`terrace plan --out ../run; terrace approve ../run; terrace state pull > ../state`, nil)
	if list := m.must(`terrace exec -- state rm terraform_data.db >/dev/null 2>&1; terrace state list`, nil); strings.Contains(list, "terraform_data.db") {
		t.Error("exec did not write the state")
	}
	if list := m.must(`terrace state push --force ../state >/dev/null 2>&1; terrace state list`, nil); !strings.Contains(list, "terraform_data.db") {
		t.Error("the state was not pushed")
	}
}

func TestAnApplyWithNoChangesRunsNoProviderUnderItsIdentity(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "tofu")
	m := newMachine(t)
	main := filepath.Join(m.dir, "main.tf")
	writeFile(t, main, `resource "terraform_data" "db" {}`)
	writeFile(t, filepath.Join(m.dir, "terrace.hcl"), strings.ReplaceAll(twoIdentities, "URL", strictBackend(t)))
	m.must(`terrace apply --auto-approve`, nil)
	writeFile(t, main, "resource \"terraform_data\" \"db\" {\nlifecycle { create_before_destroy = true }\n}")
	log := m.must(`terrace apply; terrace logs latest; terrace state pull`, nil)
	if !strings.Contains(log, `"create_before_destroy":true`) || strings.Contains(log, "$ tofu apply") {
		t.Errorf("the state was not pushed:\n%s", log)
	}
}
