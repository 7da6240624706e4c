// Package resources answers "where is it?": it finds resources in the states of a store, and tells their history.
// Nothing that it returns is sensitive.
package resources

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// unreadableTerm finds the units whose resources cannot be listed. No word looks like it.
const unreadableTerm = "!unreadable"

// Refresh indexes the units whose state has changed: of some stacks, or else of all.
func Refresh(ctx context.Context, s *store.Store, stackIDs ...string) error {
	due, err := s.Unindexed(stackIDs)
	for _, ref := range due {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.StackByID(ref.StackID).Index(ref.Unit, store.Indexer{List: listOf, Terms: termsOf}); err != nil {
			return err
		}
	}
	return err
}

func listOf(k *store.Stack, u addr.Unit) (store.ResourceList, error) {
	current, err := k.CurrentState(u)
	if err != nil {
		return store.ResourceList{}, err
	}
	if why := whyUnreadable(current); why != "" {
		return store.ResourceList{Unreadable: why}, nil
	}
	raw, err := k.Blob(current.Content)
	if errors.Is(err, source.ErrMissingBlob) { // one damaged unit must not stop every search
		return store.ResourceList{Unreadable: "its state is missing from the store"}, nil
	}
	if err != nil {
		return store.ResourceList{}, err
	}
	return List(k, u, current, raw)
}

// whyUnreadable says why the store cannot tell the resources of a version; "" if it can.
func whyUnreadable(v store.StateVersion) string {
	switch {
	case v.Encrypted:
		return "OpenTofu has encrypted its state"
	case v.Stub && (v.Resources > 0 || v.Unsure):
		return "it was applied on another machine, and this store has only its outputs"
	}
	return ""
}

// List returns the resources in a unit's state. version is the one that the state is, or stands in for.
func List(k *store.Stack, u addr.Unit, version store.StateVersion, raw []byte) (list store.ResourceList, _ error) {
	secrets, err := secretsOf(k, u, version)
	if err != nil {
		return list, err
	}
	identities, err := change.ReadIdentities(raw, secrets.plans, secrets.known)
	if err != nil {
		return store.ResourceList{Unreadable: err.Error()}, nil //nolint:nilerr // the search says so
	}
	for _, identity := range identities {
		list.Resources = append(list.Resources, store.ListedResource(identity))
	}
	return list, nil
}

// termsOf returns each word of a list's names, and each pair of neighbouring words. The pairs keep a search for a name of
// common words from opening every list.
func termsOf(list store.ResourceList) []string {
	if list.Unreadable != "" {
		return []string{unreadableTerm}
	}
	terms := map[string]bool{}
	for _, r := range list.Resources {
		for _, name := range namesOf(r) {
			words := wordsOf(name)
			for i, word := range words {
				terms[word] = true
				if i > 0 {
					terms[pair(words[i-1], word)] = true
				}
			}
		}
	}
	return slices.Collect(maps.Keys(terms))
}

func pair(first, second string) string { return first + " " + second }

// namesOf returns the texts that a resource is found by. An address has the type in it.
func namesOf(r store.ListedResource) []string {
	names := append([]string{r.Address, r.ID}, r.Aliases...)
	if block := addr.WithoutKeys(r.Address); block != r.Address {
		names = append(names, block)
	}
	return names
}
