package web

import (
	"net/url"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/server/auth"
)

type consentView struct {
	// Request is the program's query, which the form sends back.
	Request string
	Origin  string
	Days    int
}

// consentPage asks whether terraform login may have a token.
func consentPage(v *visit) error {
	login, err := auth.ParseLogin(v.query)
	if err != nil {
		return err
	}
	// Browsers hold the redirect that answers a form to this page's form-action too.
	const header, own = "Content-Security-Policy", "form-action 'self'"
	v.w.Header().Set(header, strings.Replace(v.w.Header().Get(header), own, own+" "+login.Origin(), 1))
	view := consentView{v.query.Encode(), login.Origin(), int(auth.DefaultTokenLifetime / (24 * time.Hour))}
	return show(v, page{File: "consent", Title: "Log in from the command line"}, view)
}

func allowLogin(v *visit) error {
	query, _ := url.ParseQuery(v.text("request")) // what cannot be read is then missing
	login, err := auth.ParseLogin(query)
	if err != nil {
		return err
	}
	address, err := v.s.Auth.AllowLogin(v.who, login)
	if err != nil {
		return err
	}
	return v.redirect(address)
}
