package store

import (
	"encoding/hex"
	"time"
)

// PassKind says what a credential that the server issued is used for.
type PassKind string

// The kinds.
const (
	TokenPass   PassKind = "token"
	SessionPass PassKind = "session"
	InvitePass  PassKind = "invitation"
	CodePass    PassKind = "login code"
)

// Pass is a credential that the server issued: an API token, a browser session, an invitation or the code of a
// terraform login. The store has only a hash of its secret.
type Pass struct {
	ID      string    `json:"id"`
	Kind    PassKind  `json:"kind"`
	Hash    string    `json:"hash"`
	User    string    `json:"user"` // by ID
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	Used    time.Time `json:"used,omitzero"`
	Expires time.Time `json:"expires,omitzero"` // zero only for the token in TERRACE_ADMIN_TOKEN
	// Parent is the token that created it. Deleting that token deletes this pass too.
	Parent string `json:"parent,omitempty"`
	// Limit is when that token expires.
	Limit time.Time `json:"limit,omitzero"`
	// Challenge and Redirect tie a login code to the program that asked for it.
	Challenge string `json:"challenge,omitempty"`
	Redirect  string `json:"redirect,omitempty"`
}

// PassHash hashes a secret under the store's key, so that a copy of the database cannot confirm a guess.
func (s *Store) PassHash(secret string) string {
	return hex.EncodeToString(s.cipher.name("pass " + secret))
}

// AddPass stores a new pass.
func (s *Store) AddPass(p Pass) error {
	var expires int64
	if !p.Expires.IsZero() {
		expires = p.Expires.UnixMicro()
	}
	return put(s, "pass", p, `INSERT INTO passes (id, hash, person, parent, expires, sealed) VALUES ($1, $2, $3, $4, $5, $6)`,
		p.ID, p.Hash, p.User, p.Parent, expires)
}

// TouchPass records when a pass was last used. It does not recreate a pass that has been deleted in the meantime.
func (s *Store) TouchPass(p Pass, at time.Time) error {
	p.Used = at
	return put(s, "pass", p, `UPDATE passes SET sealed = $3 WHERE id = $1 AND hash = $2`, p.ID, p.Hash)
}

// PassFor returns the pass with a secret, or nil.
func (s *Store) PassFor(secret string) (*Pass, error) {
	hash := s.PassHash(secret)
	p, err := document[*Pass](s, "pass", `SELECT sealed FROM passes WHERE hash = $1`, hash)
	if p == nil || p.Hash != hash { // the column is not sealed
		return nil, err
	}
	return p, nil
}

// Pass returns the pass with an ID, or nil.
func (s *Store) Pass(id string) (*Pass, error) {
	return document[*Pass](s, "pass", `SELECT sealed FROM passes WHERE id = $1`, id)
}

// Passes returns a user's passes, expired ones included.
func (s *Store) Passes(user string) ([]Pass, error) {
	return documents[Pass](s, "pass", `SELECT sealed FROM passes WHERE person = $1 ORDER BY expires, id`, user)
}

// DeletePass removes a pass and every pass that was created with it, directly or not.
func (s *Store) DeletePass(id string) error {
	return s.exec(`WITH RECURSIVE ended (id) AS (
			SELECT id FROM passes WHERE id = $1 UNION SELECT p.id FROM passes p JOIN ended e ON p.parent = e.id
		) DELETE FROM passes WHERE id IN (SELECT id FROM ended)`, id)
}

// PrunePasses removes the passes that expired before a time.
func (s *Store) PrunePasses(before time.Time) error {
	return s.exec(`DELETE FROM passes WHERE expires != 0 AND expires < $1`, before.UnixMicro())
}
