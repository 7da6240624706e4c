package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source/lfs"
)

// Packages lists the remote modules' packages that the engine has installed.
func (d *Dir) Packages() (packages []lfs.Download) {
	all := listedIn(d.modules())
	for _, m := range all {
		dir := filepath.Join(d.modules(), m.Key)
		if m.Key == "" || !filepath.IsLocal(m.Key) || !isFolder(dir) {
			continue
		}
		p := lfs.Download{Dir: dir, Name: addressOf(m.Key)}
		for _, inner := range all {
			if module := filepath.Join(d.Module(), inner.Dir); module == dir || strings.HasPrefix(module, dir+string(filepath.Separator)) {
				p.Modules = append(p.Modules, module)
			}
		}
		packages = append(packages, p)
	}
	return packages
}

// LostClones returns the folder of installed modules, if a package that may have been a git clone has no .git, and else "".
// That is so after RestoreModules.
func (d *Dir) LostClones() string {
	lost := func(m listed) bool {
		_, err := os.Lstat(filepath.Join(d.modules(), m.Key, ".git"))
		return err != nil && (strings.HasPrefix(m.Source, "git::") || m.Version != "")
	}
	if slices.ContainsFunc(listedIn(d.modules()), lost) {
		return d.modules()
	}
	return ""
}
