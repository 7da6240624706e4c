package pipeline

import (
	"context"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// HasRecords reports whether the stack may keep records outside the store.
func (s *Source) HasRecords() bool {
	return s.Stack.Backends != nil || len(s.Stack.Deployments) > 0 && ownState(s, s.Stack.Deployments[0], offline(nil)) != nil
}

// recordBeside returns the place for a deployment's record next to the state in its module's own backend; nil if there is none.
func (p *Pipeline) recordBeside(src *Source, name string) *stack.Backend {
	// These name the state where the files do not show it, so the record could land on it, or on another's.
	env := engine.Variables(p.Env)
	if strings.Contains(env["TF_CLI_ARGS_init"], "backend-config") || env["PG_SCHEMA_NAME"] != "" {
		return nil
	}
	scope, err := p.scope(src, name, basis{Origin: store.Origin{At: now()}}, stack.Planning)
	if err != nil {
		return nil
	}
	scope.Given = p.Given
	u := ownState(src, src.Stack.Deployment(name), scope)
	if u == nil || u.Backend.Encrypted && p.Key == "" { // the record would show what the state hides
		return nil
	}
	return u.Backend.Record
}

// fetchBeside reads the record beside a module's own state. Nobody asked for that record, and credentials may
// reach no further than the state, so the deployment goes on without it if it cannot be read.
func (p *Pipeline) fetchBeside(ctx context.Context, src *Source, name string) diag.List {
	b := p.recordBeside(src, name)
	if b == nil {
		return nil
	}
	var unstored error
	err := p.exchange(ctx, besidePlace(src, b, name, stack.Planning), func(location string, remote *backend.Record) (*backend.Record, error) {
		unstored = p.takeRecord(name, location, remote)
		return nil, nil
	})
	switch {
	case ctx.Err() != nil:
		return diag.From(ctx.Err())
	case err != nil:
		return diag.List{withoutRecord(name, err)}
	}
	p.shared.keepBeside(name, b)
	return diag.From(unstored)
}

func besidePlace(src *Source, b *stack.Backend, name string, phase stack.Phase) recordPlace {
	place := placeOf(src, name, phase)
	place.backends = func(addr.Unit) (*stack.Backend, diag.List) { return b, nil }
	return place
}

func withoutRecord(name string, cause error) diag.Diagnostic {
	return diag.Warnf("Deployment "+name+" goes on without its shared record",
		"After an apply from another machine, no rule approves a change, and a drift check offers no correction.\n%v", cause)
}
