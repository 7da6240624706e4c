package checkov

import (
	"path/filepath"

	"github.com/terrace/terrace/internal/sandbox"
)

// rules returns what Checkov runs under, given a folder to read and one to write. They are nil with no sandbox.
func (p program) rules(read, write string) (*sandbox.Rules, error) {
	if p.sandbox == nil {
		return nil, nil
	}
	programs, paths := []string{p.path}, []string{read}
	if python := p.interpreter(); python != nil {
		programs = append(programs, python[0])
	}
	for _, program := range programs {
		target, err := filepath.EvalSymlinks(program)
		if err != nil {
			return nil, err
		}
		// A virtual environment's Python is a link, with libraries at both ends.
		// Do not allow the whole prefix: ~/.local holds many other things.
		for _, prefix := range []string{filepath.Dir(filepath.Dir(program)), filepath.Dir(filepath.Dir(target))} {
			paths = append(paths, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib64"), filepath.Join(prefix, "pyvenv.cfg"))
		}
		paths = append(paths, target)
	}
	return p.sandbox.Rules(paths, []string{write})
}
