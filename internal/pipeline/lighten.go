package pipeline

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/filedeps"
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
	key, err := hashOf([]any{rec.Snapshot, rec.Given})
	if err != nil {
		return err
	}
	rec.Snapshot, err = p.trimmed.get(key, func() (source.Hash, error) { return p.lightSnapshot(src, rec.Given) })
	if err != nil || p.Key != "" {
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

func (p lightener) lightSnapshot(src *Source, given []stack.Given) (source.Hash, error) {
	stored, err := p.storedValues()
	if err != nil {
		return "", err
	}
	snap := p.trim(src, append(stored, GivenValues(given)...)).WithholdGuessed()
	if p.Key == "" {
		snap = p.withheld(snap, src)
	}
	light := *snap
	light.Git, err = p.lightGit(src)
	if err != nil {
		return "", err
	}
	return source.PutJSON(p.Store, &light)
}

// isSecret reports whether a value from the command line is sensitive, whole or in part.
func (s *Source) isSecret(g stack.Given) bool {
	v := s.Stack.Variables[g.Name]
	return v.Sensitive || v.HoldsSecret
}

// Below this size a snapshot travels whole.
const wholeSnapshot = 1 << 20

// trim cuts a large snapshot down to what the stack may read.
func (p *Pipeline) trim(src *Source, values []filedeps.Given) *source.Snapshot {
	tree, snap := src.Tree, *src.Tree.Snapshot
	var size int64
	for _, f := range snap.Files {
		size += f.Size + int64(len(f.Path))
	}
	if size <= wholeSnapshot {
		return tree.Snapshot
	}
	reads := tree.StackReads(src.Stack.Watch, values)
	if reads.Unbounded {
		return tree.Snapshot
	}
	names := reads.Names()
	for _, name := range slices.Concat(src.modules(), src.Stack.Policy.Paths) {
		names = append(names, tree.Rooted(name))
	}
	for _, f := range snap.Fetched {
		names = append(names, strings.Join(strings.SplitN(f.Dir, "/", 3)[:2], "/"))
	}
	kept := map[string]bool{}
	tree.Below(names, func(_ string, f source.File) { kept[f.Path] = true })
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool {
		inherited := strings.HasPrefix(snap.Dir+"/", strings.TrimPrefix(path.Dir(f.Path)+"/", "./")) && f.Size < 64<<10
		return !kept[f.Path] && f.Link == "" && !inherited
	})
	if _, err := ReadSource(source.NewTree(&snap, p.Store)); err != nil {
		return tree.Snapshot // the stack needs more than was found, so all of it travels
	}
	return &snap
}
