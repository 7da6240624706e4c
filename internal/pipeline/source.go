package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/parallel"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Source is a snapshot with the stack that it holds.
type Source struct {
	Tree     *source.Tree
	Stack    *stack.Stack
	Warnings diag.List

	manifest   source.Hash // in the store
	narrowed   memo[string, *source.Tree]
	policies   memo[struct{}, *rego.Policies]
	scans      memo[string, scanConfig]
	outlines   memo[string, module.Outline] // by module folder
	neighbours memo[string, module.Outline] // by the folder that they are below
	surveyed   bool
	privacy    memo[struct{}, privacy]
}

// ReadSource reads the stack of a snapshot.
func ReadSource(tree *source.Tree) (*Source, error) {
	s, diags := format.Read(tree)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	return &Source{Tree: tree, Stack: s, Warnings: append(diags, tree.Snapshot.Warnings...)}, nil
}

// expandAll returns the units of every block.
func (s *Source) expandAll(dep *stack.Deployment, scope stack.Scope) (units []*stack.Unit, diags diag.List) {
	type expanded struct {
		stack.Expansion
		diags diag.List
	}
	_, diags = dep.Env(scope)
	together := max(len(s.Stack.Components), 1)
	if scope.Token != nil {
		together = 1 // whoever mints them hears the requests in order
	}
	for blocks := range slices.Chunk(s.Stack.Components, together) {
		for _, e := range parallel.Map(blocks, func(c stack.Component) (e expanded) {
			e.Expansion, e.diags = dep.Expand(c.Addr, scope)
			return e
		}) {
			units, diags = append(units, e.Units...), append(diags, e.diags...)
		}
	}
	return units, diags.Unique()
}

// Snapshot stores the stack's files as they are now, with its remote modules, and reads them.
func (p *Pipeline) Snapshot(ctx context.Context) (*Source, error) {
	if err := p.checkFolders(); err != nil {
		return nil, err
	}
	ledger, err := p.ledger(ctx)
	if err != nil {
		return nil, err
	}
	options, err := p.ReadOptions()
	if err != nil {
		return nil, err
	}
	options.Exclude = slices.Concat([]string{p.Store.Dir(), p.Cache}, p.Exclude)
	batch := p.Store.Batch()
	snap, err := source.Take(ctx, p.Dir, batch, options)
	if err == nil {
		snap, err = p.withLFS(ctx, snap, batch, options.Values)
	}
	if err == nil && p.Confine {
		err = asCheckout(p.Store, snap)
	}
	if err == nil {
		ledger.Mark(snap)
		err = p.addTypes(snap, batch)
	}
	for err == nil {
		if err := batch.Flush(); err != nil {
			return nil, err
		}
		src, failure := p.Chooser().Read(ctx, source.NewTree(snap, p.Store))
		if failure != nil {
			return nil, failure
		}
		if len(src.Stack.Unfetched) > 0 {
			snap, err = p.fetch(ctx, src, batch)
			if err == nil || !p.MayLackModules || ctx.Err() != nil {
				continue
			}
			p.Observer.Notice("A module cannot be fetched. A destroy runs the copy from the last apply, so it goes on.")
		}
		if err := p.addGit(ctx, src, options.Values); err != nil {
			return nil, err
		}
		src.manifest, err = source.PutJSON(p.Store, src.Tree.Snapshot)
		if err == nil {
			return p.sources.get(src.manifest, func() (*Source, error) { return src, nil })
		}
	}
	return nil, err
}

// asCheckout gives a server's snapshot the times of the files in the branch's last run.
func asCheckout(k *store.Stack, snap *source.Snapshot) error {
	var before *source.Snapshot
	last, err := k.LastRollout()
	if last != nil {
		before, err = source.JSON[*source.Snapshot](k, last.Snapshot)
	}
	snap.AsCheckout(before, now())
	return err
}

// LastSource returns the source of the newest run, or nil if there is none.
func (p *Pipeline) LastSource() (*Source, error) {
	runs, err := p.Store.Runs(1)
	if len(runs) == 0 || runs[0].Snapshot == "" {
		return nil, err
	}
	return p.source(runs[0].Snapshot)
}

// source returns a snapshot that an earlier step stored.
func (p *Pipeline) source(manifest source.Hash) (*Source, error) {
	return p.sources.get(manifest, func() (*Source, error) {
		snap, err := source.JSON[*source.Snapshot](p.Store, manifest)
		if err == nil {
			snap, err = p.completed(snap)
		}
		if err != nil {
			return nil, err
		}
		src, err := ReadSource(source.NewTree(snap, p.Store))
		if err == nil {
			src.manifest = manifest
		}
		return src, err
	})
}

// Deployment returns the named deployment, or an error that lists those there are.
func (s *Source) Deployment(name string) (*stack.Deployment, error) {
	if d := s.Stack.Defined(name); d != nil {
		return d, nil
	}
	return nil, NoSuchDeployment(name, s.Stack.DeploymentNames())
}

// NoSuchDeployment explains a wrong deployment name.
func NoSuchDeployment(name string, known []string) error {
	return diag.Errorf("No deployment named "+name, "Choose from: %s.%s", list(known), diag.Suggest(name, known))
}

func (s *Source) blocks() []*run.Block {
	var blocks []*run.Block
	for _, c := range s.Stack.Components {
		blocks = append(blocks, &run.Block{Addr: c.Addr, Needs: c.Needs, Status: run.Queued})
	}
	return blocks
}

// upstream returns every block that the files make a unit need.
func (s *Source) upstream(c addr.Component) []addr.Component {
	return (&run.Deployment{Blocks: s.blocks()}).Upstream(c.Block())
}

// modules lists the folders of the stack's components.
func (s *Source) modules() []string {
	var dirs []string
	for _, c := range s.Stack.Components {
		if c.Dir != "" && !slices.Contains(dirs, c.Dir) {
			dirs = append(dirs, c.Dir)
		}
	}
	return dirs
}

func (s *Source) policy(ctx context.Context) (*rego.Policies, error) {
	return s.policies.get(struct{}{}, func() (*rego.Policies, error) {
		policies, diags := rego.Load(ctx, s.Tree, s.Stack.Policy)
		if diags.HasErrors() && s.Stack.Policy.Pos.File == "" {
			diags = append(diags, diag.Warnf("Rego in a policy folder is enforced",
				"If that in %s is not meant for this stack's plans, add policy { paths = [] } to terrace.hcl.", strings.Join(s.Stack.Policy.Paths, ", ")))
		}
		return policies, diags.Err()
	})
}

type scanConfig struct {
	*checkov.Config
	warnings diag.List
}

func (s *Source) scanConfig(d *stack.Deployment) (scanConfig, error) {
	return s.scans.get(fmt.Sprint(d.Checkov), func() (scanConfig, error) {
		load := checkov.Load
		if s.surveyed {
			load = checkov.LoadForBaseline
		}
		c, diags := load(s.Tree, d.Checkov, s.modules())
		return scanConfig{c, diags}, diags.Err()
	})
}
