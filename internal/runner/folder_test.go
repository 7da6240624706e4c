package runner

import (
	"os"
	"testing"

	"github.com/terrace/terrace/internal/spools"
)

func TestOnlyTheOwnerClearsAFolder(t *testing.T) {
	host, folder := newMemoryHost(t), t.TempDir()
	claim := func() *spools.Spool {
		spool, _, err := host.OpenSpool(spools.Ticket{Folder: folder})
		must(t, err)
		must(t, claimFolder(spool))
		return spool
	}
	earlier, later := claim(), claim()

	must(t, ReleaseFolder(earlier))
	if OwnsFolder(earlier) || !OwnsFolder(later) {
		t.Error("releasing the earlier step took the folder from the later one")
	}
	must(t, ReleaseFolder(later))
	for _, dir := range []string{earlier.Dir, later.Dir, ScratchOf(folder)} {
		if _, err := os.Stat(dir); !os.IsNotExist(err) {
			t.Errorf("%s is still there: %v", dir, err)
		}
	}
}
