package azuretest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	loginURL      = "https://login." + Domain
	managementURL = "https://management." + Domain
)

func (a *Azure) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", a.manage)
	mux.HandleFunc("GET /metadata/endpoints", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, json.RawMessage(fmt.Sprintf(`{"name": "Loopback", "resourceManager": %[1]q,
			"microsoftGraphResourceId": "https://graph.%[3]s/", "suffixes": {"storage": %[3]q},
			"authentication": {"loginEndpoint": %[2]q, "audiences": [%[1]q], "tenant": "common", "identityProvider": "AAD"}}`, managementURL, loginURL, Domain)))
	})
	tenant := loginURL + "/" + Tenant
	mux.HandleFunc("GET /"+Tenant+"/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]string{
			"issuer": tenant + "/v2.0", "token_endpoint": tenant + "/oauth2/v2.0/token", "authorization_endpoint": tenant + "/oauth2/v2.0/authorize",
		})
	})
	mux.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		assertion := r.FormValue("client_assertion")
		signed := strings.Count(assertion, ".") == 2 // by a certificate
		if r.FormValue("client_id") != Client || r.FormValue("client_secret") != Secret && assertion != Assertion && !signed {
			answer(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client", "error_description": "AADSTS7000215: " + r.FormValue("client_secret")})
			return
		}
		resource, _, _ := strings.Cut(r.FormValue("scope"), "/.default")
		grant(w, resource)
	})
	mux.HandleFunc("GET /identity", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Metadata") != "true" {
			fail(w, http.StatusBadRequest, "MissingHeader")
			return
		}
		grant(w, r.FormValue("resource"))
	})
	// The token services of GitHub Actions and Azure Pipelines.
	mux.HandleFunc("/oidc", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+RequestToken:
			fail(w, http.StatusUnauthorized, "Unauthorized")
		case r.Method == http.MethodPost && r.FormValue("serviceConnectionId") != "":
			answer(w, http.StatusOK, map[string]string{"oidcToken": Assertion})
		case r.FormValue("audience") == "api://AzureADTokenExchange":
			answer(w, http.StatusOK, map[string]string{"value": Assertion})
		default:
			fail(w, http.StatusBadRequest, "BadRequest")
		}
	})
	return mux
}

func grant(w http.ResponseWriter, resource string) {
	answer(w, http.StatusOK, json.RawMessage(fmt.Sprintf(`{"token_type": "Bearer", "expires_in": 3600, "access_token": %q}`, Token(resource))))
}

// Token returns an access token with the claims that Azurite checks. Nothing checks its signature.
func Token(resource string) string {
	encode, now := base64.RawURLEncoding.EncodeToString, time.Now().Unix()
	claims := fmt.Sprintf(`{"aud": %q, "iss": "https://sts.windows.net/%[2]s/", "tid": %[2]q, "oid": %[3]q, "appid": %[3]q, "iat": %[4]d, "nbf": %[4]d, "exp": %d}`,
		resource, Tenant, Client, now-60, now+3600)
	return encode([]byte(`{"alg": "RS256", "typ": "JWT"}`)) + "." + encode([]byte(claims)) + "." + encode([]byte("unsigned"))
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, status int, code string) {
	answer(w, status, map[string]map[string]string{"error": {"code": code, "message": "The stand-in refuses."}})
}
