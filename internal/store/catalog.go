package store

import (
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
)

// A server's stack has no folder, so its dir column holds one of these markers. No relative path can equal them.
const (
	connectedDir = "//connected"
	retiredDir   = "//retired"
)

// StackQuery filters a list of stacks. A field with its zero value filters nothing. Retired stacks are never listed.
type StackQuery struct {
	Names  []string
	Search string // part of the name
	After  string // a name
	Limit  int    // required
}

// ListStacks returns stacks in the order of their names.
func (s *Store) ListStacks(q StackQuery) ([]*Stack, error) {
	var c conditions
	c.add("dir != %s", retiredDir)
	c.in("name", q.Names)
	if q.Search != "" {
		c.add(`LOWER(name) LIKE %s ESCAPE '!'`, "%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(strings.ToLower(q.Search))+"%")
	}
	if q.After != "" {
		c.add("name > %s", q.After)
	}
	return collect(s, func(rows *sql.Rows) (*Stack, error) {
		k := &Stack{Store: s}
		return k, rows.Scan(&k.ID, &k.Name)
	}, fmt.Sprintf(`SELECT id, name FROM stacks%s ORDER BY name LIMIT %d`, c.where(), q.Limit), c.args...)
}

// StackNamed returns the stack of that name, or nil.
func (s *Store) StackNamed(name string) (*Stack, error) {
	stacks, err := s.ListStacks(StackQuery{Names: []string{name}, Limit: 1})
	if len(stacks) == 0 {
		return nil, err
	}
	return stacks[0], nil
}

// AddStack adds a stack that has no folder. If the store has one of that name, that is returned, with its state.
func (s *Store) AddStack(name string) (*Stack, error) {
	err := s.exec(`INSERT INTO stacks (id, name, dir) VALUES ($1, $2, $3) ON CONFLICT (name) DO NOTHING`, hex.EncodeToString(random(8)), name, connectedDir)
	if err != nil {
		return nil, err
	}
	return s.StackNamed(name)
}

// Retire frees a stack's name, and drops its secrets, settings and published outputs. Its state, runs and audit record stay.
func (k *Stack) Retire() error {
	return k.Update(func(tx *Stack) error {
		for _, table := range []string{"secrets", "entries"} {
			if err := tx.exec(`DELETE FROM `+table+` WHERE stack = $1`, k.ID); err != nil {
				return err
			}
		}
		return tx.exec(`UPDATE stacks SET name = $2, dir = $3, sealed = NULL WHERE id = $1`, k.ID, k.RetiredName(), retiredDir)
	})
}

// RetiredName is the name that Retire gives the stack.
func (k *Stack) RetiredName() string { return k.Name + "-deleted-" + k.ID[:6] }
