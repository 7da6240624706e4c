package workdir

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// chooseLock chooses the lock file that init starts from: the one in Unit.Files, Unit.LockFile, or the module's own.
func (l *layout) chooseLock() error {
	p := path.Join(l.module, lockName)
	it, ok := l.targetOf(p)
	defer l.removeFile(p)
	if ok && it.role == generated {
		l.lock = it.content
		return nil
	}
	name := l.name(p)
	if l.Unit.LockFile != "" {
		name = l.Unit.LockFile
		it, ok = l.targetOf(l.resolve(name))
		if !ok {
			return diag.Errorf("Lock file not found", "There is no %q among the stack's files.", name).At(l.Unit.Pos)
		}
	}
	if !ok {
		return nil
	}
	raw, err := it.bytes(l.Tree.Blobs)
	if err == nil {
		raw, err = source.DecodeText(raw)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	l.copies[p] = l.resolve(name)
	l.lock, err = PinFor(l.Engine, name, raw)
	return err
}

// lockMode is the mode of the module's own lock file, which an archive records.
func (l *layout) lockMode() fs.FileMode {
	if own, ok := l.Tree.File(path.Join(l.Unit.Module.Dir, lockName)); ok {
		return own.Mode() | 0o600
	}
	return 0o644
}

// PinFor adds an entry under the engine's own registry for each provider that is pinned only under the other's.
// Hashes do not carry over, as each registry has its own builds. Init drops the entries that the module does not use.
func PinFor(engine stack.EngineName, name string, lock []byte) ([]byte, error) {
	file, diags := module.Parse(name, lock)
	if diags.HasErrors() {
		return nil, diags
	}
	body, ok := file.Body.(*hclsyntax.Body)
	if !ok {
		return nil, diag.Errorf("Invalid lock file", "A lock file is not JSON.").At(diag.Pos{File: name})
	}
	pinned := map[string]bool{}
	for _, b := range body.Blocks {
		pinned[strings.Join(b.Labels, " ")] = true
	}
	out := append([]byte(nil), lock...)
	for _, b := range body.Blocks {
		provider, valid := provideraddr.ParseFull(strings.Join(b.Labels, " "))
		pin := b.Body.Attributes["version"]
		if b.Type != "provider" || pin == nil || !valid || provideraddr.RegistryOwner(provider) == "" {
			continue
		}
		twin := engine.Registry() + "/" + provideraddr.Short(provider)
		if !pinned[twin] {
			out = fmt.Appendf(out, "\nprovider %s {\n  version = %s\n}\n", quote(twin), pin.Expr.Range().SliceBytes(lock))
		}
	}
	return out, nil
}
