package stateops

import (
	"context"
	"errors"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/runner"
)

// withSession prepares a unit's folder for engine commands outside a run.
func (op *Ops) withSession(ctx context.Context, src *load.Source, t *eval.Unit, o runner.Job, use func(*runner.Session) error) (err error) {
	o.Binary, err = op.loader.EngineFor(ctx, src)
	if err != nil {
		return err
	}
	return op.withSessionOf(ctx, t, o, use)
}

// withSessionOf is withSession for options that name the engine.
func (op *Ops) withSessionOf(ctx context.Context, t *eval.Unit, o runner.Job, use func(*runner.Session) error) error {
	rec, err := op.store.Unit(t.Name)
	if err != nil {
		return err
	}
	kept, err := op.checkout.StartingFiles(ctx, t.Target, t.Basis.Snapshot, rec, o.Attached)
	if err != nil {
		return err
	}
	o.Kept, o.SensitiveOutputs = append(kept.Files, o.Kept...), rec.SensitiveOutputs
	s, err := op.runner.Open(ctx, t.Target, o)
	if err != nil {
		return err
	}
	err = s.Init(ctx, engine.InitOptions{})
	if err == nil {
		err = use(s)
	}
	return t.Hide.Diagnostics(diag.From(errors.Join(err, s.Close()))).Err()
}
