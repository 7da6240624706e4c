package launch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
)

// Repo returns a stack's repository. Stacks in one repository share a clone.
func (l *Launcher) Repo(ctx context.Context, k *catalog.Stack) (gitremote.Repo, error) {
	credentials, err := l.catalog.FetchCredentials(ctx, k)
	dir := filepath.Join(l.config.Cache, "repos", string(source.HashOf([]byte(k.Repo)))[:24])
	return gitremote.Repo{URL: k.Repo, Dir: dir, Credentials: credentials}, err
}

// checkoutToConnect checks out the branch that a connection names. If it names none, it fills in the default one.
func (l *Launcher) checkoutToConnect(ctx context.Context, k *catalog.Stack, use func(top, commit string) error) error {
	repo, err := l.Repo(ctx, k)
	if err == nil && k.Branch == "" {
		k.Branch, err = repo.DefaultBranch(ctx)
	}
	if err != nil {
		return err
	}
	return repo.Checkout(ctx, k.Ref(), use)
}

// CheckConnection makes sure that the server can read a stack's folder. If the connection names no branch, it fills in the default one.
func (l *Launcher) CheckConnection(ctx context.Context, k *catalog.Stack) error {
	if k.CLIDriven {
		return nil
	}
	return l.checkoutToConnect(ctx, k, func(top, _ string) error {
		_, err := stackDir(top, k.Path)
		return err
	})
}

// DeploymentsOnBranch returns the deployments that the head of a stack's branch defines. It stores nothing.
func (l *Launcher) DeploymentsOnBranch(ctx context.Context, k *catalog.Stack) (names []string, err error) {
	repo, err := l.Repo(ctx, k)
	if err != nil {
		return nil, err
	}
	err = repo.Checkout(ctx, k.Ref(), func(top, _ string) error {
		dir, err := stackDir(top, k.Path)
		if err != nil {
			return err
		}
		blobs := &source.Memory{}
		snap, err := source.Take(ctx, dir, blobs, source.Options{Confine: true})
		if err != nil {
			return err
		}
		src, err := load.EngineChooser{Named: l.config.Engine}.Read(ctx, source.NewTree(snap, blobs))
		if err == nil {
			names = src.Stack.DeploymentNames()
		}
		return err
	})
	return names, err
}

// ErrBranchMoved means that another process has seen a commit that may be newer than the one that was checked out.
var ErrBranchMoved = errors.New("the branch has moved")

func branchMoved() error {
	return auth.Refuse(ErrBranchMoved, "The branch keeps moving", "New commits arrived while the run was being prepared. Try again in a moment.")
}

// branchHead is the newest commit of a branch, checked out once for all the stacks that are connected to it.
type branchHead struct {
	*Launcher
	repo        gitremote.Repo
	top, commit string
	// before has the cursors as they were before the fetch, by stack ID.
	before map[string]catalog.Cursor
}

// onBranch calls use with the head of a stack's branch. If use returns ErrBranchMoved, it fetches and calls again, up to three times in all.
func (l *Launcher) onBranch(ctx context.Context, k *catalog.Stack, use func(*branchHead) error) error {
	if err := k.NeedBranch(); err != nil {
		return err
	}
	repo, err := l.Repo(ctx, k)
	if err != nil {
		return err
	}
	for range 3 {
		before, unread := catalog.Cursors.ByStack(k.Store.Store, "")
		if unread != nil {
			return unread
		}
		err = l.checkoutBranch(ctx, k, repo, func(top, commit string) error { return use(&branchHead{l, repo, top, commit, before}) })
		if !errors.Is(err, ErrBranchMoved) {
			break
		}
	}
	return err
}

// Head is one stack's checkout of the newest commit on its branch.
type Head struct {
	*Checkout
	cursor          catalog.Cursor // as it was before the fetch
	credentialHosts []string       // the hosts that the stack had credentials for
}

// AtHead is onBranch for one stack.
func (l *Launcher) AtHead(ctx context.Context, k *catalog.Stack, o pipeline.Options, use func(Head) error) error {
	return l.onBranch(ctx, k, func(b *branchHead) error { return b.with(ctx, k, o, use) })
}

// unreachable means that a stack's own credentials cannot fetch its branch.
type unreachable struct{ error }

func (e unreachable) Unwrap() error { return e.error }

// with calls use with the checkout of any stack of the branch. A stack never gets files that its own credentials cannot fetch.
func (b *branchHead) with(ctx context.Context, k *catalog.Stack, o pipeline.Options, use func(Head) error) error {
	hosts, err := k.CredentialHosts()
	if err != nil {
		return err
	}
	own, err := b.Repo(ctx, k)
	if err != nil {
		return unreachable{err}
	}
	o.Credentials = own.Credentials
	open := func(top string) error {
		return withCheckout(k, o, workTree{top, k.Path, b.commit, k.Branch}, func(c *Checkout) error {
			return use(Head{c, b.before[k.Store.ID], hosts})
		})
	}
	if own.URL == b.repo.URL && slices.EqualFunc(own.Credentials, b.repo.Credentials, func(x, y gitremote.Credential) bool { return x.Grant == y.Grant }) {
		return open(b.top)
	}
	// The shared clone is locked. This one is only ever locked after it, so the two cannot deadlock.
	own.Dir = b.repo.Dir + "-" + filepath.Base(own.Dir)
	fetched := false
	err = own.Checkout(ctx, k.Ref(), func(top, commit string) error {
		fetched = true
		if commit != b.commit {
			return branchMoved()
		}
		return open(top)
	})
	if err != nil && !fetched {
		return unreachable{err}
	}
	return err
}
