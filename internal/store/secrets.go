package store

import (
	"database/sql"
	"time"
)

// SecretName identifies a secret. With no Deployment, it applies to every deployment. With a Varset, it applies to every
// stack.
type SecretName struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	Varset     string `json:"varset"`
	Env        bool   `json:"env"`
}

// Secret is a stored secret.
type Secret struct {
	SecretName `json:"-"`
	Value      string    `json:"value"`
	By         string    `json:"by"`
	At         time.Time `json:"at"`
	// Imported means that an import has stored it, and that no person has replaced it.
	Imported bool `json:"imported,omitempty"`
}

func (k *Stack) secretKey(n SecretName) []any {
	if n.Varset != "" {
		return []any{"", "", n.Varset, n.Name, n.Env}
	}
	return []any{k.ID, n.Deployment, "", n.Name, n.Env}
}

// SetSecret adds or replaces a secret.
func (k *Stack) SetSecret(s Secret) error {
	return put(k.Store, "secret", s, `INSERT INTO secrets (stack, deployment, varset, name, env, sealed) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (stack, deployment, varset, name, env) DO UPDATE SET sealed = $6`, k.secretKey(s.SecretName)...)
}

// DeleteSecret removes a secret, if it is there.
func (k *Stack) DeleteSecret(n SecretName) error {
	return k.exec(`DELETE FROM secrets WHERE stack = $1 AND deployment = $2 AND varset = $3 AND name = $4 AND env = $5`, k.secretKey(n)...)
}

// Secrets returns the stack's secrets and those of every variable set, the more general first.
func (k *Stack) Secrets() ([]Secret, error) {
	return collect(k.Store, func(rows *sql.Rows) (s Secret, err error) {
		var sealed []byte
		err = rows.Scan(&s.Deployment, &s.Varset, &s.Name, &s.Env, &sealed)
		if err == nil {
			err = k.cipher.openJSON("secret", sealed, &s)
		}
		return s, err
	}, `SELECT deployment, varset, name, env, sealed FROM secrets WHERE stack IN ($1, '') ORDER BY 1, 2, 3, 4`, k.ID)
}
