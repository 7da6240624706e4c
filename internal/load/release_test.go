package load

import (
	"testing"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestAnUntrackedFileCountsForPromotionIfTheStackCanReadIt(t *testing.T) {
	const runs = `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "./scripts/deploy" }
}
`
	loader := newLoader(t, Options{})
	for _, c := range []struct {
		name, code, file string
		watch, counts    bool
	}{
		{"nothing reads it", `output "a" { value = file("${path.module}/a.tpl") }`, "handler.py", false, false},
		{"a variable is named like it", `output "a" { value = var.env }`, ".env", false, false},
		{"its kind is named", `output "a" { value = file("${var.name}.py") }`, "handler.py", false, true},
		{"the folder is listed", `output "a" { value = fileset(path.module, "handler*") }`, "handler.py", false, true},
		{"the listing leaves it out", `output "a" { value = fileset(path.module, "handler*") }`, "apply.log", false, false},
		{"the folder is a value", `resource "docker_image" "a" { context = path.module }`, "handler.py", false, true},
		{"the folder is a dot", `resource "docker_image" "a" { context = "." }`, "handler.py", false, true},
		{"the name is computed", `output "a" { value = file("${path.module}/${var.name}") }`, "handler.py", false, true},
		{"a program may read anything", runs, "apply.log", false, true},
		{"the stack writes it", runs + `resource "local_file" "a" { filename = "kubeconfig" }`, "kubeconfig", false, false},
		{"with watch a program may read its own folder", runs, "hosts.txt", true, true},
		{"with watch no ending is exempt", runs, "policy.xml", true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			id := func(content string) source.Hash {
				tree := source.FromMap(".", map[string]string{"main.tf": c.code, "scripts/deploy": "cat hosts.txt", ".gitignore": ".env", c.file: content})
				if c.file == ".env" {
					tree.Snapshot.Ignored = []source.IgnoredFile{{Path: c.file}}
				}
				src := &Source{Tree: tree, Stack: &stack.Stack{}}
				if c.watch {
					src.Stack.Watch = &filedeps.Watch{}
				}
				release, _, err := loader.Release(t.Context(), src)
				if err != nil {
					t.Fatal(err)
				}
				return release.ID()
			}
			if counts := id("one") != id("two"); counts != c.counts {
				t.Errorf("%s counts: %t, want %t", c.file, counts, c.counts)
			}
		})
	}
}

func TestChangedFilesNameOnlyWhatIsKnownToDiffer(t *testing.T) {
	before := source.FromMap("app", map[string]string{"app/same": "", "app/edited": "1", "gone": ""})
	now := source.FromMap("app", map[string]string{"app/same": "", "app/edited": "2", "app/new": ""})
	for whole, want := range map[bool]string{true: "../gone, edited, new", false: "../gone, edited"} {
		if got := changedFiles(now, before.Snapshot.Files, now.Snapshot.Files, whole); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
