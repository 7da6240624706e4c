package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

var plugins = filepath.Join(pinned, "plugins", "registry.terraform.io")

// Providers skips the test, or fails it with CI=true, unless the mirror has each named provider, such as "azurerm".
func Providers(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(plugins, "hashicorp", name)); err != nil {
			missing(t, fmt.Errorf("the %s provider is not installed", name))
		}
	}
}

// mirror lays the pinned providers out in dir under both engines' registry names.
// The engines follow a link only at the platform's folder, so those above it are real.
func mirror(t testing.TB, dir string) string {
	t.Helper()
	must(t, os.Mkdir(dir, 0o755))
	packages, err := filepath.Glob(filepath.Join(plugins, "*", "*", "*", platform))
	must(t, err)
	for _, pkg := range packages {
		rel, err := filepath.Rel(plugins, pkg)
		must(t, err)
		for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
			link := filepath.Join(dir, host, rel)
			must(t, os.MkdirAll(filepath.Dir(link), 0o755))
			must(t, os.Symlink(pkg, link))
		}
	}
	return dir
}
