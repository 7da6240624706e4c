// Package testenv gives tests the real programs that Terrace drives, and a hermetic environment to run them in.
// A missing program skips the test, or fails it with CI=true; `make tools` installs them all.
package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-version"
)

// Engines are the engines that a test should hold for.
var Engines = []string{"tofu", "terraform"}

// minimum is the oldest version of a program on PATH that the tests can use. scripts/tools.sh has the same floors.
var minimum = map[string]string{"tofu": "1.11", "terraform": "1.15", "checkov": "3.2", "actionlint": "1.7"}

// pinned is the environment that scripts/tools.sh installs. It is located before any test changes directory.
var pinned = filepath.Join(moduleRoot(), ".tools", "env")

func moduleRoot() string {
	dir, _ := os.Getwd()
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}

// Tool returns the path of a program: the pinned one, else the one on PATH if it runs and is new enough.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := find(name)
	if err != nil {
		missing(t, err)
	}
	return path
}

func missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%v; run `make tools`", err)
	}
	t.Skipf("%v; run `make tools`", err)
}

var lookups sync.Map // name -> func() (string, error), since asking Checkov for its version takes seconds

func find(name string) (string, error) {
	once, _ := lookups.LoadOrStore(name, sync.OnceValues(func() (string, error) { return locate(pinned, name) }))
	return once.(func() (string, error))()
}

func locate(env, name string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(env, "bin", name)); err == nil {
		return path, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is not installed", name)
	}
	switch floor, ok := minimum[name]; {
	case ok:
		err = atLeast(path, floor)
	case name == "moto_server": // it has no version flag, and a version manager's shim may have nothing behind it
		_, err = probe(path, "--help")
	}
	if err != nil {
		return "", err
	}
	return path, nil
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

func atLeast(path, floor string) error {
	out, err := probe(path, "--version")
	if err != nil {
		return err
	}
	got, err := version.NewVersion(string(versionNumber.Find(out)))
	if err != nil {
		return fmt.Errorf("%s does not print its version", path)
	}
	if got.LessThan(version.Must(version.NewVersion(floor))) {
		return fmt.Errorf("%s is version %s, and the tests need %s or newer", path, got, floor)
	}
	return nil
}

func probe(path, flag string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	// A program that lives on the real HOME would pass here and then fail under Env.
	home, err := os.MkdirTemp("", "testenv")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	cmd := exec.CommandContext(ctx, path, flag)
	cmd.Env = append(append(os.Environ(), "HOME="+home), offline...)
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, err)
	}
	return out, nil
}
