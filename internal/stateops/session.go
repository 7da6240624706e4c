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
func (op *Ops) withSession(ctx context.Context, src *load.Source, target *eval.Unit, job runner.Job, use func(*runner.Session) error) (err error) {
	job.Binary, err = op.loader.EngineFor(ctx, src)
	if err != nil {
		return err
	}
	return op.withSessionOf(ctx, target, job, use)
}

// withSessionOf is withSession for a job that already names the engine.
func (op *Ops) withSessionOf(ctx context.Context, target *eval.Unit, job runner.Job, use func(*runner.Session) error) error {
	rec, err := op.store.Unit(target.Name)
	if err != nil {
		return err
	}
	kept, err := op.checkout.StartingFiles(ctx, target.Target, target.Basis.Snapshot, rec, job.Attached)
	if err != nil {
		return err
	}
	job.Kept, job.SensitiveOutputs = append(kept.Files, job.Kept...), rec.SensitiveOutputs
	s, err := op.runner.Open(ctx, target.Target, job)
	if err != nil {
		return err
	}
	err = s.Init(ctx, engine.InitOptions{})
	if err == nil {
		err = use(s)
	}
	return target.Hide.Diagnostics(diag.From(errors.Join(err, s.Close()))).Err()
}
