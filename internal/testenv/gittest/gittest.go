// Package gittest builds small git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Write writes files below dir. A content of "-> target" makes a link.
func Write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		p := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(p), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			Must(t, os.Symlink(target, p))
		} else {
			Must(t, os.WriteFile(p, []byte(content), 0o644))
		}
	}
	return dir
}

// Must stops the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Git runs git without the machine's settings, and returns its output.
func Git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Tester", "-c", "user.email=tester@example.com", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// NewRepo makes a repository with one commit of the files.
func NewRepo(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := Write(t, t.TempDir(), files)
	Git(t, dir, "init", "-q")
	Git(t, dir, "add", "-A")
	Git(t, dir, "commit", "-qm", "Add a café")
	return dir
}

// Commit writes files, commits all changes, and returns the new commit.
func Commit(t *testing.T, dir string, files map[string]string, options ...string) string {
	t.Helper()
	Git(t, Write(t, dir, files), "add", "-A")
	Git(t, dir, append([]string{"commit", "-qm", "Change"}, options...)...)
	return Git(t, dir, "rev-parse", "HEAD")
}

// Content returns the text of a file; "" if it cannot be read.
func Content(dir, name string) string {
	raw, _ := os.ReadFile(filepath.Join(dir, name))
	return string(raw)
}

// WantError checks that an error contains some text, and not the password that tests use.
func WantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}
