package records

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// privacy lists the files of a snapshot that must not be written to a backend unencrypted.
type privacy struct {
	ignored   map[string]bool // files that git ignores, untracked files that nothing uses, and state files
	ephemeral map[string]bool // files that set an ephemeral variable
	delivered map[string]bool // files that an apply wrote; those that the stack reads count as ignored too
	added     map[string]bool // delivered files that did not replace a file of the user's
	// taintsValues means that the stack computes its values and reads an ignored file, so any value may hold
	// that file's content.
	taintsValues bool
}

// covers reports whether the file at a path is private.
func (private privacy) covers(p string) bool {
	return private.ignored[p] || private.ephemeral[p] || private.delivered[p]
}

// privacyOf finds the private files of a source, once.
func (rc *Client) privacyOf(src *load.Source) privacy {
	private, _ := rc.session.privacy.Get(src, func() (privacy, error) {
		snap, today := src.Tree.Snapshot, rc.loader.Current().Tree
		private := privacy{ignored: map[string]bool{}, ephemeral: map[string]bool{}}
		for _, f := range slices.Concat(snap.Ignored, snap.Withheld) {
			private.ignored[f.Path] = true
			private.taintsValues = private.taintsValues || src.Stack.Computed && f.Named && path.Base(f.Path) != runner.LockName
		}
		for _, f := range snap.Unused {
			private.ignored[f] = true
		}
		for _, f := range snap.Files {
			if source.IsState(path.Base(f.Path)) {
				private.ignored[f.Path], private.taintsValues = true, private.taintsValues || src.Stack.Computed
			}
		}
		private.noteDelivered(src)
		for _, f := range ephemeralFiles(src) {
			private.ephemeral[f] = true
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
				private.ignored[f.Path] = true
			}
		}
		return private, nil
	})
	return private
}

// noteDelivered adds the files that applies have written to the user's folder. One that the configuration never reads
// cannot have affected any value, so it does not count as ignored.
func (private *privacy) noteDelivered(src *load.Source) {
	delivered := src.Tree.Snapshot.Delivered
	if len(delivered) == 0 {
		return
	}
	private.delivered, private.added = map[string]bool{}, map[string]bool{}
	reads := src.Tree.StackReads(src.Stack.Watch, nil)
	for _, d := range delivered {
		private.delivered[d.Path], private.added[d.Path] = true, d.Base == nil
		if reads.Reads(d.Path) {
			private.ignored[d.Path] = true
		} else {
			delete(private.ignored, d.Path)
		}
	}
}

// ephemeralFiles finds the files that set an ephemeral variable, of this stack or of another in the snapshot.
func ephemeralFiles(src *load.Source) (paths []string) {
	var names []string
	read := func(f source.File) []byte {
		text, _ := src.Tree.ReadText(src.Tree.Name(f.Path)) // what is not text sets no variable
		return text
	}
	for _, f := range src.Tree.Snapshot.Files {
		if !source.IsConfig(f.Path) || !bytes.Contains(read(f), []byte("ephemeral")) {
			continue
		}
		m, _ := module.Read(src.Tree, src.Tree.Name(path.Dir(f.Path)))
		for name, v := range m.Variables {
			if v.Ephemeral {
				names = append(names, name)
			}
		}
	}
	for name, v := range src.Stack.Variables {
		if !v.Ephemeral {
			continue
		}
		names = append(names, name)
		for _, dep := range src.Stack.Deployments {
			inputs, _ := dep.Inputs(load.Offline(nil))
			if in, set := inputs[name]; set && in.Value.IsWhollyKnown() {
				paths = append(paths, filesSetting(src, in)...)
			}
		}
	}
	for _, f := range src.Tree.Snapshot.Files {
		if len(names) > 0 && strings.Contains(path.Base(f.Path), ".tfvars") {
			text := read(f)
			if slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(text, []byte(name)) }) {
				paths = append(paths, src.Tree.Resolve(src.Tree.Name(f.Path)))
			}
		}
	}
	return paths
}

func filesSetting(src *load.Source, in stack.Input) (paths []string) {
	for _, origin := range append([]stack.Origin{in.Origin}, in.Overridden...) {
		if _, held := src.Tree.File(origin.File); held && origin.Kind != stack.FromDefault && origin.Kind != stack.FromSecret {
			paths = append(paths, src.Tree.Resolve(origin.File))
		}
	}
	return paths
}

// isIgnored reports whether a value may come from a file that git ignores.
func (rc *Client) isIgnored(src *load.Source, origin stack.Origin) bool {
	private := rc.privacyOf(src)
	return origin.File != "" && (private.ignored[src.Tree.Resolve(origin.File)] || private.taintsValues)
}
