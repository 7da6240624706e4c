package records

import (
	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
)

// recordPlace is one record in a backend, and how to reach it.
type recordPlace struct {
	src      *load.Source
	backends stack.Backends
	name     string // the deployment whose record it is
	signInAs string // the deployment whose env has the credentials for it
	phase    stack.Phase
}

func (rp recordPlace) backend() (*stack.Backend, error) {
	b, diags := rp.backends(addr.Unit{Deployment: rp.name, Component: recordfile.RecordComponent})
	return b, diags.Err()
}

func placeOf(src *load.Source, name string, phase stack.Phase) recordPlace {
	return recordPlace{src: src, backends: src.Stack.Backends, name: name, signInAs: name, phase: phase}
}

// place returns where a deployment's record is written.
func (rc *Client) place(name string) recordPlace {
	if b := rc.session.claims.besideOf(name); b != nil {
		return besidePlace(rc.loader.Current(), b, name, stack.Applying)
	}
	return placeOf(rc.loader.Current(), name, stack.Applying)
}

func besidePlace(src *load.Source, b *stack.Backend, name string, phase stack.Phase) recordPlace {
	place := placeOf(src, name, phase)
	place.backends = func(addr.Unit) (*stack.Backend, diag.List) { return b, nil }
	return place
}
