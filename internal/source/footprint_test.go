package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestOnlyCommitsThatMissAFootprintArePassedOver(t *testing.T) {
	top := gittest.NewRepo(t, map[string]string{
		"infra/db/main.tf": `module "m" { source = "../../modules/m" }
			locals { all = [file("../../data/read"), fileexists("../../data/later"), fileset("../../sets", "*.txt"), file("../../alias/file")] }`,
		"infra/db/linked": "-> ../../far/target", "infra/db/broken": "-> ../../far/missing", "alias": "-> real", "real/file": "", "far/target": "",
		"modules/m/main.tf": "", "data/read": "", "data/unread": "", "sets/a.txt": "", "infra/other/main.tf": "", "infra/plain/main.tf": "", "README": "",
	})
	reached := func(dir string) (Hash, Footprint) {
		id, footprint, err := Reached(t.Context(), filepath.Join(top, dir), Options{})
		gittest.Must(t, err)
		return id, footprint
	}
	const removed = "removed"
	commit := gittest.Git(t, top, "rev-parse", "HEAD")
	id, footprint := reached("infra/db")
	for _, c := range []struct {
		file, text string
		misses     bool
	}{
		{"far/missing", "now there", false},
		{"README", "edited", true},
		{"data/unread", "edited", true},
		{"docs/new.md", "new", true},
		{"infra/other/main.tf", "# edited", true},
		{"infra/db/notes", "new", false},
		{"modules/m/deep/file", "new", false},
		{"data/read", "edited", false},
		{"data/later", "new", false},
		{"data/later", removed, false},
		{"sets/b.txt", "new", false},
		{"real/file", "edited", false},
		{"far/target", "edited", false},
		{"infra/terrace.hcl", "# new", false},
		{"infra/terrace.hcl", "# edited", false},
		{"infra/main.tf", "# it makes those settings its own", false},
		{"policy/deep/a.rego", "new", false},
		{"policy/deep/policies.hcl", "new", false},
		{"policy/data.json", "{}", false},
		{".terraform-version", "1.9.0", false},
		{".gitattributes", "* text", false},
	} {
		if c.text == removed {
			gittest.Must(t, os.Remove(filepath.Join(top, c.file)))
		} else {
			gittest.Write(t, top, map[string]string{c.file: c.text})
		}
		earlier, was := commit, id
		commit = gittest.Commit(t, top, nil)
		misses := ChangesSince(t.Context(), top, earlier, commit).Miss(footprint)
		id, footprint = reached("infra/db")
		if misses != c.misses || misses && id != was {
			t.Errorf("%s set to %q: misses is %t, and the inputs are the same: %t", c.file, c.text, misses, id == was)
		}
	}
	_, footprint = reached("infra/plain")
	if ChangesSince(t.Context(), top, "0123456789012345678901234567890123456789", commit).Miss(footprint) {
		t.Error("a commit that the clone lacks was compared")
	}
}
