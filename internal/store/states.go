package store

import (
	"database/sql"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
)

// StateVersion describes one version of a unit's state. Versions are never changed or deleted.
type StateVersion struct {
	Version   int         `json:"-"` // from 1; 0 means that there is no state
	Content   source.Hash `json:"content"`
	Lineage   string      `json:"lineage"`
	Serial    uint64      `json:"serial"`
	Resources int         `json:"resources"` // managed instances
	At        time.Time   `json:"at"`
	By        string      `json:"by"`
	Run       string      `json:"run,omitempty"`
	Note      string      `json:"note,omitempty"`
	// Encrypted means that OpenTofu has encrypted it, so that its resources cannot be counted.
	Encrypted bool `json:"encrypted,omitempty"`
	// From is the hash of the file that was pushed to make it.
	From source.Hash `json:"from,omitempty"`
	// Spool is the ID of the spool that it came from, so that it is stored only once.
	Spool string `json:"spool,omitempty"`
	// Location is set on a copy of state that lives in a backend.
	Location string `json:"location,omitempty"`
	// Stub means that it came from a deployment's record, which has only a state's outputs.
	Stub bool `json:"stub,omitempty"`
	// Unsure means that an apply was under way on another machine, so that there may be more resources.
	Unsure bool `json:"unsure,omitempty"`
	// Aside marks a version that was saved but never became the current state, for example because it arrived late.
	Aside bool `json:"aside,omitempty"`
}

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
		v.Version = last + 1
		return put(tx.Store, "state", v, `INSERT INTO states (stack, deployment, component, version, sealed) VALUES ($1, $2, $3, $4, $5)`,
			k.ID, u.Deployment, u.Component, v.Version)
	})
	return v, err
}
