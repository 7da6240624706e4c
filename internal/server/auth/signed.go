package auth

import (
	"cmp"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// SignedPath starts every path that has a signed statement in it. The request log leaves out the rest.
const SignedPath = "/signed/"

// Signed is a kind of statement that the server signs, and does not store. Its value names the kind, so that a statement of
// one kind is never taken for another. Whoever holds a statement can read it, so T must have no secret.
type Signed[T any] string

type signedClaims[T any] struct {
	jwt.RegisteredClaims
	Content T `json:"c"`
}

// key is the same in every process that has the store's key.
func (kind Signed[T]) key(a *Service) []byte {
	return []byte(a.store.PassHash("signed\x00" + string(kind)))
}

// Sign returns a statement that is valid for some time. It needs no escaping in a URL.
func (kind Signed[T]) Sign(a *Service, content T, lifetime time.Duration) (string, error) {
	claims := signedClaims[T]{jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(a.now().Add(lifetime))}, content}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(kind.key(a))
}

// Open returns what a statement says. It fails with ErrUnauthenticated if that has expired, or is not the server's.
func (kind Signed[T]) Open(a *Service, statement string) (T, error) {
	var claims signedClaims[T]
	_, err := jwt.ParseWithClaims(statement, &claims, func(*jwt.Token) (any, error) { return kind.key(a), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithExpirationRequired(), jwt.WithTimeFunc(a.now), jwt.WithStrictDecoding())
	if err != nil {
		var none T
		return none, Refuse(ErrUnauthenticated, "The link is not valid", "It may have expired. Run the command again.")
	}
	return claims.Content, nil
}

// Delegation lets a signed link act for the person who was given it, for as long as their token is valid.
type Delegation struct {
	Pass string `json:"pass"` // by ID, which opens nothing by itself
}

// Delegate returns a delegation from p.
func (p *Principal) Delegate() Delegation { return Delegation{p.pass.ID} }

// Resume returns whom a delegation acts for, with the grants that they have now.
func (a *Service) Resume(d Delegation) (*Principal, error) {
	pass, err := a.store.Pass(d.Pass)
	if pass == nil {
		return nil, cmp.Or(err, ErrUnauthenticated)
	}
	return a.Refresh(&Principal{pass: *pass})
}
