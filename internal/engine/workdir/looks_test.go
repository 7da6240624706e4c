package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/source"
)

func TestTheCopyLooksLikeTheSource(t *testing.T) {
	s := specOf(t, map[string]string{"app/key": "k", "app/main.tf": ""}, nil)
	snap, d := s.Tree.Snapshot, At(t.TempDir())
	snap.Place = "_/_/srv/acme/infra"
	for _, year := range []int{2020, 2021, 2021} {
		at := time.Date(year, time.March, 1, 0, 0, 0, 0, time.UTC)
		snap.Files[0].Perm, snap.Files[0].Modified = 0o600, at.UnixNano()
		snap.Folders = []source.Folder{{Path: "app", Modified: at.UnixNano()}, {Path: "app/empty", Perm: 0o700, Modified: at.UnixNano()}}
		must(t, d.Build(s))
		for name, mode := range map[string]fs.FileMode{"app": 0o755, "app/key": 0o600, "app/empty": 0o700} {
			info, err := os.Stat(d.Abs(name))
			must(t, err)
			if !info.ModTime().Equal(at) || info.Mode().Perm() != mode && runtime.GOOS != "windows" {
				t.Errorf("%d: %s has mode %v and time %v", year, name, info.Mode(), info.ModTime())
			}
		}
		write(t, d.Abs("app/empty/left"), "by a step")
	}
	if !strings.HasSuffix(filepath.ToSlash(d.Module()), "/srv/acme/infra/app") {
		t.Errorf("the module is in %s", d.Module())
	}
}
