package store

import (
	"database/sql"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/statefile"
)

// StateVersion is one version of a unit's state.
type StateVersion = statefile.Version

const ofUnit = ` FROM states WHERE stack = $1 AND deployment = $2 AND component = $3`

// StateHistory returns a unit's versions, newest first; all of them if limit is negative.
func (k *Stack) StateHistory(u addr.Unit, limit int) ([]StateVersion, error) {
	return collect(k.Store, func(rows *sql.Rows) (v StateVersion, err error) {
		var sealed []byte
		err = rows.Scan(&v.Version, &sealed)
		if err == nil {
			err = k.cipher.openJSON("state", sealed, &v)
		}
		return v, err
	}, `SELECT version, sealed`+ofUnit+` ORDER BY version DESC LIMIT $4`, k.ID, u.Deployment, u.Component, atMost(limit))
}

// CurrentState returns the version that is the unit's state, which is zero if it has none.
func (k *Stack) CurrentState(u addr.Unit) (StateVersion, error) {
	for _, limit := range []int{1, -1} {
		versions, err := k.StateHistory(u, limit)
		if err != nil || len(versions) == 0 {
			return StateVersion{}, err
		}
		if i := slices.IndexFunc(versions, func(v StateVersion) bool { return !v.Aside }); i >= 0 {
			return versions[i], nil
		}
	}
	return StateVersion{}, nil
}

func (k *Stack) lastVersion(u addr.Unit) (last int, err error) {
	err = k.q.QueryRow(`SELECT COALESCE(MAX(version), 0)`+ofUnit, k.ID, u.Deployment, u.Component).Scan(&last)
	return last, err
}

// OnState sets what to do in the transaction that adds a version of any state. It is called once, before the store is used.
func (s *Store) OnState(do func(tx *Stack) error) { s.onState = do }

// AddState appends a version with the given content, and returns it numbered.
func (k *Stack) AddState(u addr.Unit, v StateVersion, content []byte) (StateVersion, error) {
	err := k.Repeatable(func(tx *Stack) error {
		last, err := tx.lastVersion(u)
		if err != nil {
			return err
		}
		v.Content, err = tx.PutBlob(content)
		if err != nil {
			return err
		}
		if err := tx.markUnindexed(u); err != nil {
			return err
		}
		if tx.onState != nil {
			if err := tx.onState(tx); err != nil {
				return err
			}
		}
		v.Version = last + 1
		return put(tx.Store, "state", v, `INSERT INTO states (stack, deployment, component, version, sealed) VALUES ($1, $2, $3, $4, $5)`,
			k.ID, u.Deployment, u.Component, v.Version)
	})
	return v, err
}
