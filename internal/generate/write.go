package generate

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// Write replaces the stale outputs in the stack's folder, each in one step.
// It writes nothing if any of them would replace a file without the header, or lies outside the folder.
func Write(dir string, outputs []Output) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return diag.Errorf("Cannot open the folder", "%v.", err)
	}
	defer root.Close()
	var refusals diag.List
	for _, o := range outputs {
		if o.Stale() {
			refusals = append(refusals, diag.From(mayReplace(root, o.Name))...)
		}
	}
	if err := refusals.Err(); err != nil {
		return err
	}
	for _, o := range outputs {
		if !o.Stale() {
			continue
		}
		if err := replace(root, o.Name, o.Content); err != nil {
			return cannotWrite(o.Name, err)
		}
	}
	return nil
}

func cannotWrite(name string, err error) error {
	return diag.Errorf("Cannot write the generated file", "%v.", err).At(diag.Pos{File: name})
}

func mayReplace(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return cannotWrite(name, err)
	case !info.Mode().IsRegular():
		return diag.Errorf("Refusing to overwrite", "It is a link or a folder. Remove it, or choose another output.").At(diag.Pos{File: name})
	}
	raw, err := root.ReadFile(name)
	if err != nil {
		return cannotWrite(name, err)
	}
	if text, err := source.DecodeText(raw); err != nil || !hasHeader(text) {
		return diag.Errorf("Refusing to overwrite", "The file does not start with the generated-file header, so it may be someone's own work. Move or delete it, or choose another output.").At(diag.Pos{File: name, Line: 1})
	}
	return nil
}

func replace(root *os.Root, name, content string) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	// The engines skip a hidden file, should this one be left behind.
	draft := path.Join(path.Dir(name), ".terrace-"+rand.Text())
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }()
	if old, missing := root.Stat(name); missing == nil {
		err = f.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = f.WriteString(content)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}
