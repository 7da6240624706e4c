package history

import (
	"errors"

	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// RecordRevision records that the store matches one revision of the deployment's record at a location in a backend.
func RecordRevision(k *store.Stack, deployment, location string, revision int) error {
	return k.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.RecordLocation, rec.Revision = location, revision })
}

// ImportDeployment replaces a deployment's record with one from another machine. Newest stays, because it counts this store's runs.
func ImportDeployment(tx *store.Stack, deployment string, remote store.DeploymentRecord) error {
	return tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) {
		remote.Newest, remote.NewestRun = rec.Newest, rec.NewestRun
		*rec = remote
	})
}

// ImportUnit replaces a unit's record with one from another machine. An empty one means that the unit is gone.
func ImportUnit(tx *store.Stack, remote store.UnitRecord) error {
	if remote.Snapshot == "" {
		return tx.DeleteUnit(remote.Unit)
	}
	files, err := importedFiles(tx, remote)
	if err != nil {
		return err
	}
	remote.Files = files
	return tx.PutUnit(remote)
}

// importedFiles returns a remote record's written files, with this store's own in place of those that it could not contain.
func importedFiles(tx *store.Stack, remote store.UnitRecord) ([]written.File, error) {
	local, err := tx.Unit(remote.Unit)
	if err != nil || len(remote.Files) == 0 || len(local.Files) == 0 {
		return written.Imported(remote.Files, nil), err
	}
	from, localErr := StackDirOf(tx, local.Snapshot)
	to, remoteErr := StackDirOf(tx, remote.Snapshot)
	return written.Imported(remote.Files, written.Moved(local.Files, from, to)), errors.Join(localErr, remoteErr)
}
