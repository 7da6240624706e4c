package launch

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// A speculative run plans code that is not merged: a pull request or an upload. Its policies and settings come from its
// base, which is the head of the stack's branch, so that the change cannot weaken the checks on itself.

// baseOptions returns the options for reading a base, which is never run.
func baseOptions(o pipeline.Options) pipeline.Options {
	o.OnlySettings = true
	return o
}

// storeBase stores the checkout as the base of a speculative run.
func (c *Checkout) storeBase(ctx context.Context) (source.Hash, error) {
	src, err := c.Snapshot(ctx)
	switch {
	case err == nil:
		return src.Manifest, nil
	case !ForUser(err):
		return "", err
	}
	return "", append(diag.List{diag.Errorf("Cannot read the policies on branch "+c.stack.Branch,
		"A speculative plan is checked with that branch's policies, but the branch's configuration has errors. Fix those first.")}, diag.From(err)...)
}

// ComposePull makes the run of a pull request as it would be merged, and returns the commit that it planned.
// Unless always is set, the run is nil if the pull request changes no file that the stack may read.
func (l *Launcher) ComposePull(ctx context.Context, k *catalog.Stack, pr forge.Pull, always bool) (r *run.Run, head string, err error) {
	o, err := l.Options(k, "pull request")
	if err != nil {
		return nil, "", err
	}
	repo, err := l.Repo(ctx, k)
	if err != nil {
		return nil, "", err
	}
	o.Credentials = repo.Credentials
	var (
		q              = run.Request{Kind: run.KindSpeculative, Mode: stack.Normal}
		baseInputs     string
		baseCommit     string
		baseErr        error
		unmergedInputs string // set only if the pull request has conflicts
	)
	err = repo.Checkout(ctx, k.Ref(), func(top, commit string) error {
		baseCommit = commit
		if k.IsRepository() || k.Vanished != nil { // the pull request adds the folder
			baseErr = standIn(top, k.Path)
		}
		if baseErr != nil {
			return nil
		}
		return withCheckout(k, baseOptions(o), workTree{top, k.Path, commit, k.Branch}, func(base *Checkout) error {
			baseInputs = base.inputsID(ctx)
			q.Base, baseErr = base.storeBase(ctx)
			return nil
		})
	})
	if err != nil {
		return nil, "", err
	}
	err = repo.CheckoutMerge(ctx, k.Ref(), pr.Ref, func(top, commit string, merged bool) error {
		head = headOf(pr, commit)
		return withCheckout(k, o, workTree{top: top, path: k.Path, commit: commit}, func(c *Checkout) (err error) {
			switch {
			case !always && c.inputsID(ctx) == baseInputs:
			case baseErr != nil:
				r, err = c.FailedRun(ctx, q, baseErr)
			default:
				r, err = c.composeAll(ctx, q)
			}
			if r != nil && err == nil {
				err = c.propose(ctx, r, pr, baseCommit, merged)
			}
			if r != nil && !merged {
				unmergedInputs = c.inputsID(ctx)
				conflicts := diag.Warnf("The pull request conflicts with "+k.Branch+", so the plan leaves out that branch's newer commits",
					"Resolve the conflicts with a merge or a rebase to get an accurate plan.")
				r.Diagnostics = append(diag.List{conflicts}, r.Diagnostics...)
			}
			return err
		})
	})
	if err != nil || unmergedInputs == "" || always {
		return r, head, err
	}
	// The conflict may be in another stack, and this stack's files may differ only because the branch has moved on.
	// Comparing with the commit that the pull request started from tells whether it changes them itself.
	err = repo.CheckoutAncestor(ctx, k.Ref(), pr.Ref, func(top, commit string) error {
		return withCheckout(k, o, workTree{top: top, path: k.Path, commit: commit}, func(ancestor *Checkout) error {
			if ancestor.inputsID(ctx) == unmergedInputs {
				r = nil
			}
			return nil
		})
	})
	return r, head, err
}

// Upload is a person's own copy of a stack's repository.
type Upload struct {
	Archive io.Reader // as source.Pack makes it
	Dir     string    // the stack's folder in the archive
	Given   []stack.Given
	By      string
}

// WithUpload unpacks an upload, and calls use with it and with the base for its run.
// A CLI-driven stack has no base: an upload is all its code.
func (l *Launcher) WithUpload(ctx context.Context, k *catalog.Stack, u Upload, use func(c *Checkout, base source.Hash) error) error {
	uploads := filepath.Join(l.config.Cache, "uploads")
	if err := os.MkdirAll(uploads, 0o700); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(uploads, "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	// The top folder gets the name that the branch's checkout has, since a module can see that name.
	top := filepath.Join(temp, gitremote.CloneName(k.Repo))
	if err := os.Mkdir(top, 0o755); err != nil {
		return err
	}
	if err := source.Unpack(ctx, u.Archive, top); err != nil {
		return err
	}
	o, err := l.Options(k, u.By)
	if err != nil {
		return err
	}
	repo, err := l.Repo(ctx, k)
	if err != nil {
		return err
	}
	o.Credentials = repo.Credentials
	var base source.Hash
	if !k.CLIDriven {
		err = repo.Checkout(ctx, k.Ref(), func(top, commit string) error {
			return withCheckout(k, baseOptions(o), workTree{top, k.Path, commit, k.Branch}, func(c *Checkout) (err error) {
				base, err = c.storeBase(ctx)
				return err
			})
		})
	}
	if err != nil {
		return err
	}
	o.Given = u.Given
	return withCheckout(k, o, workTree{top: top, path: u.Dir}, func(c *Checkout) error { return use(c, base) })
}
