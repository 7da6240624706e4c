package identity

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func ciToken(aud string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"aud":`+aud+`}`)) + ".c2VjcmV0"
}

func TestCITokens(t *testing.T) {
	const exchange, exchangeID = "api://AzureADTokenExchange", `"fb60f99c-7a34-4190-8149-302f77469936"`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		case r.Method == http.MethodGet && r.URL.Path == "/github" && q.Get("job") == "secret":
			fmt.Fprintf(w, `{"value": %q}`, ciToken(`"`+q.Get("audience")+`"`))
		case r.Method == http.MethodPost && r.URL.Path == "/azure" && q.Get("api-version") == "7.1" && q.Get("serviceConnectionId") == "42":
			fmt.Fprintf(w, `{"oidcToken": %q}`, ciToken(`"`+exchange+`"`))
		case r.Method == http.MethodPost && r.URL.Path == "/entra":
			fmt.Fprintf(w, `{"oidcToken": %q}`, ciToken(exchangeID))
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/github?job=secret&audience=a", http.StatusFound)
		default:
			fmt.Fprint(w, "<html>secret</html>")
		}
	}))
	defer server.Close()
	github := func(url, bearer string) CI {
		return CI{"ACTIONS_ID_TOKEN_REQUEST_URL": url + "?job=secret", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": bearer}
	}
	azure := CI{"SYSTEM_OIDCREQUESTURI": server.URL + "/azure", "SYSTEM_ACCESSTOKEN": "secret", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID": "42"}
	entra := CI{"SYSTEM_OIDCREQUESTURI": server.URL + "/entra", "SYSTEM_ACCESSTOKEN": "secret"}
	gitlab := CI{"TERRACE_ID_TOKEN_0": ciToken(`"a"`), "TERRACE_ID_TOKEN_1": ciToken(`["b","c"]`), "VAULT_ID_TOKEN": ciToken(`"d"`)}

	for name, c := range map[string]struct {
		env                    CI
		audience, want, refuse string
	}{
		"github":            {env: github(server.URL+"/github", "secret"), audience: "a&b", want: `"a&b"`},
		"github, two":       {env: github(server.URL+"/github", "secret"), audience: "a b", refuse: "one audience"},
		"refused":           {env: github(server.URL+"/github", "old secret"), audience: "a", refuse: "401"},
		"redirected":        {env: github(server.URL+"/moved", "secret"), audience: "a", refuse: "302"},
		"a sign-in page":    {env: github(server.URL+"/login", "secret"), audience: "a", refuse: "no token"},
		"not a web address": {env: github("nowhere", "secret"), audience: "a", refuse: "protocol"},
		"azure":             {env: azure, audience: exchange, want: `"` + exchange + `"`},
		"azure, other":      {env: azure, audience: "sts.amazonaws.com", refuse: exchange},
		"entra":             {env: entra, audience: exchange, want: exchangeID},
		"entra, other":      {env: entra, audience: "sts.amazonaws.com", refuse: "sts.amazonaws.com"},
		"gitlab":            {env: gitlab, audience: "c b", want: `["b","c"]`},
		"gitlab, other":     {env: gitlab, audience: "d", refuse: "id_tokens"},
		"none":              {env: CI{"SYSTEM_OIDCREQUESTURI": server.URL}, audience: "a", refuse: ErrNoCI.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.env.Token(t.Context(), strings.Fields(c.audience))
			switch {
			case c.refuse == "" && (err != nil || got != ciToken(c.want)):
				t.Errorf("got %q, %v", got, err)
			case c.refuse != "" && (err == nil || got != "" || !strings.Contains(err.Error(), c.refuse) || strings.Contains(err.Error(), "secret")):
				t.Errorf("got %q, %v; want an error with %q and no secret", got, err, c.refuse)
			}
		})
	}
}
