package records

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
)

// indexPlace returns the location of the index, which lists the deployments that have a record. It reports false if
// there is no index, because each deployment has its own storage.
func indexPlace(src *load.Source, signInAs string, phase stack.Phase) (recordPlace, bool) {
	index := placeOf(src, recordfile.IndexDeployment, phase)
	index.signInAs = signInAs
	if index.backends == nil {
		return index, false
	}
	here, badIndex := index.backend()
	own, badOwn := placeOf(src, signInAs, phase).backend()
	return index, badIndex == nil && badOwn == nil && config.SameStorage(here, own)
}

// readIndex returns the deployments in the index. It uses the credentials of the first named deployment.
func (rc *Client) readIndex(ctx context.Context, src *load.Source, names []string) (indexed []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	if index, exists := indexPlace(src, names[0], stack.Planning); exists {
		err = rc.exchange(ctx, index, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
			if remote != nil {
				indexed = remote.Index
			}
			return nil, nil
		})
	}
	return indexed, err
}

// addToIndex adds a deployment to the index.
func (rc *Client) addToIndex(ctx context.Context, src *load.Source, name string) error {
	index, exists := indexPlace(src, name, stack.Applying)
	if !exists {
		return nil
	}
	return retryWrite(ctx, func() error {
		return rc.exchange(ctx, index, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
			if remote == nil {
				remote = &recordfile.Record{}
			}
			if !slices.Contains(remote.Index, name) {
				remote.Index = append(remote.Index, name)
			} else if !rc.rekeysRecords() {
				return nil, nil
			}
			return remote, nil
		})
	})
}
