package history

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// currentArtifacts returns the outputs that hold a unit's artifacts, for its new record. With nothing to apply, those are
// the plan's. Otherwise the old ones stay until the apply has made new ones.
func currentArtifacts(k *store.Stack, name addr.Unit, u *run.Unit) (source.Hash, error) {
	if u.Status == run.NoChanges {
		return u.Outputs, nil
	}
	rec, err := k.Unit(name)
	return rec.Artifacts, err
}

// keepArtifacts records the outputs that hold a unit's artifacts; "" withdraws them.
func keepArtifacts(k *store.Stack, name addr.Unit, outputs source.Hash) error {
	rec, err := k.Unit(name)
	if err != nil || rec.Snapshot == "" {
		return err
	}
	rec.Artifacts = outputs
	return k.PutUnit(rec)
}

// withdrawRetained withdraws the artifacts of the units that a finished destroy has kept.
func withdrawRetained(k *store.Stack, r *run.Run, d *run.Deployment) error {
	if d.Mode != stack.Destroy {
		return nil
	}
	units, err := k.Units()
	if err != nil {
		return err
	}
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return u.Deployment != d.Name || !r.Request.Selects(u.Component) }) {
		if err := keepArtifacts(k, u, ""); err != nil {
			return err
		}
	}
	return nil
}
