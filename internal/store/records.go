package store

import (
	"database/sql"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// DeploymentRecord is what Terrace remembers of a deployment between runs.
type DeploymentRecord struct {
	Settings    string `json:"settings,omitempty"` // the gate's, at the last apply
	Interrupted bool   `json:"interrupted,omitempty"`
	// Newest is the latest applying run to have reached the gate. It makes every earlier one stale.
	Newest    int64  `json:"newest,omitempty"`
	NewestRun string `json:"newest_run,omitempty"`
	// Last is the last apply; its Snapshot is "" if there was none.
	Last Origin `json:"last,omitzero"`
}

// Origin is what an apply was made from: enough to evaluate the stack as it did.
type Origin struct {
	Run      string        `json:"run"`
	At       time.Time     `json:"at"`
	Name     addr.Unit     `json:"name"` // in that snapshot, whatever it has been renamed to since
	Snapshot source.Hash   `json:"snapshot"`
	Given    []stack.Given `json:"given,omitempty"`
}

// UnitRecord is what Terrace remembers of a unit's last apply, so that it can be destroyed without its files.
type UnitRecord struct {
	Origin
	Unit     addr.Unit                      `json:"-"`
	Needs    []addr.Component               `json:"needs,omitempty"` // directly or not
	Upstream map[addr.Component]source.Hash `json:"upstream,omitempty"`
	Values   source.Hash                    `json:"values"`
	Files    []source.File                  `json:"files,omitempty"` // written by the apply
	// Artifacts has the outputs that it last published, among which are its artifacts.
	Artifacts source.Hash `json:"artifacts,omitempty"`
	// SensitiveOutputs had to be marked because a sensitive input reaches them.
	SensitiveOutputs []string `json:"sensitive_outputs,omitempty"`
}

// Deployment returns a deployment's record, which is zero if it has none.
func (k *Stack) Deployment(name string) (DeploymentRecord, error) {
	return document[DeploymentRecord](k.Store, "deployment",
		`SELECT sealed FROM deployments WHERE stack = $1 AND deployment = $2`, k.ID, name)
}

// EditDeployment changes a deployment's record.
func (k *Stack) EditDeployment(name string, edit func(*DeploymentRecord)) error {
	return k.Update(func(tx *Stack) error {
		rec, err := tx.Deployment(name)
		if err != nil {
			return err
		}
		edit(&rec)
		return put(tx.Store, "deployment", rec, `INSERT INTO deployments (stack, deployment, sealed) VALUES ($1, $2, $3)
			ON CONFLICT DO UPDATE SET sealed = $3`, k.ID, name)
	})
}

// Promote records that a deployment has applied a snapshot, or found nothing in it to change.
func (k *Stack) Promote(deployment string, id source.Hash) error {
	return k.exec(`INSERT INTO promotions (stack, deployment, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		k.ID, deployment, k.cipher.name(string(id)))
}

// Promoted reports whether Promote has recorded that.
func (k *Stack) Promoted(deployment string, id source.Hash) (bool, error) {
	found, err := k.texts(`SELECT deployment FROM promotions WHERE stack = $1 AND deployment = $2 AND source = $3`,
		k.ID, deployment, k.cipher.name(string(id)))
	return len(found) > 0, err
}

// Unit returns a unit's record, whose Snapshot is "" if it has none.
func (k *Stack) Unit(u addr.Unit) (UnitRecord, error) {
	rec, err := document[UnitRecord](k.Store, "unit",
		`SELECT sealed FROM units WHERE stack = $1 AND deployment = $2 AND component = $3`, k.ID, u.Deployment, u.Component)
	rec.Unit = u
	return rec, err
}

// PutUnit replaces a unit's record.
func (k *Stack) PutUnit(rec UnitRecord) error {
	return put(k.Store, "unit", rec, `INSERT INTO units (stack, deployment, component, sealed) VALUES ($1, $2, $3, $4)
		ON CONFLICT DO UPDATE SET sealed = $4`, k.ID, rec.Unit.Deployment, rec.Unit.Component)
}

// DeleteUnit drops the record of a unit that is gone. Its state versions stay.
func (k *Stack) DeleteUnit(u addr.Unit) error {
	return k.exec(`DELETE FROM units WHERE stack = $1 AND deployment = $2 AND component = $3`, k.ID, u.Deployment, u.Component)
}

// Units lists the units that have a record or a state, in order.
func (k *Stack) Units() ([]addr.Unit, error) {
	return collect(k.Store, func(rows *sql.Rows) (u addr.Unit, err error) {
		err = rows.Scan(&u.Deployment, &u.Component)
		return u, err
	}, `SELECT deployment, component FROM units WHERE stack = $1
		UNION SELECT deployment, component FROM states WHERE stack = $1 ORDER BY 1, 2`, k.ID)
}
