package web

import (
	"time"

	"github.com/terrace/terrace/internal/server/auth"
)

const tokensPath = "/account/tokens"

type tokensView struct {
	Path      string
	Tokens    []auth.Token
	MayCreate bool
}

type accountView struct {
	tokensView
	Server string
}

func tokensPage(v *visit) error {
	tokens, err := v.s.Auth.Tokens(v.who, "")
	if err != nil {
		return err
	}
	return show(v, page{File: "tokens", Title: "API tokens"}, accountView{tokensView{tokensPath, tokens, true}, v.s.URL()})
}

// toTokensPage answers the address at which tools for HCP Terraform send people to get a token.
func toTokensPage(v *visit) error { return v.redirect(tokensPath) }

func createToken(v *visit) error {
	days, err := v.integer("days", "the token's days")
	if err != nil {
		return err
	}
	token, secret, err := v.s.Auth.CreateToken(v.who, v.r.PathValue("user"), v.trimmed("name"), time.Duration(days)*24*time.Hour)
	if err != nil {
		return err
	}
	return v.handOut(v.tokenList(), oneTimeSecret{"The token " + token.Name, "Copy it now. It cannot be shown again.", secret})
}

func revokeToken(v *visit) error {
	return v.doneOrError(v.s.Auth.RevokeToken(v.who, v.trimmed("id")), v.tokenList(), "revoked")
}

// tokenList returns the page that lists the tokens that a form is about.
func (v *visit) tokenList() string {
	if user := v.r.PathValue("user"); user != "" {
		return userPath(user)
	}
	return tokensPath
}
