package pipeline

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// lighten fits a unit's record for the bucket: a small snapshot, and with no key to seal them, no sensitive inputs.
func (p *Pipeline) lighten(rec *store.UnitRecord) (err error) {
	src, err := p.source(rec.Snapshot)
	if err != nil {
		return err
	}
	if rec.Snapshot, err = p.trimmed.get(rec.Snapshot, func() (source.Hash, error) { return p.trim(src) }); err != nil || p.Key != "" {
		return err
	}
	rec.Given = slices.DeleteFunc(slices.Clone(rec.Given), func(g stack.Given) bool { return src.isSecret(g) })
	if rec.Values == "" {
		return nil
	}
	values, err := store.JSON[unitValues](p.Store, rec.Values)
	if err != nil {
		return err
	}
	all := len(values.Inputs)
	maps.DeleteFunc(values.Inputs, func(_ string, in packed) bool {
		// What the snapshot or a document of values holds is in the record anyway.
		inDocument := slices.ContainsFunc(rec.Given, func(g stack.Given) bool {
			return g.Document != "" && g.Origin.File != "" && g.Origin.File == in.Origin.File
		})
		return in.Sensitive && in.Origin.Kind != stack.FromFile && in.Origin.Kind != stack.FromDefault && !inDocument
	})
	if len(values.Inputs) < all {
		rec.Settled = nil // its hash of the inputs would confirm a guess
	}
	maps.DeleteFunc(values.Providers, func(_ string, config packed) bool { return config.Sensitive })
	rec.Values, err = store.PutJSON(p.Store, values)
	return err
}

// isSecret reports whether a value from the command line is sensitive, whole or in part.
func (s *Source) isSecret(g stack.Given) bool {
	v := s.Stack.Variables[g.Name]
	return v.Sensitive || v.HoldsSecret
}

// Below this size a snapshot travels whole, so that even a path that is computed finds its file.
const wholeSnapshot = 1 << 20

// trim cuts a large snapshot down to the stack's folder, its modules, and what their files reach with "../".
func (p *Pipeline) trim(src *Source) (source.Hash, error) {
	tree, snap := src.Tree, *src.Tree.Snapshot
	var size int64
	for _, f := range snap.Files {
		size += f.Size + int64(len(f.Path))
	}
	if size <= wholeSnapshot {
		return src.manifest, nil
	}
	roots := slices.Concat([]string{"."}, src.modules(), src.Stack.Policy.Paths)
	for _, f := range snap.Fetched {
		roots = append(roots, tree.Name(strings.Join(strings.SplitN(f.Dir, "/", 3)[:2], "/")))
	}
	fp, err := footprintOf(tree, roots...)
	if err != nil {
		return "", err
	}
	kept := map[string]bool{}
	for _, f := range fp.files {
		kept[f.Path] = true
	}
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool {
		inherited := strings.HasPrefix(snap.Dir+"/", strings.TrimPrefix(path.Dir(f.Path)+"/", "./")) && f.Size < 64<<10
		return !kept[f.Path] && f.Link == "" && !inherited
	})
	if _, err := ReadSource(source.NewTree(&snap, p.Store)); err != nil {
		return src.manifest, nil //nolint:nilerr // the stack needs more than was found, so all of it travels
	}
	return store.PutJSON(p.Store, &snap)
}
