package pipeline

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// privacy lists the files of a snapshot that may not lie unencrypted in a bucket.
type privacy struct {
	ignored   map[string]bool // by git, only lying beside the code, or a state
	ephemeral map[string]bool // they set an ephemeral variable
	delivered map[string]bool // an apply wrote them; those that the stack reads count as ignored too
	added     map[string]bool // those of them that replaced none of the user's
	// spreads means that the stack computes its values, and reads an ignored file, so that any of them may hold its content.
	spreads bool
}

func (v privacy) covers(p string) bool { return v.ignored[p] || v.ephemeral[p] || v.delivered[p] }

func (p *Pipeline) privacyOf(src *Source) privacy {
	v, _ := src.privacy.get(struct{}{}, func() (privacy, error) {
		snap, today := src.Tree.Snapshot, p.shared.src.Tree
		v := privacy{ignored: map[string]bool{}, ephemeral: map[string]bool{}}
		for _, f := range slices.Concat(snap.Ignored, snap.Withheld) {
			v.ignored[f.Path] = true
			v.spreads = v.spreads || src.Stack.Computed && f.Named && path.Base(f.Path) != LockName
		}
		for _, f := range snap.Unused {
			v.ignored[f] = true
		}
		for _, f := range snap.Files {
			if source.IsState(path.Base(f.Path)) {
				v.ignored[f.Path], v.spreads = true, v.spreads || src.Stack.Computed
			}
		}
		v.noteDelivered(src)
		for _, f := range src.ephemeralFiles() {
			v.ephemeral[f] = true
		}
		ignoredToday := map[string]bool{}
		for _, f := range today.Snapshot.Ignored {
			ignoredToday[f.Path] = true
		}
		// A stored snapshot may not say what was ignored. Then only what git would commit today is safe.
		for _, f := range snap.Files {
			if snap.ListsIgnored || f.Link != "" || strings.HasPrefix(f.Path, source.FetchedDir+"/") {
				continue
			}
			if now, held := today.File(src.Tree.Name(f.Path)); !held || ignoredToday[now.Path] {
				v.ignored[f.Path] = true
			}
		}
		return v, nil
	})
	return v
}

// withheld returns a snapshot without its private files. It keeps their names, so that another machine can use its own.
func (p *Pipeline) withheld(snap *source.Snapshot, src *Source) *source.Snapshot {
	private := p.privacyOf(src)
	named := map[string]bool{}
	for _, f := range slices.Concat(snap.Ignored, snap.Withheld) {
		named[f.Path] = f.Named
	}
	public := *snap
	public.Files, public.Ignored, public.Unused, public.Withheld, public.ListsIgnored = nil, nil, nil, nil, true
	public.Delivered = nil
	kept := map[string]bool{}
	for _, f := range snap.Files {
		if !private.covers(f.Path) {
			public.Files = append(public.Files, f)
			continue
		}
		if path.Base(f.Path) == LockName { // a machine that lacks it chooses its own providers, as with the bare engine
			continue
		}
		// A file of values counts although no configuration names it, since a command may.
		values := strings.Contains(f.Path, ".tfvars") || slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(f.Path))
		needed := named[f.Path] || (values || isInput(f.Path) && path.Base(f.Path)[0] != '.') && src.isOwn(f.Path)
		if private.delivered[f.Path] {
			needed = private.ignored[f.Path]
			if !needed && private.added[f.Path] {
				continue
			}
		}
		public.Withheld, kept[f.Path] = append(public.Withheld, source.IgnoredFile{Path: f.Path, Named: needed}), true
	}
	for _, f := range snap.Withheld {
		if !kept[f.Path] {
			public.Withheld = append(public.Withheld, f)
		}
	}
	return &public
}

// isOwn reports whether a file is in the stack's folder, or gives one of its deployments values.
func (s *Source) isOwn(p string) bool {
	name := s.Tree.Name(p)
	return !strings.HasPrefix(name, "../") || slices.ContainsFunc(s.Stack.Deployments, func(d *stack.Deployment) bool { return slices.Contains(d.VarFiles, name) })
}

// ephemeralFiles finds the files that set an ephemeral variable, of this stack or of another in the snapshot.
func (s *Source) ephemeralFiles() (paths []string) {
	var names []string
	read := func(f source.File) []byte {
		text, _ := s.Tree.ReadText(s.Tree.Name(f.Path)) // what is not text sets no variable
		return text
	}
	for _, f := range s.Tree.Snapshot.Files {
		if !source.IsConfig(f.Path) || !bytes.Contains(read(f), []byte("ephemeral")) {
			continue
		}
		m, _ := module.Read(s.Tree, s.Tree.Name(path.Dir(f.Path)))
		for name, v := range m.Variables {
			if v.Ephemeral {
				names = append(names, name)
			}
		}
	}
	for name, v := range s.Stack.Variables {
		if !v.Ephemeral {
			continue
		}
		names = append(names, name)
		for _, dep := range s.Stack.Deployments {
			inputs, _ := dep.Inputs(offline(nil))
			if in, set := inputs[name]; set && in.Value.IsWhollyKnown() {
				paths = append(paths, s.filesSetting(in)...)
			}
		}
	}
	for _, f := range s.Tree.Snapshot.Files {
		if len(names) > 0 && strings.Contains(path.Base(f.Path), ".tfvars") {
			text := read(f)
			if slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(text, []byte(name)) }) {
				paths = append(paths, s.Tree.Resolve(s.Tree.Name(f.Path)))
			}
		}
	}
	return paths
}

