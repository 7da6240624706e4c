package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/server/auth"
)

// loginService is the entry login.v1 of service discovery. The program listens on one of the ports.
func loginService() map[string]any {
	return map[string]any{
		"client": auth.LoginClient, "grant_types": []string{"authz_code"},
		"authz": auth.LoginPath, "token": auth.LoginTokenPath, "ports": []int{10000, 10010},
	}
}

// tokenAnswer is the answer of an OAuth token endpoint, as RFC 6749 defines it.
type tokenAnswer struct {
	AccessToken string `json:"access_token,omitempty"`
	TokenType   string `json:"token_type,omitempty"`
	ExpiresIn   int64  `json:"expires_in,omitempty"`
	Error       string `json:"error,omitempty"`
	Description string `json:"error_description,omitempty"`
}

// serveLoginToken gives terraform login its token. The code is the only credential, so no session counts here.
func (p *process) serveLoginToken(w http.ResponseWriter, r *http.Request) {
	status, answer := p.loginToken(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer)
}

func (p *process) loginToken(r *http.Request) (int, tokenAnswer) {
	if r.PostFormValue("grant_type") != "authorization_code" {
		return http.StatusBadRequest, tokenAnswer{Error: "unsupported_grant_type", Description: "Only authorization_code is supported."}
	}
	program := "terraform"
	if strings.Contains(r.UserAgent(), "OpenTofu") {
		program = "tofu"
	}
	proof := auth.LoginProof{Code: r.PostFormValue("code"), Verifier: r.PostFormValue("code_verifier"), Redirect: r.PostFormValue("redirect_uri")}
	token, secret, err := p.auth.FinishLogin(proof, program+" login from "+p.auth.Client(r).String())
	if err == nil {
		return http.StatusOK, tokenAnswer{AccessToken: secret, TokenType: "bearer", ExpiresIn: int64(time.Until(token.Expires).Seconds())}
	}
	status, problems := p.service.Explain(err)
	why := problems[0].Summary + ". " + problems[0].Detail
	if errors.Is(err, auth.ErrUnauthenticated) {
		return http.StatusBadRequest, tokenAnswer{Error: "invalid_grant", Description: why}
	}
	return status, tokenAnswer{Error: "server_error", Description: why}
}
