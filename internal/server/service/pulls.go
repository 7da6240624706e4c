package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// pull is what a stack knows of an open pull request.
type pull struct {
	Number int    `json:"number"`
	Head   string `json:"head"`
	Run    string `json:"run,omitempty"` // "" while it has not touched the stack
	// Told means that the host has the run's result.
	Told bool `json:"told,omitempty"`
}

const pulls store.Shelf[pull] = "pull"

func (k *Stack) answers(p forge.Pull) bool {
	return p.Open && p.Base == k.Branch && (k.Forks || !p.Fork) && !k.NoPulls && !k.Paused
}

// pollPulls catches what webhooks missed, for stacks that follow one branch.
func (s *Service) pollPulls(ctx context.Context, stacks []*Stack) error {
	lists := map[forge.Host][]forge.Pull{}
	for _, k := range stacks {
		host, err := s.host(k)
		if err != nil {
			return err
		}
		if host == nil || k.NoPulls {
			continue
		}
		open, listed := lists[host]
		if !listed {
			open, err = host.Pulls(ctx, k.Branch)
			if err != nil {
				return err
			}
			lists[host] = open
		}
		known, err := pulls.List(k.store)
		for _, p := range open {
			if k.answers(p) && !slices.ContainsFunc(known, func(seen pull) bool { return seen.Number == p.Number && seen.Head == p.Head }) {
				err = errors.Join(err, s.planSoon(k, p.Number))
			}
		}
		for _, seen := range known {
			if !slices.ContainsFunc(open, func(p forge.Pull) bool { return p.Number == seen.Number }) {
				err = errors.Join(err, s.planSoon(k, seen.Number))
			} else if seen.Run != "" && !seen.Told {
				err = errors.Join(err, s.reportAgain(k, seen))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pullTurn keeps polling from piling up jobs for a pull request, while the queue is long or they fail.
const pullTurn = 2 * time.Minute

func (s *Service) planSoon(k *Stack, number int) error {
	job := jobs.PlanPull{Stack: k.store.ID, Number: number, Turn: fmt.Sprint("polled pull ", k.store.ID, " ", number)}
	return s.addInTurn(job.Turn, pullTurn, job)
}

func reportTurn(k *Stack, number int) string {
	return fmt.Sprint("untold pull ", k.store.ID, " ", number)
}

// reportAgain makes up for a report whose job has run out of tries, died with its process, or was left behind by a move of the store.
func (s *Service) reportAgain(k *Stack, seen pull) error {
	if exists, err := k.store.HasRun(seen.Run); !exists {
		return err
	}
	_, r, err := s.loadRun(seen.Run)
	if err != nil || r.Status().Active() {
		return err
	}
	return s.addInTurn(reportTurn(k, seen.Number), 20*s.config.Poll, jobs.ReportPull{Stack: k.store.ID, Number: seen.Number})
}

// onPull works on a pull request while no other job of that kind does, and words a host's faults for the queue.
func (s *Service) onPull(job jobs.Job, stackID string, number int, do func(*Stack, forge.Host) error) error {
	k, err := s.stackByID(stackID)
	if k == nil {
		return err
	}
	host, err := s.host(k)
	if host == nil {
		return err
	}
	turn := fmt.Sprint(job.Kind(), " ", stackID, " ", number)
	if mine, err := s.store.TakeTurn(turn, 2*time.Minute); !mine {
		return cmp.Or(err, jobs.Later(time.Second))
	}
	err = errors.Join(do(k, host), s.store.EndTurn(turn))
	if err != nil {
		s.log.Warn("a pull request could not be answered", "stack", k.Name, "pull_request", number, "error", err)
	}
	var busy *forge.RetryError
	if errors.As(err, &busy) {
		return jobs.Later(max(busy.After, time.Second))
	}
	return err
}

// planPull asks the host how a pull request stands, so it does not matter how often, or in which order, it is asked.
func (s *Service) planPull(ctx context.Context, job jobs.PlanPull) error {
	err := s.onPull(job, job.Stack, job.Number, func(k *Stack, host forge.Host) error {
		key := strconv.Itoa(job.Number)
		now, err := host.Pull(ctx, job.Number)
		if err != nil && !forge.IsNotFound(err) {
			return err
		}
		seen, known, err := pulls.Get(k.store, key)
		switch {
		case err != nil || k.answers(now) && seen.Head == now.Head || !k.answers(now) && !known:
			return err
		case !k.answers(now):
			if seen.Run != "" && !seen.Told { // or its status would stay pending
				ended := forge.Status{State: forge.Errored, Context: "terrace/" + k.Name, Description: "Closed before its plan ended", URL: s.RunURL(seen.Run), Pull: job.Number}
				if err := host.SetStatus(ctx, seen.Head, ended); err != nil {
					s.log.Warn("a closed pull request's status was not set", "stack", k.Name, "error", err)
				}
			}
			return k.store.Update(func(tx *store.Stack) error {
				return errors.Join(pulls.Delete(tx, key), stopRun(tx, seen.Run, "the pull request was closed"))
			})
		}
		return s.withPipeline(k, "pull request", func(p *pipeline.Pipeline) error {
			r, head, err := s.speculate(ctx, k, p, now, seen.Run != "")
			if err != nil || head == seen.Head {
				return err // the host's ref may lag behind its API, and polling looks again
			}
			return k.store.Update(func(tx *store.Stack) error {
				next := pull{Number: now.Number, Head: head}
				if r == nil {
					s.log.Info("the pull request does not touch the stack", "stack", k.Name, "pull_request", now.Number)
					return pulls.Put(tx, key, next)
				}
				next.Run, r.Commit.ID = r.ID, head
				r.Trigger = run.Trigger{Kind: run.ByPull, Branch: k.Branch, Pull: now.Number, URL: now.URL}
				return errors.Join(pulls.Put(tx, key, next), stopRun(tx, seen.Run, "the pull request has a newer commit"),
					enqueue(tx, r, false), s.queue.Add(tx.Store, jobs.ReportPull{Stack: job.Stack, Number: job.Number}))
			})
		})
	})
	if err != nil || job.Turn == "" {
		return err
	}
	return s.store.EndTurn(job.Turn)
}

// speculate makes the run of a pull request as it would be merged. It is nil if that leaves the stack alone, unless always is set.
func (s *Service) speculate(ctx context.Context, k *Stack, p *pipeline.Pipeline, pr forge.Pull, always bool) (r *run.Run, head string, err error) {
	repo, err := s.repo(ctx, k)
	if err != nil {
		return nil, "", err
	}
	p.Credentials = repo.Credentials
	var (
		q       = run.Request{Mode: stack.Normal, Kind: run.KindSpeculative}
		before  string
		alone   string // what the stack reads in a commit that could not be merged
		badBase error
	)
	err = repo.Checkout(ctx, k.ref(), func(top, commit string) error {
		base := checkout{k, top, commit, k.Branch}
		before = base.reached(ctx, p)
		q.Base, badBase = base.asBase(ctx, p)
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	err = repo.CheckoutMerge(ctx, k.ref(), pr.Ref, func(top, commit string, merged bool) (err error) {
		at := checkout{stack: k, top: top, commit: commit}
		head = commit
		if strings.HasSuffix(pr.Ref, "/merge") { // all that Azure DevOps offers of a fork
			head = pr.Head
		}
		switch {
		case !always && at.reached(ctx, p) == before:
		case badBase != nil:
			r, err = at.orFailed(ctx, nil, q, p.By, badBase)
		default:
			r, err = at.compose(ctx, p, q)
		}
		if r != nil && !merged {
			alone = at.reached(ctx, p)
			conflicts := diag.Warnf("The pull request conflicts with "+k.Branch+", so it is planned without what is newer there", "Merge or rebase it for a true plan.")
			r.Diagnostics = append(diag.List{conflicts}, r.Diagnostics...)
		}
		return err
	})
	if err != nil || alone == "" || always {
		return r, head, err
	}
	// The difference may be the base branch's alone, with the conflict in another stack.
	err = repo.CheckoutAncestor(ctx, k.ref(), pr.Ref, func(top, commit string) error {
		if (checkout{stack: k, top: top, commit: commit}).reached(ctx, p) == alone {
			r = nil
		}
		return nil
	})
	return r, head, err
}

// stopRun cancels a run, if there is one and it is under way.
func stopRun(tx *store.Stack, id, why string) error {
	if exists, err := tx.HasRun(id); !exists {
		return err
	}
	r, err := tx.Run(id)
	if err != nil || !r.Status().Active() {
		return err
	}
	return cmp.Or(pipeline.Stop(tx, r, why, run.Actor{By: "pull request", At: time.Now().UTC()}), tx.SaveRun(r))
}

// reportPull tells the host how the pull request's newest run stands. The run does not depend on it.
func (s *Service) reportPull(ctx context.Context, job jobs.ReportPull) error {
	return s.onPull(job, job.Stack, job.Number, func(k *Stack, host forge.Host) error {
		seen, _, err := pulls.Get(k.store, strconv.Itoa(job.Number))
		if seen.Run == "" || seen.Told {
			return err
		}
		if exists, err := k.store.HasRun(seen.Run); !exists {
			return err
		}
		_, r, err := s.loadRun(seen.Run)
		if err != nil {
			return err
		}
		status := statusOf(r)
		if worker := k.Awaited(r); worker != "" {
			status.Description += " on " + worker
		}
		status.Context, status.URL, status.Pull = "terrace/"+k.Name, s.RunURL(r.ID), job.Number
		if status.State != forge.Pending {
			body := report.Comment(r, report.CommentOptions{Stack: k.Name, Link: status.URL, Limit: host.Limit()})
			err = host.Comment(ctx, job.Number, report.Marker(k.Name), body)
		}
		err = errors.Join(err, host.SetStatus(ctx, seen.Head, status))
		if err != nil || status.State == forge.Pending {
			return err
		}
		return k.store.Update(func(tx *store.Stack) error {
			now, _, err := pulls.Get(tx, strconv.Itoa(job.Number))
			if now.Run != seen.Run {
				return err
			}
			now.Told = true
			return errors.Join(pulls.Put(tx, strconv.Itoa(job.Number), now), tx.EndTurn(reportTurn(k, job.Number)))
		})
	})
}

func statusOf(r *run.Run) forge.Status {
	var total change.Counts
	for _, d := range r.Deployments {
		total = total.Plus(d.Counts())
	}
	switch status := r.Status(); {
	case status.Active():
		return forge.Status{State: forge.Pending, Description: "Planning"}
	case status == run.Blocked:
		return forge.Status{State: forge.Failure, Description: "Blocked by a scan or a policy"}
	case status == run.Failed:
		return forge.Status{State: forge.Failure, Description: "The plan failed"}
	case status.Unsuccessful():
		return forge.Status{State: forge.Errored, Description: "The plan was " + string(status)}
	}
	words := "No changes"
	if r.Status() != run.NoChanges {
		words = fmt.Sprintf("%d to create, %d to update, %d to destroy", total.Create, total.Update, total.Destroys())
	}
	if n := run.CountFailedChecks(r.Deployments...); n > 0 {
		words += "; " + report.FailedChecksWords(n)
	}
	return forge.Status{State: forge.Success, Description: words}
}
