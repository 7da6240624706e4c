package records

import (
	"context"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// recordBeside returns the place for a deployment's record next to the state in its module's own backend; nil if there is none.
func (rc *Client) recordBeside(src *load.Source, name string) *stack.Backend {
	// These name the state where the files do not show it, so the record could land on it, or on another's.
	env := engine.Variables(rc.opts.Env)
	if strings.Contains(env["TF_CLI_ARGS_init"], "backend-config") || env["PG_SCHEMA_NAME"] != "" {
		return nil
	}
	scope, err := rc.eval.Scope(src, name, eval.Basis{Origin: store.Origin{At: run.Now()}}, stack.Planning)
	if err != nil {
		return nil
	}
	scope.Given = rc.opts.Given
	u := load.OwnBackend(src.Stack, src.Stack.Deployment(name), scope)
	if u == nil || u.Backend.Encrypted && rc.opts.Key == "" { // the record would show what the state hides
		return nil
	}
	return u.Backend.Record
}

// fetchBeside reads the record beside a module's own state. Nobody asked for that record, and credentials may
// reach no further than the state, so the deployment goes on without it if it cannot be read.
func (rc *Client) fetchBeside(ctx context.Context, src *load.Source, name string) diag.List {
	b := rc.recordBeside(src, name)
	if b == nil {
		return nil
	}
	var unstored error
	err := rc.exchange(ctx, besidePlace(src, b, name, stack.Planning), func(location string, remote *recordfile.Record) (*recordfile.Record, error) {
		unstored = rc.Import(name, location, remote)
		return nil, nil
	})
	switch {
	case ctx.Err() != nil:
		return diag.From(ctx.Err())
	case err != nil:
		return diag.List{withoutRecord(name, err)}
	}
	rc.session.claims.keepBeside(name, b)
	return diag.From(unstored)
}

func besidePlace(src *load.Source, b *stack.Backend, name string, phase stack.Phase) recordPlace {
	place := placeOf(src, name, phase)
	place.backends = func(addr.Unit) (*stack.Backend, diag.List) { return b, nil }
	return place
}

func withoutRecord(name string, cause error) diag.Diagnostic {
	return diag.Warnf("Deployment "+name+" goes on without its shared record",
		"After an apply from another machine, no rule approves a change, and a drift check offers no correction.\n%v", cause)
}
