package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

// commentLimit is how long a job waits for its git host.
const commentLimit = 45 * time.Second

// commenting is the pull request that plan --comment reports on.
type commenting struct {
	host   forge.Host
	number int
	title  string
	down   error // the host's outage, which later stacks need not wait out again
}

// prepareComment finds the job's pull request. Nothing about a comment fails a command.
func (a *app) prepareComment(destroy bool) {
	if a.ci == nil || a.ci.comment == nil {
		host, number, err := forge.FromCI(os.Getenv)
		a.warnNoComment(err)
		if err != nil || a.ci == nil {
			return
		}
		if number == 0 {
			a.err.Linef("No comment: this job is not for a pull request.")
			return
		}
		a.ci.comment = &commenting{host: host, number: number}
	}
	// Jobs that plan different things each keep their own comment. The top folder's name differs between machines.
	_, title := repositoryAround(a.dir)
	narrowed := slices.Sorted(slices.Values(a.deployments))
	if destroy {
		narrowed = append(narrowed, "destroy")
	}
	if len(narrowed) > 0 {
		title += " (" + strings.Join(narrowed, ", ") + ")"
	}
	a.ci.comment.title = title
}

// postComment reports a run, or else the errors that came before one, so that an earlier plan's comment does not stand.
func (a *app) postComment(r *run.Run, diags diag.List) {
	if a.ci == nil || a.ci.comment == nil {
		return
	}
	if r == nil {
		r = &run.Run{Diagnostics: diags}
	}
	c := a.ci.comment
	a.warnNoComment(c.post(report.Comment(r, report.CommentOptions{Stack: c.title, Link: a.ci.Link, Limit: c.host.Limit()})))
}

func (c *commenting) post(body string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commentLimit)
	defer cancel()
	for try := 1; c.down == nil; try++ {
		err := c.host.Comment(ctx, c.number, report.Marker(c.title), body)
		retry, again := errors.AsType[*forge.RetryError](err)
		deadline, _ := ctx.Deadline()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			c.down = diag.Errorf("The git host did not answer in time", "Run the job again later.")
		case !again:
			return err
		case try == 3 || retry.After > time.Until(deadline):
			c.down = err
		default:
			time.Sleep(retry.After)
		}
	}
	return c.down
}

func (a *app) warnNoComment(err error) {
	if err != nil {
		a.warnings = append(a.warnings, diag.Warnf("The pull request's comment was not posted", "%s", err))
	}
}
