package pipeline

import (
	"errors"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// SetSecrets stores one value under several names. The record says who and when, never what.
func (p *Pipeline) SetSecrets(names []store.SecretName, value string) error {
	return p.editSecrets("set", names, func(tx *store.Stack, n store.SecretName) error {
		return tx.SetSecret(store.Secret{SecretName: n, Value: value, By: p.By, At: now()})
	})
}

// RemoveSecrets removes secrets, and records that.
func (p *Pipeline) RemoveSecrets(names []store.SecretName) error {
	return p.editSecrets("remove", names, (*store.Stack).DeleteSecret)
}

func (p *Pipeline) editSecrets(verb string, names []store.SecretName, edit func(*store.Stack, store.SecretName) error) error {
	return p.Store.Update(func(tx *store.Stack) error {
		for _, n := range names {
			detail := verb + " " + n.Name
			if n.Env {
				detail += " (env)"
			}
			if n.Varset != "" {
				detail += " in variable set " + n.Varset
			}
			if err := errors.Join(edit(tx, n), p.record(tx, run.ActionSecret, addr.Unit{Deployment: n.Deployment}, detail)); err != nil {
				return err
			}
		}
		return nil
	})
}
