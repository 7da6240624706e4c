package records

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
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

func (rc *Client) privacyOf(src *load.Source) privacy {
	v, _ := rc.session.privacy.Get(src, func() (privacy, error) {
		snap, today := src.Tree.Snapshot, rc.loader.Current().Tree
		v := privacy{ignored: map[string]bool{}, ephemeral: map[string]bool{}}
		for _, f := range slices.Concat(snap.Ignored, snap.Withheld) {
			v.ignored[f.Path] = true
			v.spreads = v.spreads || src.Stack.Computed && f.Named && path.Base(f.Path) != runner.LockName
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
		for _, f := range ephemeralFiles(src) {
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
func (rc *Client) withheld(snap *source.Snapshot, src *load.Source) *source.Snapshot {
	private := rc.privacyOf(src)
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
		if path.Base(f.Path) == runner.LockName { // a machine that lacks it chooses its own providers, as with the bare engine
			continue
		}
		// A file of values counts although no configuration names it, since a command may.
		values := strings.Contains(f.Path, ".tfvars") || slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(f.Path))
		needed := named[f.Path] || (values || load.IsInput(f.Path) && path.Base(f.Path)[0] != '.') && src.IsOwn(f.Path)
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

// ephemeralFiles finds the files that set an ephemeral variable, of this stack or of another in the snapshot.
func ephemeralFiles(s *load.Source) (paths []string) {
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
			inputs, _ := dep.Inputs(load.Offline(nil))
			if in, set := inputs[name]; set && in.Value.IsWhollyKnown() {
				paths = append(paths, filesSetting(s, in)...)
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

func filesSetting(s *load.Source, in stack.Input) (paths []string) {
	for _, origin := range append([]stack.Origin{in.Origin}, in.Overridden...) {
		if _, held := s.Tree.File(origin.File); held && origin.Kind != stack.FromDefault && origin.Kind != stack.FromSecret {
			paths = append(paths, s.Tree.Resolve(origin.File))
		}
	}
	return paths
}

// isIgnored reports whether a value may come from a file that git ignores.
func (rc *Client) isIgnored(src *load.Source, origin stack.Origin) bool {
	private := rc.privacyOf(src)
	return origin.File != "" && (private.ignored[src.Tree.Resolve(origin.File)] || private.spreads)
}

// withoutSecrets takes out of a unit's record all that is more private than the state beside it.
func (rc *Client) withoutSecrets(rec *store.UnitRecord, src *load.Source) error {
	rec.Given = slices.DeleteFunc(slices.Clone(rec.Given), func(g stack.Given) bool { return src.IsSecret(g) || rc.isIgnored(src, g.Origin) })
	if err := rc.dropWritten(rec, src); err != nil || rec.Values == "" {
		return err
	}
	values, err := source.JSON[value.Unit](rc.store, rec.Values)
	if err != nil {
		return err
	}
	all := len(values.Inputs)
	maps.DeleteFunc(values.Inputs, func(_ string, in value.Packed) bool {
		// What the snapshot or a document of values holds is in the record anyway.
		inDocument := slices.ContainsFunc(rec.Given, func(g stack.Given) bool {
			return g.Document != "" && g.Origin.File != "" && g.Origin.File == in.Origin.File
		})
		given := in.Origin.Kind != stack.FromFile && in.Origin.Kind != stack.FromDefault && !inDocument
		return in.Sensitive && given || rc.isIgnored(src, in.Origin)
	})
	if len(values.Inputs) < all {
		rec.Success = nil // its hash of the inputs would confirm a guess
	}
	maps.DeleteFunc(values.Providers, func(_ string, config value.Packed) bool { return config.Sensitive || rc.privacyOf(src).spreads })
	rec.Values, err = source.PutJSON(rc.store, values)
	return err
}

// hideIgnored takes the values from ignored files out of what a record says of the variables.
func (rc *Client) hideIgnored(v *run.Variables, src *load.Source) {
	v.List, v.Fingerprints, v.Files = slices.Clone(v.List), maps.Clone(v.Fingerprints), maps.Clone(v.Files)
	for i, variable := range v.List {
		if rc.isIgnored(src, variable.Source.Origin) {
			v.List[i].Display = variable.Hidden()
			delete(v.Fingerprints, variable.Name)
		}
	}
	// The content behind these hashes would travel with them.
	maps.DeleteFunc(v.Files, func(name string, _ source.Hash) bool { return rc.privacyOf(src).covers(src.Tree.Resolve(name)) })
}
