package source

import (
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestAStateIsTakenOnlyIfItIsTrackedAndRead(t *testing.T) {
	for code, want := range map[string][]string{
		`output "o" { value = 1 }`:                                {"app/main.tf"},
		`output "o" { value = file("../net/terraform.tfstate") }`: {"app/main.tf", "net/terraform.tfstate"},
		`output "o" { value = fileset("../net", "*") }`:           {"app/main.tf", "net/terraform.tfstate"},
		`output "o" { value = fileset(".", "**") }`:               {"app/main.tf", "app/old.tfstate"},
		`data "external" "e" {}`:                                  {"app/main.tf", "app/old.tfstate", "net/terraform.tfstate"},
	} {
		repo := gittest.NewRepo(t, map[string]string{
			"app/main.tf": code, "app/old.tfstate": "", "app/terraform.tfstate": "", "app/errored.tfstate": "",
			"app/terraform.tfstate.d/a/terraform.tfstate": "", "net/terraform.tfstate": "",
		})
		gittest.Write(t, repo, map[string]string{"net/untracked.tfstate": "", "net/terraform.tfstate": "edited"})
		tree := take(t, filepath.Join(repo, "app"), Options{})
		wantPaths(t, tree, "app", want...)
		if _, held := tree.File("../net/terraform.tfstate"); held != tree.Snapshot.Commit.Dirty || len(tree.Snapshot.Ignored) > 0 {
			t.Errorf("%s: dirty is %t; ignored: %v", code, tree.Snapshot.Commit.Dirty, tree.Snapshot.Ignored)
		}
	}
}
