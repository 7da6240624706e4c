package source

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSettingsAboveStopAtWhatIsNoProject(t *testing.T) {
	for _, limit := range []string{"home", "shared folder", "repository"} {
		t.Run(limit, func(t *testing.T) {
			top := t.TempDir()
			for name, text := range map[string]string{
				"terrace.hcl": "", "p/terrace.hcl": `checkov { baseline = "known" }`, "p/known": "", "p/policy/a.rego": "", "p/notes": "", "p/s/main.tf": "",
			} {
				file := filepath.Join(top, name)
				if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
					t.Fatal(err)
				}
				if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			var err error
			switch limit {
			case "home":
				t.Setenv("HOME", top)
			case "shared folder":
				err = os.Chmod(top, 0o777|os.ModeSticky)
			default:
				_, err = git(t.Context(), filepath.Join(top, "p"), "init", "-q")
			}
			if err != nil {
				t.Fatal(err)
			}
			blobs := &Memory{}
			snap, err := Take(t.Context(), filepath.Join(top, "p", "s"), blobs, Options{})
			if err != nil {
				t.Fatal(err)
			}
			settings, err := Settings(t.Context(), filepath.Join(top, "p", "s"))
			if err != nil {
				t.Fatal(err)
			}
			for name, want := range map[string][2]bool{
				"../terrace.hcl": {true, true}, "../../terrace.hcl": {}, "../known": {true}, "../policy/a.rego": {true}, "../notes": {limit == "repository"},
			} {
				_, inSnapshot := NewTree(snap, blobs).File(name)
				if _, inSettings := settings.File(name); want != [2]bool{inSnapshot, inSettings} {
					t.Errorf("%s: in the snapshot %t, in the settings %t", name, inSnapshot, inSettings)
				}
			}
		})
	}
}
