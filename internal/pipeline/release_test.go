package pipeline

import (
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestAnUntrackedFileCountsForPromotionIfTheStackCanReadIt(t *testing.T) {
	const runs = `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "./scripts/deploy" }
}`
	for _, c := range []struct {
		name, code, file string
		counts           bool
	}{
		{"nothing reads it", `output "a" { value = file("${path.module}/a.tpl") }`, "handler.py", false},
		{"a variable is named like it", `output "a" { value = var.env }`, ".env", false},
		{"its kind is named", `output "a" { value = file("${var.name}.py") }`, "handler.py", true},
		{"the folder is listed", `output "a" { value = fileset(path.module, "handler*") }`, "handler.py", true},
		{"the folder is a value", `resource "docker_image" "a" { context = path.module }`, "handler.py", true},
		{"the folder is a dot", `resource "docker_image" "a" { context = "." }`, "handler.py", true},
		{"the name is computed", `output "a" { value = file("${path.module}/${var.name}") }`, "handler.py", true},
		{"a program may read it", runs, "handler.py", true},
		{"a program has no use for a log", runs, "apply.log", false},
		{"the program names it", runs, "hosts.txt", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			id := func(content string) source.Hash {
				tree := source.FromMap(".", map[string]string{"main.tf": c.code, "scripts/deploy": "cat hosts.txt", ".gitignore": ".env", c.file: content})
				if c.file == ".env" {
					tree.Snapshot.Ignored = []source.IgnoredFile{{Path: c.file}}
				}
				id, err := (&Pipeline{Options: Options{Dir: t.TempDir()}}).releaseID(t.Context(), tree)
				if err != nil {
					t.Fatal(err)
				}
				return id
			}
			if counts := id("one") != id("two"); counts != c.counts {
				t.Errorf("%s counts: %t, want %t", c.file, counts, c.counts)
			}
		})
	}
}
