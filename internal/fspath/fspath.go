// Package fspath answers simple questions about file paths.
package fspath

import (
	"os"
	"path/filepath"
	"strings"
)

const separator = string(filepath.Separator)

// Within reports whether p is dir or is below it. Both must be clean, absolute paths. It does not follow links.
func Within(dir, p string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return ok && (rest == "" || strings.HasPrefix(rest, separator) || strings.HasSuffix(dir, separator))
}

// WithinSlash is Within for clean paths with forward slashes that start at the same root, such as a snapshot's.
// The root itself is ".".
func WithinSlash(dir, p string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// Relative returns the path that leads from one folder to another path, with forward slashes.
// If there is no such path, as between two Windows drives, it returns the second path.
func Relative(from, to string) string {
	rel, err := filepath.Rel(from, to)
	if err != nil {
		return filepath.ToSlash(to)
	}
	return filepath.ToSlash(rel)
}

// Real resolves the symbolic links in p. If the end of p does not exist, it resolves the part that does.
func Real(p string) string {
	resolved, err := filepath.EvalSymlinks(p)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(p)
	if parent == p {
		return p
	}
	return filepath.Join(Real(parent), filepath.Base(p))
}

// IsDir reports whether p is a folder, or a link to one.
func IsDir(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}

// Exists reports whether anything is at p. A broken link counts.
func Exists(p string) bool {
	_, err := os.Lstat(p)
	return err == nil
}
