package cli

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/gitcopy"
	"github.com/terrace/terrace/internal/source/lfs"
	"github.com/terrace/terrace/internal/stack"
)

func (s *remote) upload(ctx context.Context, name string, o service.RunOptions) (api.Run, error) {
	a := s.app
	src, err := a.readFiles(ctx)
	if err != nil {
		return api.Run{}, err
	}
	wanted, diags := a.selected(src.Stack, a.variables)
	names := wanted
	if len(names) == 0 {
		names = src.Stack.DeploymentNames()
	}
	given, faults := a.gather(src.Stack, a.variables, names)
	given = slices.DeleteFunc(given, func(g stack.Given) bool { return g.Origin.Kind == stack.FromEnvironment })
	documents, unread := a.documents(src.Stack)
	diags = slices.Concat(diags, faults, unread)
	a.warnings = append(a.warnings, diags.Only(diag.Warning)...)
	if err := diags.Only(diag.Error).Err(); err != nil {
		return api.Run{}, err
	}
	secrets, err := s.secrets(ctx, "")
	if err != nil {
		return api.Run{}, err
	}
	values := append(pipeline.GivenValues(given), pipeline.SecretValues(secrets)...)
	tree, err := a.filesToSend(ctx, src.Tree, values)
	if err != nil {
		return api.Run{}, err
	}
	snap, unsent, err := a.withoutDelivered(ctx, src, tree, given)
	if err != nil {
		return api.Run{}, err
	}
	tree, a.warnings = source.NewTree(snap, tree.Blobs), append(a.warnings, unsent...)
	if len(snap.Ignored) > 0 {
		a.err.Linef("Sending %s that git ignores and the stack uses:", report.Count(len(snap.Ignored), "file"))
	}
	for _, f := range snap.Ignored {
		a.err.Linef("  %s", report.Line(tree.Name(f.Path)))
	}
	a.warnings = append(a.warnings, src.WarnOfUnsent(snap, values)...)
	snap, err = a.withGit(ctx, src, tree, values)
	if err != nil {
		return api.Run{}, err
	}
	o.Deployments = wanted
	upload := service.Upload{RunOptions: o, Dir: snap.Dir, Commit: snap.Commit, Given: append(given, documents...)}
	return client.Upload[api.Run](ctx, s.Client, client.Path("stacks", name, "uploads"), upload,
		func(w io.Writer) error { return source.Pack(w, snap, tree.Blobs) })
}

// filesToSend returns a stack's files without the ignored ones that neither it nor a value from outside its files names.
func (a *app) filesToSend(ctx context.Context, tree *source.Tree, values []filedeps.Given) (*source.Tree, error) {
	snap := tree.Snapshot
	if len(values) > 0 {
		options := source.Options{Exclude: a.excluded(), Watch: config.Watch, Values: values}
		var err error
		snap, err = source.Take(ctx, a.dir, tree.Blobs, options)
		if err != nil {
			return nil, err
		}
	}
	if top, inside := repositoryAround(a.dir); snap.Dir != inside {
		return nil, diag.Errorf("The stack reads files outside its repository",
			"A server plans only what is inside %s, so nothing was sent. Move those files into it, or plan without a server.", top)
	}
	return source.NewTree(snap.WithoutIgnored(func(f source.IgnoredFile) bool { return !f.Named }), tree.Blobs), nil
}

// withoutDelivered leaves out the files that applies have added to the user's tree, and names those that the stack reads.
func (a *app) withoutDelivered(ctx context.Context, src *pipeline.Source, tree *source.Tree, given []stack.Given) (*source.Snapshot, diag.List, error) {
	storeDir, _ := a.storeDir() // it has the ledger only outside git
	dir, err := filepath.EvalSymlinks(a.dir)
	if err != nil {
		return nil, nil, err
	}
	ledger, err := delivery.BookOf(dir, storeDir).Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	snap := *tree.Snapshot
	ledger.Mark(&snap)
	sent, added := snap.WithoutAdded()
	if len(added) == 0 {
		return sent, nil, nil
	}
	var warnings diag.List
	reads := tree.StackReads(src.Stack.Watch, pipeline.GivenValues(given))
	if i := slices.IndexFunc(added, func(d source.Delivered) bool { return reads.Reads(d.Path) }); i >= 0 {
		warnings = append(warnings, diag.Warnf(tree.Name(added[i].Path)+" was not sent",
			"The stack reads it, but %s wrote it, so it may hold secrets. To send it, add it to git.", added[i].By[0]))
	}
	return sent, warnings, nil
}

// withGit gives the files to send their Git LFS contents, and adds the git data if the stack may use them.
func (a *app) withGit(ctx context.Context, src *pipeline.Source, tree *source.Tree, given []filedeps.Given) (*source.Snapshot, error) {
	snap, err := pipeline.WithLFS(ctx, lfs.Resolver{}, a.dir, tree, given)
	if err != nil || !src.MayUseGit(given) {
		return snap, err
	}
	data, err := gitcopy.Capture(ctx, a.dir, snap, tree.Blobs, gitcopy.Options{})
	if err != nil {
		return nil, err
	}
	files, err := gitcopy.AsFiles(data, tree.Blobs)
	whole := *snap
	whole.Files = slices.Concat(snap.Files, files)
	return &whole, err
}
