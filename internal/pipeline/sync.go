package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Sync brings the store up to date with the records that a stack keeps in its backend: those of the named
// deployments, of the ones that they come after, and of any that the files have lost.
func (p *Pipeline) Sync(ctx context.Context, src *Source, names []string) diag.List {
	p.shared.src = src
	var (
		mu    sync.Mutex
		diags diag.List
		group errgroup.Group
	)
	fetch := func(name string, needed bool) {
		group.Go(func() error {
			found := p.fetchRecord(ctx, src, name, needed)
			mu.Lock()
			defer mu.Unlock()
			for _, d := range found {
				if !needed {
					d.Severity = diag.Warning // its credentials may be another job's
				}
				diags = append(diags, d)
			}
			return nil
		})
	}
	group.SetLimit(max(p.Parallelism, 1))
	var others []string
	for _, name := range names {
		fetch(name, true)
		if dep := src.Stack.Deployment(name); dep != nil {
			others = append(others, dep.After...)
		}
	}
	indexed, err := p.readIndex(ctx, src, names)
	others = append(others, slices.DeleteFunc(slices.Clone(indexed), func(name string) bool { return src.Stack.Deployment(name) != nil })...)
	slices.Sort(others)
	for _, name := range slices.Compact(others) {
		if !slices.Contains(names, name) {
			fetch(name, false)
		}
	}
	_ = group.Wait() // the diagnostics say it all
	for _, name := range names {
		if slices.Contains(indexed, name) && !diags.HasErrors() {
			diags = append(diags, diag.From(p.guardLostRecord(src, name))...)
		}
	}
	if err != nil && !diags.HasErrors() {
		diags = append(diags, diag.Warnf("Deployments that have left the files cannot be looked for", "%v", err))
	}
	return diags.Unique()
}

// guardLostRecord refuses a deployment that once had a record, if neither the backend nor this store has it now.
func (p *Pipeline) guardLostRecord(src *Source, name string) error {
	rec, err := p.Store.Deployment(name)
	if err != nil || rec.Revision > 0 {
		return err
	}
	b, err := placeOf(src, name, stack.Planning).backend()
	if err != nil {
		return err
	}
	return diag.Errorf("The record of "+name+" is gone",
		"Without it, a component that leaves the files would be orphaned. Restore an earlier version of %s, or apply from a machine "+
			"whose store still knows it. To start afresh, also delete the state of %s.", b.Location, backend.IndexDeployment).At(b.Pos)
}

func placeOf(src *Source, name string, phase stack.Phase) recordPlace {
	return recordPlace{src: src, backends: src.Stack.Backends, name: name, as: name, phase: phase}
}

// indexPlace returns where the list of deployments is. There is none if each has storage of its own.
func indexPlace(src *Source, as string, phase stack.Phase) (recordPlace, bool) {
	index := placeOf(src, backend.IndexDeployment, phase)
	index.as = as
	if index.backends == nil {
		return index, false
	}
	here, badIndex := index.backend()
	own, badOwn := placeOf(src, as, phase).backend()
	return index, badIndex == nil && badOwn == nil && config.SameStorage(here, own)
}

func (p *Pipeline) readIndex(ctx context.Context, src *Source, names []string) (indexed []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	if index, kept := indexPlace(src, names[0], stack.Planning); kept {
		err = p.exchange(ctx, index, func(_ string, remote *backend.Record) (*backend.Record, error) {
			if remote != nil {
				indexed = remote.Index
			}
			return nil, nil
		})
	}
	return indexed, err
}

// addToIndex tries a few times, since every deployment's first apply writes the same state.
func (p *Pipeline) addToIndex(ctx context.Context, src *Source, name string) (err error) {
	index, kept := indexPlace(src, name, stack.Applying)
	for tries := 0; kept && tries < 3; tries++ {
		err = p.exchange(ctx, index, func(_ string, remote *backend.Record) (*backend.Record, error) {
			if remote == nil {
				remote = &backend.Record{}
			}
			if slices.Contains(remote.Index, name) {
				return nil, nil
			}
			remote.Index = append(remote.Index, name)
			return remote, nil
		})
		kept = err != nil
	}
	return err
}

