// Package secret checks and stores the secrets that users set.
package secret

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// MaxSize is the most bytes that a secret may have.
const MaxSize = 1 << 20

// The codes of the errors whose remedies are for the command line.
const (
	InvalidName  diag.Code = "invalid secret name"
	InvalidValue diag.Code = "invalid secret value"
)

// CheckName refuses a name that no run could use.
func CheckName(n store.SecretName) error {
	switch {
	case !hclsyntax.ValidIdentifier(n.Name):
		return diag.Errorf("Invalid secret name", "Give only the name, such as db_password. The value comes from standard input.").WithCode(InvalidName)
	case n.Varset != "" && n.Deployment != "":
		return diag.Errorf("A variable set belongs to no deployment", "Leave out -d.")
	case n.Env && n.Varset == "":
		return config.CheckEnvName(n.Name).Err()
	}
	return nil
}

// CheckValue refuses a value that no variable could hold.
func CheckValue(name, value string) error {
	switch {
	case len(value) > MaxSize:
		return diag.Errorf("The secret is too large", "A secret may have up to 1 MiB.")
	case value == "" || !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return diag.Errorf("The value is empty, or is not text", "Pipe it in, for example with: terrace secret set %s < file. Encode binary data as base64 first.", name).
			WithCode(InvalidValue)
	}
	return nil
}

// Set stores one value under several names. The audit record says who set it and when, but never has the value.
func Set(k *store.Stack, a run.Actor, names []store.SecretName, value string) error {
	return edit(k, a, false, names, func(tx *store.Stack, n store.SecretName) error {
		return tx.SetSecret(store.Secret{SecretName: n, Value: value, By: a.By, At: a.At})
	})
}

// Import stores a value for an import. It replaces only one that an import has stored, and only if that differs.
func Import(k *store.Stack, a run.Actor, n store.SecretName, value string) error {
	all, err := k.Secrets()
	if err != nil || slices.ContainsFunc(all, func(s store.Secret) bool { return s.SecretName == n && (!s.Imported || s.Value == value) }) {
		return err
	}
	return edit(k, a, false, []store.SecretName{n}, func(tx *store.Stack, n store.SecretName) error {
		return tx.SetSecret(store.Secret{SecretName: n, Value: value, By: a.By, At: a.At, Imported: true})
	})
}

// Remove removes secrets, and records that.
func Remove(k *store.Stack, a run.Actor, names []store.SecretName) error {
	return edit(k, a, true, names, (*store.Stack).DeleteSecret)
}

// edit calls write for each name and adds its audit event, all in one transaction.
func edit(k *store.Stack, a run.Actor, removes bool, names []store.SecretName, write func(*store.Stack, store.SecretName) error) error {
	return k.Update(func(tx *store.Stack) error {
		for _, n := range names {
			c := run.SecretChange{Name: n.Name, Env: n.Env, Varset: n.Varset, Removed: removes}
			event := run.Event{At: a.At, By: a.By, Link: a.Link, Action: run.ActionSecret, Deployment: n.Deployment, Secret: c, Detail: c.String()}
			if err := errors.Join(write(tx, n), tx.Record(event)); err != nil {
				return err
			}
		}
		return nil
	})
}
