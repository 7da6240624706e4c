package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// look starts a run if the stack's branch has a commit that touches it. It always takes the head,
// so it does not matter how often, or in which order, it is asked.
func (s *Service) look(ctx context.Context, job jobs.Look) error {
	defer func() { _ = s.store.EndTurn(lookTurn(job.Stack)) }() // it ends by itself too
	k, err := s.stackByID(job.Stack)
	if k == nil || k.Paused {
		return err
	}
	err = s.withPipeline(k, "push", func(p *pipeline.Pipeline) error {
		return s.atHead(ctx, k, p, func(at head) error {
			if at.commit == at.seen.Head {
				return nil
			}
			if reached := at.reached(ctx, p); reached == at.seen.Reached {
				s.log.Info("the commit does not touch the stack", "stack", k.Name, "commit", at.commit)
				return at.advance(func(tx *store.Stack, _ cursor) error {
					return cursors.Put(tx, "", cursor{Head: at.commit, Reached: reached})
				})
			}
			r, err := at.compose(ctx, p, run.Request{Kind: run.KindApply, Mode: stack.Normal})
			if err != nil {
				return err
			}
			r.Trigger = run.Trigger{Kind: run.ByPush, Branch: k.Branch}
			return at.enqueue(ctx, r, true)
		})
	})
	if ctx.Err() != nil || err != nil && !forUser(err) {
		return err
	}
	return s.noteProblem(k, err) // polling tries again
}

// lookTurn keeps polling from queueing a stack again while a large repository's stacks are still being looked at.
func lookTurn(stackID string) string { return "look " + stackID }

// noteProblem keeps why a stack's repository cannot be read, for its page, and logs it once.
func (s *Service) noteProblem(k *Stack, problem error) error {
	seen, _, err := cursors.Get(k.store, "")
	if err != nil || slices.Equal(seen.Problem, diag.From(problem)) {
		return err
	}
	if problem != nil {
		s.log.Warn("the stack's repository cannot be read", "stack", k.Name, "error", problem)
	}
	return k.store.Update(func(tx *store.Stack) error {
		seen, _, err := cursors.Get(tx, "")
		seen.Problem = diag.From(problem)
		return cmp.Or(err, cursors.Put(tx, "", seen))
	})
}

// poll asks a repository once for all the stacks that follow one of its branches with the same credentials.
func (s *Service) poll(ctx context.Context, job jobs.Poll) error {
	defer func() { _ = s.store.EndTurn(job.Turn) }() // it ends by itself too
	all, err := credentials.List(s.store.Server())
	if err != nil {
		return jobs.GiveUp(err)
	}
	type access struct{ repo, branch, credentials string }
	alike := map[access][]*Stack{}
	for _, id := range job.Stacks {
		k, err := s.stackByID(id)
		if err != nil {
			return jobs.GiveUp(err)
		}
		if k == nil || k.Paused {
			continue
		}
		way := access{repo: k.Repo, branch: k.Branch}
		for _, c := range all {
			if c.serves(k.Name) {
				way.credentials += c.Name + " "
			}
		}
		alike[way] = append(alike[way], k)
	}
	for way, stacks := range alike {
		if err := errors.Join(s.pollBranch(ctx, stacks), s.pollPulls(ctx, stacks)); err != nil {
			s.log.Warn("polling failed", "repo", way.repo, "error", err) // the next poll is the retry
		}
	}
	return nil
}

func (s *Service) pollBranch(ctx context.Context, stacks []*Stack) (err error) {
	var commit string
	repo, problem := s.repo(ctx, stacks[0])
	if problem == nil {
		commit, problem = repo.Head(ctx, stacks[0].ref())
	}
	for _, k := range stacks {
		seen, _, failure := cursors.Get(k.store, "")
		if failure == nil && problem == nil && seen.Head != commit {
			failure = s.addInTurn(lookTurn(k.store.ID), time.Minute, jobs.Look{Stack: k.store.ID})
		} else if failure == nil && ctx.Err() == nil {
			failure = s.noteProblem(k, problem)
		}
		err = errors.Join(err, failure)
	}
	return err
}
