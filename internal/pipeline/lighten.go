package pipeline

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// lightener fits a record for the bucket: a small snapshot, and with no key to seal them, no secrets.
type lightener struct{ *Pipeline }

func (p lightener) Unit(rec *store.UnitRecord) error {
	src, err := p.source(rec.Snapshot)
	if err != nil {
		return err
	}
	if rec.Snapshot, err = p.trimmed.get(rec.Snapshot, func() (source.Hash, error) { return p.lightSnapshot(src) }); err != nil || p.Key != "" {
		return err
	}
	return p.withoutSecrets(rec, src)
}

func (p lightener) Deployment(rec *store.DeploymentRecord) error {
	if p.Key != "" || rec.Last.Snapshot == "" {
		return nil
	}
	src, err := p.source(rec.Last.Snapshot)
	if err == nil {
		p.hideIgnored(&rec.Variables, src)
	}
	return err
}

func (p lightener) lightSnapshot(src *Source) (source.Hash, error) {
	snap, err := p.trim(src)
	if err != nil {
		return "", err
	}
	if p.Key == "" {
		snap = p.withheld(snap, src)
	}
	return store.PutJSON(p.Store, snap)
}

// isSecret reports whether a value from the command line is sensitive, whole or in part.
func (s *Source) isSecret(g stack.Given) bool {
	v := s.Stack.Variables[g.Name]
	return v.Sensitive || v.HoldsSecret
}

// Below this size a snapshot travels whole, so that even a path that is computed finds its file.
const wholeSnapshot = 1 << 20

// trim cuts a large snapshot down to the stack's folder, its modules, and what their files reach with "../".
func (p *Pipeline) trim(src *Source) (*source.Snapshot, error) {
	tree, snap := src.Tree, *src.Tree.Snapshot
	var size int64
	for _, f := range snap.Files {
		size += f.Size + int64(len(f.Path))
	}
	if size <= wholeSnapshot {
		return tree.Snapshot, nil
	}
	roots := slices.Concat([]string{"."}, src.modules(), src.Stack.Policy.Paths)
	for _, f := range snap.Fetched {
		roots = append(roots, tree.Name(strings.Join(strings.SplitN(f.Dir, "/", 3)[:2], "/")))
	}
	fp, err := footprintOf(tree, roots...)
	if err != nil {
		return nil, err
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
		return tree.Snapshot, nil //nolint:nilerr // the stack needs more than was found, so all of it travels
	}
	return &snap, nil
}
