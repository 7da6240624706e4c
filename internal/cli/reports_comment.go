package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

const (
	// commentTimeout is how long a job waits for its git host.
	commentTimeout = 45 * time.Second
	commentTries   = 3
)

// commenter keeps one comment on a pull request up to date, for plan --comment.
type commenter struct {
	host   forge.Host
	number int
	title  string
	outage error // set once the host is found to be down, so that later stacks do not wait for it again
}

// prepareComment finds the job's pull request. A problem with a comment is only ever a warning.
func (p *reporter) prepareComment(deployments []string, destroy bool) {
	if p.ci == nil || p.ci.comment == nil {
		host, number, err := forge.FromCI(p.console.Env.Get)
		p.warnNoComment(err)
		if err != nil || p.ci == nil {
			return
		}
		if number == 0 {
			p.console.Err.Linef("No comment: this job is not for a pull request.")
			return
		}
		p.ci.comment = &commenter{host: host, number: number}
	}
	// The title identifies the comment, so jobs that plan different things each keep their own.
	// It leaves out the name of the repository's top folder, which differs between machines.
	_, title := local.RepositoryAround(p.dir)
	scope := slices.Sorted(slices.Values(deployments))
	if destroy {
		scope = append(scope, "destroy")
	}
	if len(scope) > 0 {
		title += " (" + strings.Join(scope, ", ") + ")"
	}
	p.ci.comment.title = title
}

// postComment posts a run. If the command failed before it had one, it posts the errors, to replace the comment of an earlier plan.
func (p *reporter) postComment(r *run.Run, diags diag.List) {
	if p.ci == nil || p.ci.comment == nil {
		return
	}
	if r == nil {
		r = &run.Run{Diagnostics: diags}
	}
	c := p.ci.comment
	p.warnNoComment(c.post(report.Comment(r, report.CommentOptions{Stack: c.title, Link: p.ci.Link, Limit: c.host.Limit()})))
}

// post tries again only when the host asks for that, and after the time that the host names.
func (c *commenter) post(body string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commentTimeout)
	defer cancel()
	for try := 1; c.outage == nil; try++ {
		err := c.host.Comment(ctx, c.number, report.Marker(c.title), body)
		retry, again := errors.AsType[*forge.RetryError](err)
		deadline, _ := ctx.Deadline()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			c.outage = diag.Errorf("The git host did not answer in time", "Run the job again later.")
		case !again:
			return err
		case try == commentTries || retry.After > time.Until(deadline):
			c.outage = err
		default:
			time.Sleep(retry.After)
		}
	}
	return c.outage
}

func (p *reporter) warnNoComment(err error) {
	if err != nil {
		p.console.Warn(diag.Warnf("The pull request's comment was not posted", "%s", err))
	}
}
