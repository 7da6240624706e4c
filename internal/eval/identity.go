package eval

import (
	"encoding/json"
	"errors"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// IssuerDocuments returns the issuer's public documents, by path below its URL. All the stacks of a store share its keys.
func IssuerDocuments(k *store.Stack, id stack.Identity) (map[string][]byte, error) {
	keys, err := keysIn(k)
	if err != nil {
		return nil, err
	}
	return keys.Documents(id)
}

// RotateKeys starts signing with the next key, or with revoke replaces all keys. It returns the signing key's ID.
func RotateKeys(k *store.Stack, revoke bool, a run.Actor) (id string, err error) {
	err = k.Update(func(tx *store.Stack) error {
		keys, err := keysIn(tx)
		detail := "rotate"
		if revoke { // this works on damaged keys too
			keys, err = identity.NewKeys(run.Now())
			detail = "revoke all keys"
		} else if err == nil {
			err = keys.Rotate(run.Now())
		}
		if err != nil {
			return err
		}
		text, err := json.Marshal(keys)
		if err != nil {
			return err
		}
		id = keys.Signing.JWK.KeyID
		return errors.Join(tx.ReplaceKey(identityKeys, text), history.Audit(tx, run.ActionIdentity, addr.Unit{}, detail+"; signing with "+id, a))
	})
	return id, err
}

// Trust returns a root module that makes a cloud trust the tokens of some deployments. It needs no store.
func Trust(src *load.Source, cloud string, names []string, given []stack.Given) ([]byte, error) {
	var audiences []string
	scope := load.Offline(given)
	scope.Token = func(audience []string) (stack.Token, error) {
		audiences = append(audiences, audience...)
		return stack.Token{}, nil
	}
	for _, name := range names {
		_, _ = src.ExpandAll(src.Stack.Deployment(name), scope) // only to learn which tokens it asks for; validate reports the errors
	}
	return identity.Trust(cloud, src.Stack.Identity, src.Stack.Name, names, audiences)
}

// identityKeys is the name under which the store holds the signing keys.
const identityKeys = "identity"

// keysIn returns the store's signing keys, and creates them on first use.
func keysIn(k *store.Stack) (*identity.Keys, error) {
	text, err := k.Key(identityKeys, func() ([]byte, error) {
		keys, err := identity.NewKeys(run.Now())
		if err != nil {
			return nil, err
		}
		return json.Marshal(keys)
	})
	if err != nil {
		return nil, err
	}
	keys := &identity.Keys{}
	return keys, json.Unmarshal(text, keys)
}
