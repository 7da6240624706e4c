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
	all := map[string]T{}
	_, err := collect(s, func(rows *sql.Rows) (id string, err error) {
		var (
			sealed []byte
			doc    T
		)
		err = rows.Scan(&id, &sealed)
		if err == nil {
			err = s.cipher.openJSON(string(c), sealed, &doc)
			all[id] = doc
		}
		return id, err
	}, `SELECT stack, sealed FROM entries WHERE kind = $1 AND name = $2`, string(c), name)
	return all, err
}

// Put adds or replaces a document.
func (c Collection[T]) Put(k *Stack, name string, doc T) error {
	return put(k.Store, string(c), doc, `INSERT INTO entries (kind, stack, name, sealed) VALUES ($1, $2, $3, $4)
		ON CONFLICT (kind, stack, name) DO UPDATE SET sealed = $4`, string(c), k.ID, name)
}

// Delete removes a document, if it is there.
func (c Collection[T]) Delete(k *Stack, name string) error {
	return k.exec(`DELETE FROM entries WHERE kind = $1 AND stack = $2 AND name = $3`, string(c), k.ID, name)
}
