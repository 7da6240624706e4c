package service

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// The stock CLIs write a state in two requests: they announce it, and then upload it. Nothing is stored between the two.
// Only the first can tell the user why it fails, so it checks all that it can, and the second checks again.

// StateOffer is what a client says of the state that it is about to upload.
type StateOffer struct {
	Serial  uint64 `json:"serial"`
	Lineage string `json:"lineage"` // may be left out
	MD5     string `json:"md5"`     // in hex
	Force   bool   `json:"force"`
}

// StateWrite is an offer that was accepted, for one version of the state and under one lock.
type StateWrite struct {
	StateOffer
	Base int    `json:"base"`
	Lock string `json:"lock"`
	// Version is the number that it is expected to get.
	Version int `json:"version"`
}

const stillLocked = "Nothing was changed. The workspace stays locked; free it with force-unlock ORGANIZATION/WORKSPACE."

// OfferState checks that the caller may replace a workspace's state with the one described.
func (s *Service) OfferState(ctx context.Context, w *Workspace, offer StateOffer) (StateWrite, error) {
	if err := w.Allows(ctx, ChangingState()...); err != nil {
		return StateWrite{}, err
	}
	k := w.Stack.Store
	lock, err := ownLock(k, w, auth.From(ctx))
	if err != nil {
		return StateWrite{}, err
	}
	current, err := storedState(k, w)
	if err != nil {
		return StateWrite{}, err
	}
	write := StateWrite{StateOffer: offer, Base: current.Version, Lock: lock.ID, Version: current.Version}
	if current.Version != 0 && current.Serial == offer.Serial {
		stored, err := k.Blob(current.Content)
		if err != nil || offer.hasChecksumOf(stored) { // the request has come twice
			return write, err
		}
	}
	newest, err := k.StateHistory(w.Unit, 1)
	if err != nil {
		return StateWrite{}, err
	}
	write.Version = only(newest).Version + 1
	return write, offer.mayReplace(k, w, current)
}

func ownLock(k *store.Stack, w *Workspace, p *auth.Principal) (store.PersonalLock, error) {
	lock, held, err := store.StateLocks.Get(k, w.Deployment)
	if err == nil && (!held || lock.By != p.Name) {
		err = conflict("You do not hold the lock of "+w.Name, "Nothing was changed. Run the command again, without -lock=false.")
	}
	return lock, err
}

func (o StateOffer) hasChecksumOf(content []byte) bool {
	sum := md5.Sum(content)
	return strings.EqualFold(o.MD5, hex.EncodeToString(sum[:]))
}

// mayReplace refuses a state that would undo what the current one has recorded, or that is another workspace's.
func (o StateOffer) mayReplace(k *store.Stack, w *Workspace, current store.StateVersion) error {
	// With a cloud block, the clients do not pass -force on.
	anyway := fmt.Sprintf("%s\nTo replace the state anyway, use: terrace state push FILE --force --stack %s -d %s", stillLocked, w.Stack.Name, w.Deployment)
	if o.Force {
		return nil
	}
	if o.Lineage != "" && o.Lineage != current.Lineage {
		others, err := history.SharingLineage(k, w.Unit, o.Lineage)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return conflict("That is already the state of "+others[0].String(), "Two workspaces would then manage the same resources. %s", anyway)
		}
	}
	blank, err := isBlank(k, current)
	switch {
	case err != nil || blank:
		return err
	case o.Lineage != "" && o.Lineage != current.Lineage:
		return conflict(w.Name+" already has a state of its own", "The new state is unrelated: its lineage differs. %s", anyway)
	case o.Serial <= current.Serial:
		return conflict("That state is not newer than the one of "+w.Name, "Its serial is %d, and the server's is %d. %s", o.Serial, current.Serial, anyway)
	}
	return nil
}

func isBlank(k *store.Stack, v store.StateVersion) (bool, error) {
	if v.Serial > 1 || v.Resources > 0 {
		return false, nil
	}
	state, err := statefile.Load(k, v.Content)
	return err == nil && state.IsBlank(), err
}

// WriteState makes a file a workspace's state. The version before stays in its history, and waiting runs become stale.
// Writing the current state again changes nothing.
func (s *Service) WriteState(ctx context.Context, w *Workspace, write StateWrite, content []byte) error {
	if err := w.Allows(ctx, ChangingState()...); err != nil {
		return err
	}
	outline, err := write.check(content)
	if err != nil {
		return err
	}
	write.Lineage = outline.Lineage
	p, from := auth.From(ctx), source.HashOf(content)
	return w.Stack.Store.Update(func(tx *store.Stack) error {
		current, err := storedState(tx, w)
		if err != nil || current.Content == from || current.From == from {
			return err
		}
		lock, err := ownLock(tx, w, p)
		if err != nil {
			return err
		}
		if lock.ID != write.Lock || current.Version != write.Base {
			return conflict("The state of "+w.Name+" may have changed since the upload began", stillLocked)
		}
		if err := write.mayReplace(tx, w, current); err != nil {
			return err
		}
		v := outline.Describe(store.StateVersion{By: p.Name, Note: "written by the terraform or tofu command", From: from})
		if current.Version != 0 && v.Serial <= current.Serial { // the engine tells versions apart by nothing else
			v.Serial = current.Serial + 1
			content, err = statefile.WithSerial(content, v.Serial)
			if err != nil {
				return err
			}
		}
		v, err = tx.AddState(w.Unit, v, content)
		if err != nil {
			return err
		}
		detail := fmt.Sprintf("%s, as version %d", v.Note, v.Version)
		if write.Force {
			detail += ", by force"
		}
		return history.StateEdited(tx, w.Unit, detail, actor(p))
	})
}

// check makes sure that a file is whole, and is the state that was offered.
func (o StateOffer) check(content []byte) (statefile.Outline, error) {
	if !o.hasChecksumOf(content) {
		return statefile.Outline{}, diag.Errorf("The state did not arrive whole", "Its MD5 checksum is not the one that was announced. "+stillLocked)
	}
	outline, err := statefile.ReadOutline(content)
	switch {
	case err != nil:
		return outline, diag.Errorf("Not a state file", "The upload cannot be read: %v. %s", err, stillLocked)
	case outline.Serial != o.Serial || o.Lineage != "" && outline.Lineage != o.Lineage:
		return outline, diag.Errorf("That is not the state that was announced", "Its serial or lineage differs. "+stillLocked)
	}
	return outline, nil
}
