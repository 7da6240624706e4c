package workdir

import (
	"path/filepath"
	"strings"
)

// ModuleFolders returns the folder of each installed module, from the root module's, by the names of the calls that lead to it.
func (d *Dir) ModuleFolders() map[string]string {
	folders := map[string]string{}
	for _, m := range listedIn(d.modules()) {
		if !filepath.IsAbs(m.Dir) {
			folders[m.Key] = filepath.ToSlash(m.Dir)
		}
	}
	return folders
}

// Unpinned returns the address of a remote module whose source may give different code later, or "" if there is none.
func (d *Dir) Unpinned() string {
	for _, m := range stampIn(d.modules()).Downloads {
		if !m.Pinned {
			address, _, _ := strings.Cut(m.Call, " ")
			return address
		}
	}
	return ""
}