func (p *Pipeline) fetchRecord(ctx context.Context, src *Source, name string, needed bool) diag.List {
	var (
		found bool
		home  string
	)
	if src.Stack.Backends != nil {
		err := p.exchange(ctx, placeOf(src, name, stack.Planning), func(location string, remote *backend.Record) (*backend.Record, error) {
			found, home = remote != nil, location
			return nil, p.takeRecord(name, location, remote)
		})
		if err != nil {
			return diag.From(err)
		}
	}
	units, err := p.Store.Units()
	if err != nil || found || !needed || slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == name }) {
		return diag.From(err)
	}
	return p.findEarlierRecord(ctx, src, name, home)
}

// fromNothing warns of a deployment that its backend has no record of, since that may not be meant.
func fromNothing(src *Source, name string, rec store.DeploymentRecord) diag.List {
	if src.Stack.Backends == nil || rec.Home != "" || rec.Applies > 0 {
		return nil
	}
	b, err := placeOf(src, name, stack.Planning).backend()
	if err != nil {
		return diag.From(err)
	}
	return diag.List{diag.Warnf("Deployment "+name+" starts from nothing",
		"%s holds no record of it. That is right for a first run. If the backend block has changed, run terrace state migrate "+
			"in a clone that has the commit before.", b.Location).At(b.Pos)}
}

// takeRecord imports a record that is newer than the store's knowledge.
func (p *Pipeline) takeRecord(name, location string, remote *backend.Record) error {
	if remote == nil {
		return nil
	}
	local, err := p.Store.Deployment(name)
	if err != nil {
		return err
	}
	// Under its own claim, this store is the one that knows best.
	if p.shared.holds(name) || remote.Claim != nil && remote.Claim.Holder == p.Store.ID ||
		local.Home == location && local.Revision >= remote.Deployment.Revision {
		return backend.ImportEvents(p.Store, remote)
	}
	remote.Deployment.Home = location
	return backend.Import(p.Store, name, remote)
}

// findEarlierRecord looks for a deployment where earlier commits of terrace.hcl kept it. What it finds
// then stops the plan, which would otherwise start from empty state on a machine that remembers nothing.
func (p *Pipeline) findEarlierRecord(ctx context.Context, src *Source, name, home string) (diags diag.List) {
	found := false
	file := config.FileName
	if src.Stack.Backends != nil {
		if b, err := placeOf(src, name, stack.Planning).backend(); err == nil {
			file = b.Pos.File
		}
	}
	versions, _ := p.earlier.get(file, func() ([]string, error) { return source.Earlier(ctx, p.Dir, file), nil })
	tried := []string{home}
	for _, text := range versions {
		cfg, _ := config.Read(source.FromMap(".", map[string]string{config.FileName: text}))
		if cfg.Name == "" {
			cfg.Name = src.Stack.Name
		}
		old := placeOf(src, name, stack.Planning)
		if old.backends = withoutEnsure(format.Backends(cfg)); old.backends == nil {
			continue
		}
		b, err := old.backend()
		if err != nil || slices.Contains(tried, b.Location) {
			continue
		}
		tried = append(tried, b.Location)
		err = p.exchange(ctx, old, func(location string, remote *backend.Record) (*backend.Record, error) {
			if found = remote != nil; !found {
				return nil, nil
			}
			return nil, p.takeRecord(name, location, remote)
		})
		if errors.Is(err, context.Canceled) || found {
			return diag.From(err)
		}
		if err != nil {
			diags = append(diags, diag.Warnf("An earlier backend cannot be read",
				"An earlier commit kept deployment %s in %s. Make sure that nothing is left there.", name, b.Location))
		}
	}
	return diags
}

func withoutEnsure(backends stack.Backends) stack.Backends {
	if backends == nil {
		return nil
	}
	return func(u addr.Unit) (*stack.Backend, diag.List) {
		b, diags := backends(u)
		if b != nil {
			b.Ensure = nil
		}
		return b, diags
	}
}
