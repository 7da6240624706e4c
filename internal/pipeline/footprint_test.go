package pipeline

import (
	"maps"
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestFootprint(t *testing.T) {
	for text, want := range map[string][]string{
		`x = 1`:                        {"a/main.tf"},
		`x = file("${path.module}/x")`: {"a/main.tf"},
		`source = "../lib"`:            {"../data/deep.json", "a/main.tf", "lib/main.tf"},
		`x = file("${path.module}/../user-${var.x}")`: {"a/main.tf", "user-one.txt"},
		`x = file(var.path)`:                          nil,
		`x = file("/etc/motd")`:                       nil,
		`x = "${path.module}/../${var.name}"`:         nil,
		`x = "${path.module}/.."`:                     nil,
		`x = "${dirname(path.module)}/other.txt"`:     nil,
	} {
		fp, err := footprintOf(source.FromMap("stack", map[string]string{
			"stack/a/main.tf": text, "stack/lib/main.tf": `x = file("${path.module}/../../data/deep.json")`,
			"stack/user-one.txt": "", "stack/other.txt": "", "data/deep.json": "{}", "data/unread.json": "{}",
		}), "a")
		if got := slices.Sorted(maps.Keys(fp.files)); err != nil || fp.open != (want == nil) || !fp.open && !slices.Equal(got, want) {
			t.Errorf("%s: got %v, open %t, %v", text, got, fp.open, err)
		}
	}
}
