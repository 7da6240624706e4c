package hcp

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

const (
	pollInterval = 400 * time.Millisecond
	// planLimit ends the wait for a plan that no worker takes.
	planLimit = time.Hour
)

// check plans a workspace's deployment, to learn whether the code, the values and the state still agree.
func (im *importer) check(ctx context.Context, w *workspace) {
	w.result.Plan = im.plan(ctx, w)
	if w.result.Plan.Run != "" {
		im.say("%s: %s.", w.Name, w.result.Plan.words())
	}
}

func (im *importer) plan(ctx context.Context, w *workspace) Plan {
	// Only the server knows whether the module declares a missing input, but every run needs its environment.
	if slices.ContainsFunc(w.missing, func(v value) bool { return v.Env }) {
		return Plan{Status: NotPlanned, Reason: "its secrets have not been entered"}
	}
	if len(w.stale) > 0 {
		return Plan{Status: NotPlanned, Reason: "the stack is in use, so it keeps secrets that the source has since deleted or made sensitive: " +
			strings.Join(w.stale, ", ") + ". Remove or replace them with terrace secret"}
	}
	// No branch shows what a CLI-driven stack will run, so only the import's own files can be vouched for.
	edited := slices.IndexFunc(im.result.Files, func(f File) bool { return f.Stack == w.stack.name && f.Status == FileKept })
	if w.stack.repo == "" && edited >= 0 {
		return Plan{Status: NotPlanned, Reason: im.result.Files[edited].Path + " is not as the import would write it"}
	}
	p := Plan{Status: NotPlanned}
	started, err := im.startPlan(ctx, w, &p)
	if err != nil {
		return Plan{Status: NotPlanned, Reason: reasonOf(diag.From(err))}
	}
	p.Run, p.URL = started.ID, started.URL
	r, err := im.await(ctx, started)
	switch {
	case err != nil:
		p.Reason = reasonOf(diag.From(err))
	case len(r.Deployments) != 1:
		p.Status, p.Reason = PlanFailed, reasonOf(r.Diagnostics)
	case r.Status == run.NoChanges:
		p.Status = NoChanges
	case r.Status == run.Planned || r.Status == run.Blocked && r.Deployments[0].Changes != change.Counts{}:
		p.Status, p.Changes = HasChanges, r.Deployments[0].Changes
	default:
		p.Status, p.Reason = PlanFailed, strings.TrimSuffix(string(r.Status)+": "+reasonOf(r.Diagnostics), ": ")
	}
	// The last configuration version predates the change of host name, and runs have no token for the source.
	if p.Status == PlanFailed && p.BranchRefused != "" && strings.Contains(p.Reason, "terraform login "+im.from.Host) {
		p.Status, p.Reason = NotPlanned, "its code still reads from "+im.from.Host+
			". Change that to the server's host name, as in each terraform_remote_state, and commit it with the files"
	}
	return p
}

// startPlan plans the stack's branch. The server refuses that until the files are committed, so it then plans the code that
// the workspace last had, with the files added. It says in p which it was.
func (im *importer) startPlan(ctx context.Context, w *workspace, p *Plan) (api.Run, error) {
	k, options := w.stack, service.RunOptions{Deployments: []string{w.deployment}, PlanOnly: true, Expected: w.expected}
	var refused error
	if k.repo != "" {
		started, err := client.Send[api.Run](ctx, im.server, http.MethodPost, client.Path("stacks", k.name, "runs"), options)
		if err == nil {
			p.From = FromBranch
			return started, nil
		}
		if slices.ContainsFunc(diag.From(err), func(d diag.Diagnostic) bool { return d.Summary == run.Unexpected }) {
			return started, err
		}
		refused, p.BranchRefused = err, cmp.Or(reasonOf(diag.From(err)), "it was refused")
	}
	p.From = FromConfiguration
	archive, err := im.from.Configuration(ctx, w.Workspace)
	if err != nil {
		return api.Run{}, errors.Join(err, refused)
	}
	return client.Upload[api.Run](ctx, im.server, client.Path("stacks", k.name, "uploads"), service.Upload{RunOptions: options, Dir: k.path},
		func(out io.Writer) error { return withFiles(out, archive, k.files) })
}

func (im *importer) await(ctx context.Context, r api.Run) (_ api.Run, err error) {
	for deadline := time.Now().Add(planLimit); r.Status.Active() && err == nil; {
		if time.Now().After(deadline) {
			return r, diag.Errorf("It did not end within an hour", "")
		}
		if err := client.Pause(ctx, pollInterval); err != nil {
			return r, err
		}
		r, err = client.Get[api.Run](ctx, im.server, client.Path("runs", r.ID))
	}
	return r, err
}

// reasonOf puts some errors on one line.
func reasonOf(diags diag.List) string {
	var sentences []string
	for _, d := range diags.Only(diag.Error).Unique() {
		sentences = append(sentences, strings.TrimSuffix(strings.Join(strings.Fields(d.Error()), " "), "."))
	}
	return strings.Join(sentences, ". ")
}

// withFiles writes a copy of a gzipped tar file, with some files added or replaced.
func withFiles(out io.Writer, archive []byte, files map[string][]byte) error {
	damaged := diag.Errorf("The configuration version is not a gzipped tar file", "")
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return damaged
	}
	zipped := gzip.NewWriter(out)
	from, to := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for {
		h, err := from.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damaged
		}
		name := path.Clean(h.Name)
		ignored := slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part == ".git" || part == ".terraform" })
		if _, replaced := files[name]; replaced || ignored {
			continue
		}
		if err := to.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.Copy(to, from); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := to.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
			return err
		}
		if _, err := to.Write(text); err != nil {
			return err
		}
	}
	return errors.Join(to.Close(), zipped.Close())
}
