package source

import (
	"testing"
	"time"
)

func TestRoot(t *testing.T) {
	for place, want := range map[string]string{
		placeOf("/home/ci/work/acme/infra/repo"): "ci/work/acme/infra/repo",
		placeOf("/srv/my repo"):                  "_/_/_/srv/my repo",
		"":                                       "_/_/_/_/src",
		"../../../../etc":                        "_/_/_/_/src",
		"a/b":                                    "_/_/_/_/src",
	} {
		if got := (&Snapshot{Place: place}).Root(); got != want {
			t.Errorf("%q lies at %q, not %q", place, got, want)
		}
	}
}

func TestACheckoutKeepsTheTimesOfUnchangedFiles(t *testing.T) {
	checkout := func(edited Hash, before *Snapshot, now int64) *Snapshot {
		s := &Snapshot{
			Place:   placeOf("/var/cache/worker-2/tree/infra"),
			Files:   []File{{Path: "a/same", Hash: "1", Perm: 0o600, Modified: 77}, {Path: "b/edited", Hash: edited, Modified: 77}},
			Folders: []Folder{{Path: "a", Perm: 0o700, Modified: 77}, {Path: "b", Modified: 77}},
		}
		s.AsCheckout(before, time.Unix(0, now))
		return s
	}
	s := checkout("3", checkout("2", nil, 100), 200)
	if s.Files[0] != (File{Path: "a/same", Hash: "1", Modified: 100}) || s.Files[1].Modified != 200 {
		t.Errorf("files: %+v", s.Files)
	}
	if s.Folders[0] != (Folder{Path: "a", Modified: 100}) || s.Folders[1].Modified != 200 || s.Root() != "_/_/_/_/infra" {
		t.Errorf("folders: %+v at %s", s.Folders, s.Root())
	}
}
