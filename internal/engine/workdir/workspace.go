package workdir

import (
	"os"
	"path"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// workspace returns the name that references to terraform.workspace must be rewritten to, or "" if the engine's own
// value is right.
func (l *layout) workspace() string {
	if l.Unit.Backend != nil && !l.Unit.Backend.Generated() || l.Unit.Workspace == "default" {
		return ""
	}
	return l.Unit.Workspace
}

// workspaceSwaps returns the replacements for terraform.workspace. They are needed since the http backend has no
// workspaces.
func (l *layout) workspaceSwaps() swaps {
	s := swaps{}
	if l.workspace() == "" {
		return s
	}
	// The engine refuses a precondition that refers to nothing, so a bare literal will not do.
	name := quote(l.workspace())
	s["terraform.workspace"] = `(path.module == "" ? ` + name + " : " + name + ")"
	if l.Engine == stack.Tofu {
		s["tofu.workspace"] = s["terraform.workspace"]
	}
	return s
}

// setWorkspace rewrites a child module's files. The next Build puts back those that come from the snapshot.
func (b builder) setWorkspace(c child, files []*config) error {
	for _, f := range files {
		edits := f.swap(b.layout.workspaceSwaps())
		if len(edits) == 0 {
			continue
		}
		if c.path == "" {
			return diag.Errorf("Module outside the stack's files",
				"Module %q reads terraform.workspace, which Terrace can set only in its own copy of a module. "+
					"Give its source as a relative path.", c.key).At(b.layout.callPos(c.key))
		}
		p, it := path.Join(c.path, f.name), generatedFile(f.edited(edits))
		if err := os.Remove(b.tree.abs(p)); err != nil {
			return err
		}
		e, err := b.write(p, it)
		if err != nil {
			return err
		}
		if !isEngineFile(p) {
			b.index.Entries[p], b.index.changed = e, true
		}
	}
	return nil
}
