package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// announced has, by deployment, the digest that people were last asked to approve.
const announced store.Shelf[string] = "announced"

// queueNews queues an announcement of each deployment that has come to wait, failed or expired.
func (s *Service) queueNews(tx *store.Stack, r *run.Run, events []run.Event) (err error) {
	again := map[string]string{} // by deployment: when its approval was withdrawn
	tell := func(deployment, digest string, event notify.Event) {
		job := jobs.Announce{Stack: tx.ID, Run: r.ID, Deployment: deployment, Event: string(event), Digest: digest, Again: again[deployment]}
		err = errors.Join(err, s.queue.Add(tx.Store, job))
	}
	if len(r.Deployments) == 0 {
		tell("", "", notify.Failed)
	}
	for _, e := range events {
		switch status := run.Status(e.Action); {
		case !r.Request.Kind.Applies() && r.Trigger.Kind != run.BySchedule: // whoever asked for it is watching
		case e.Action == run.ActionWithdrawn:
			again[e.Deployment] = e.At.Format(time.RFC3339Nano)
		case status == run.Expired:
			tell(e.Deployment, e.Digest, notify.Expired)
		case status == run.Failed || status == run.Interrupted || status == run.Blocked:
			tell(e.Deployment, e.Digest, notify.Failed)
		}
	}
	for _, d := range r.With(run.Waiting) {
		last, _, failure := announced.Get(tx, d.Name)
		err = errors.Join(err, failure)
		if err == nil && d.Gate.Decision == run.GateWaiting && (last != d.Gate.Digest || again[d.Name] != "") {
			err = announced.Put(tx, d.Name, d.Gate.Digest)
			tell(d.Name, d.Gate.Digest, notify.Waiting)
		}
	}
	return err
}

// news is an announcement, with what it is about.
type news struct {
	notify.Message
	stack      *Stack
	deployment *run.Deployment
}

// newsOf returns nil for what is no longer worth telling.
func (s *Service) newsOf(job jobs.Announce) (*news, error) {
	k, r, err := s.loadRun(job.Run)
	if errors.Is(err, auth.ErrNotFound) || err == nil && k.Local {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	d, event := r.Deployment(job.Deployment), notify.Event(job.Event)
	if event == notify.Waiting && (d.Status != run.Waiting || d.Gate.Digest != job.Digest) {
		return nil, nil
	}
	m := notify.About(event, k.Name, r, d, s.RunURL(r.ID))
	m.ID = string(source.HashOf([]byte(strings.Join([]string{job.Run, job.Deployment, job.Event, job.Digest + job.Again}, "\n"))))[:32]
	return &news{m, k, cmp.Or(d, &run.Deployment{})}, nil
}

// announce gives each recipient a job of their own, so that one's outage repeats nothing for the others.
func (s *Service) announce(_ context.Context, job jobs.Announce) error {
	n, err := s.newsOf(job)
	if n == nil {
		return err
	}
	addresses, err := s.recipients(n)
	if err != nil {
		return err
	}
	hooks, err := webhooks.List(s.store.Server())
	if err != nil {
		return err
	}
	return n.stack.store.Update(func(tx *store.Stack) (err error) {
		for _, address := range addresses {
			err = errors.Join(err, s.queue.Add(tx.Store, jobs.Send{Announce: job, Mail: address}))
		}
		for _, hook := range hooks {
			if hook.Wants(n.Message) {
				err = errors.Join(err, s.queue.Add(tx.Store, jobs.Send{Announce: job, Webhook: hook.Name}))
			}
		}
		return err
	})
}

// recipients are those that the files and the stack's settings name, or if they name nobody, the deployment's approvers.
func (s *Service) recipients(n *news) (addresses []string, err error) {
	if s.config.Mailer == nil {
		return nil, nil
	}
	addresses = slices.Concat(n.deployment.Approval.Notify, n.stack.Notify)
	if len(addresses) == 0 {
		addresses, err = s.Auth.Addresses(auth.Approve, n.stack.Name, n.deployment.Name)
	}
	slices.Sort(addresses)
	return slices.CompactFunc(addresses, strings.EqualFold), err
}

func (s *Service) send(ctx context.Context, job jobs.Send) error {
	n, err := s.newsOf(job.Announce)
	if n == nil {
		return err
	}
	channel := "mail"
	if job.Webhook != "" {
		hook, found, failure := webhooks.Get(s.store.Server(), job.Webhook)
		if !found {
			return failure
		}
		channel, err = "webhook", hook.Send(ctx, n.Message)
	} else if s.config.Mailer == nil {
		err = errors.New("this process has no mail server")
	} else {
		err = s.config.Mailer.Send(ctx, job.Mail, n.Message)
	}
	if err == nil {
		s.Metrics.messages.WithLabelValues(channel, "sent").Inc()
		return nil
	}
	s.Metrics.messages.WithLabelValues(channel, "failed").Inc()
	s.log.Warn("a message was not delivered", "run", job.Run, "to", job.Mail+job.Webhook, "error", err)
	if notify.Permanent(err) {
		return jobs.GiveUp(err)
	}
	return err
}