func (s *Source) filesSetting(in stack.Input) (paths []string) {
	for _, origin := range append([]stack.Origin{in.Origin}, in.Overridden...) {
		if _, held := s.Tree.File(origin.File); held && origin.Kind != stack.FromDefault && origin.Kind != stack.FromSecret {
			paths = append(paths, s.Tree.Resolve(origin.File))
		}
	}
	return paths
}

// isIgnored reports whether a value may come from a file that git ignores.
func (p *Pipeline) isIgnored(src *Source, origin stack.Origin) bool {
	private := p.privacyOf(src)
	return origin.File != "" && (private.ignored[src.Tree.Resolve(origin.File)] || private.spreads)
}

// withoutSecrets takes out of a unit's record all that is more private than the state beside it.
func (p *Pipeline) withoutSecrets(rec *store.UnitRecord, src *Source) error {
	rec.Given = slices.DeleteFunc(slices.Clone(rec.Given), func(g stack.Given) bool { return src.isSecret(g) || p.isIgnored(src, g.Origin) })
	if err := p.dropWritten(rec, src); err != nil || rec.Values == "" {
		return err
	}
	values, err := source.JSON[unitValues](p.Store, rec.Values)
	if err != nil {
		return err
	}
	all := len(values.Inputs)
	maps.DeleteFunc(values.Inputs, func(_ string, in packed) bool {
		// What the snapshot or a document of values holds is in the record anyway.
		inDocument := slices.ContainsFunc(rec.Given, func(g stack.Given) bool {
			return g.Document != "" && g.Origin.File != "" && g.Origin.File == in.Origin.File
		})
		given := in.Origin.Kind != stack.FromFile && in.Origin.Kind != stack.FromDefault && !inDocument
		return in.Sensitive && given || p.isIgnored(src, in.Origin)
	})
	if len(values.Inputs) < all {
		rec.Settled = nil // its hash of the inputs would confirm a guess
	}
	maps.DeleteFunc(values.Providers, func(_ string, config packed) bool { return config.Sensitive || p.privacyOf(src).spreads })
	rec.Values, err = source.PutJSON(p.Store, values)
	return err
}

// hideIgnored takes the values from ignored files out of what a record says of the variables.
func (p *Pipeline) hideIgnored(v *run.Variables, src *Source) {
	v.List, v.Fingerprints, v.Files = slices.Clone(v.List), maps.Clone(v.Fingerprints), maps.Clone(v.Files)
	for i, variable := range v.List {
		if p.isIgnored(src, variable.Source.Origin) {
			v.List[i].Display = variable.Hidden()
			delete(v.Fingerprints, variable.Name)
		}
	}
	// The content behind these hashes would travel with them.
	maps.DeleteFunc(v.Files, func(name string, _ source.Hash) bool { return p.privacyOf(src).covers(src.Tree.Resolve(name)) })
}

// completed gives a snapshot from an unsealed record the files that it was not allowed to hold, as they are today.
// One that is missing here is made empty, so that the stack can still be read.
func (p *Pipeline) completed(snap *source.Snapshot) (*source.Snapshot, error) {
	if len(snap.Withheld) == 0 {
		return snap, nil
	}
	whole := *snap
	whole.Files = slices.Clone(snap.Files)
	names := source.NewTree(&source.Snapshot{Dir: snap.Dir}, nil)
	for _, w := range snap.Withheld {
		var f source.File
		found := false
		if today := p.shared.src; today != nil {
			f, found = today.Tree.File(names.Name(w.Path))
		}
		if !found && !w.Named {
			continue
		}
		if !found {
			var content []byte
			if path.Ext(w.Path) == ".json" {
				content = []byte("{}")
			}
			var err error
			f.Hash, err = p.Store.PutBlob(content)
			if err != nil {
				return nil, err
			}
		}
		f.Path = w.Path
		whole.Files = append(whole.Files, f)
	}
	slices.SortFunc(whole.Files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
	return &whole, nil
}

// wasWithheld reports whether a value may come from a file that a record left out.
func (s *Source) wasWithheld(origin stack.Origin) bool {
	return origin.File != "" && slices.ContainsFunc(s.Tree.Snapshot.Withheld, func(f source.IgnoredFile) bool {
		return f.Path == s.Tree.Resolve(origin.File) || s.Stack.Computed && f.Named
	})
}
