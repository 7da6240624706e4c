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

func createToken(v *visit) error {
	days, err := v.integer("days", "the token's days")
	if err != nil {
		return err
	}
	token, secret, err := v.s.Auth.CreateToken(v.who, v.r.PathValue("user"), v.trimmed("name"), time.Duration(days)*24*time.Hour)
	if err != nil {
		return err
	}
	v.oneTimeSecret = &oneTimeSecret{"The token " + token.Name, "Copy it now. It cannot be shown again.", secret}
	return nil
}

func revokeToken(v *visit) error {
	if err := v.s.Auth.RevokeToken(v.who, v.trimmed("id")); err != nil {
		return err
	}
	if user := v.r.PathValue("user"); user != "" {
		return v.done(userPath(user), "revoked")
	}
	return v.done(tokensPath, "revoked")
}
