package main

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/rogpeppe/go-internal/testscript"
)

var jwtShape = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]+`)

// verifies FILE SITE ISSUER AUDIENCE: has a standard OIDC client verify the token in a file, with a folder
// standing for the issuer's site. It prints the claims, and sets $JWT.
func verifies(ts *testscript.TestScript, neg bool, args []string) {
	raw := jwtShape.FindString(ts.ReadFile(args[0]))
	if raw == "" {
		ts.Fatalf("%s holds no token", args[0])
	}
	ctx := oidc.ClientContext(context.Background(), &http.Client{Transport: http.NewFileTransport(http.Dir(ts.MkAbs(args[1])))})
	provider, err := oidc.NewProvider(ctx, args[2])
	ts.Check(err)
	token, err := provider.Verifier(&oidc.Config{ClientID: args[3]}).Verify(ctx, raw)
	if neg {
		if err == nil {
			ts.Fatalf("the token was accepted")
		}
		return
	}
	ts.Check(err)
	var claims json.RawMessage
	ts.Check(token.Claims(&claims))
	ts.Setenv("JWT", raw)
	_, err = ts.Stdout().Write(claims)
	ts.Check(err)
}
