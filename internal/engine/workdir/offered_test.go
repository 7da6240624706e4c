package workdir

import (
	"maps"
	"slices"
	"testing"
)

func TestFilesOfValuesAreWrittenOnlyForCodeThatNamesThem(t *testing.T) {
	s := specOf(t, map[string]string{
		"app/main.tf": `module "m" { source = "../child" }`, "app/README.md": "unread.json", "deploy.sh": "cat script.json",
		"child/main.tf": `locals { v = file("${path.root}/child.json") }`,
	}, nil)
	s.Unit.Files = map[string][]byte{"app/unread.json": []byte("1"), "app/script.json": []byte("2"), "app/child.json": []byte("3")}
	s.Unit.IfNamed = slices.Collect(maps.Keys(s.Unit.Files))
	d := At(t.TempDir())
	must(t, d.Build(s))
	write(t, d.Abs("app/"+modulesList), `{"Modules": [{"Key": "m", "Dir": "../child"}]}`)
	must(t, d.Initialized())
	wantFiles(t, d, map[string]string{"app/unread.json": "<missing>", "app/script.json": "2", "app/child.json": "3"})
	must(t, d.Clear())
	wantFiles(t, d, map[string]string{"app/script.json": "<missing>", "app/child.json": "<missing>"})
}
