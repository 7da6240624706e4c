package store

import "database/sql"

// Collection is a set of documents of one type, which the server stores by stack and name. Its value names the collection.
// Each T is a stored format: only add to it. Server-wide documents belong to the stack that Server returns.
type Collection[T any] string

// Server returns the part of the store that belongs to no stack.
func (s *Store) Server() *Stack { return s.StackByID("") }

// Get returns a document, and whether it exists.
func (c Collection[T]) Get(k *Stack, name string) (doc T, found bool, err error) {
	docs, err := documents[T](k.Store, string(c), `SELECT sealed FROM entries WHERE kind = $1 AND stack = $2 AND name = $3`, string(c), k.ID, name)
	if len(docs) == 0 {
		return doc, false, err
	}
	return docs[0], true, nil
}

// List returns a stack's documents in the order of their names.
func (c Collection[T]) List(k *Stack) ([]T, error) {
	return documents[T](k.Store, string(c), `SELECT sealed FROM entries WHERE kind = $1 AND stack = $2 ORDER BY name`, string(c), k.ID)
}

// ByStack returns the document of that name for every stack that has one, by the stack's ID.
func (c Collection[T]) ByStack(s *Store, name string) (map[string]T, error) {
	groups, err := c.grouped(s, `name = $2`, name)
	all := map[string]T{}
	for id, docs := range groups {
		all[id] = docs[0]
	}
	return all, err
}

// All returns the documents of all stacks, by the stack's ID.
func (c Collection[T]) All(s *Store) (map[string][]T, error) { return c.grouped(s, `TRUE`) }

// Flaggable is a document that can say that its stack may need attention.
type Flaggable interface{ Flagged() bool }

// Flagged returns the flagged documents of all stacks, by the stack's ID. Its cost does not grow with the others.
func (c Collection[T]) Flagged(s *Store) (map[string][]T, error) {
	return c.grouped(s, `flagged`)
}

// grouped returns the documents that meet a condition, by the stack's ID. The condition's parameters start at $2.
func (c Collection[T]) grouped(s *Store, condition string, args ...any) (map[string][]T, error) {
	type row struct {
		stack string
		doc   T
	}
	found, err := collect(s, func(rows *sql.Rows) (r row, err error) {
		var sealed []byte
		err = rows.Scan(&r.stack, &sealed)
		if err == nil {
			err = s.cipher.openJSON(string(c), sealed, &r.doc)
		}
		return r, err
	}, `SELECT stack, sealed FROM entries WHERE kind = $1 AND `+condition, append([]any{string(c)}, args...)...)
	all := map[string][]T{}
	for _, r := range found {
		all[r.stack] = append(all[r.stack], r.doc)
	}
	return all, err
}

// Put adds or replaces a document.
func (c Collection[T]) Put(k *Stack, name string, doc T) error {
	flaggable, ok := any(doc).(Flaggable)
	return put(k.Store, string(c), doc, `INSERT INTO entries (kind, stack, name, flagged, sealed) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, stack, name) DO UPDATE SET flagged = $4, sealed = $5`, string(c), k.ID, name, ok && flaggable.Flagged())
}

// Delete removes a document, if it is there.
func (c Collection[T]) Delete(k *Stack, name string) error {
	return k.exec(`DELETE FROM entries WHERE kind = $1 AND stack = $2 AND name = $3`, string(c), k.ID, name)
}
