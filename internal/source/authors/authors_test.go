package authors

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv/gittest"
)

func TestAuthorsOfWhatAStackReads(t *testing.T) {
	library := gittest.NewRepo(t, map[string]string{"main.tf": ""})
	repo := gittest.NewRepo(t, map[string]string{
		"terrace.hcl": "", "shared/main.tf": "", "shared/old.tf": "", "data/gone.txt": "", "a.yaml": "", "other/main.tf": "",
		"stack/main.tf": `module "m" { source = "../shared" }
			module "l" { source = "../lib" }
			locals {
			  maybe = fileexists("${path.module}/../data/gone.txt")
			  some  = fileset("${path.module}/..", "*.yaml")
			}`,
	})
	gittest.Git(t, repo, "submodule", "-q", "add", library, "lib")
	gittest.Git(t, repo, "commit", "-qm", "Add the library")
	applied := gittest.Git(t, repo, "rev-parse", "HEAD")
	as := func(dir, who string, args ...string) {
		gittest.Git(t, dir, slices.Concat([]string{"-c", "user.email=" + who + "@Example.com"}, args)...)
	}
	commit := func(dir, who, file, message string) {
		if name, deleted := strings.CutPrefix(file, "-"); deleted {
			gittest.Must(t, os.Remove(filepath.Join(dir, name)))
		} else if file != "" {
			gittest.Write(t, dir, map[string]string{file: "# " + who})
		}
		gittest.Git(t, dir, "add", "-A")
		as(dir, who, "commit", "-qm", message)
	}
	commit(repo, "module", "shared/main.tf", "Squash\n\nCo-Authored-By: A Pair <pair@example.com>\n\nMore words.")
	commit(repo, "deleter", "-shared/old.tf", "Change")
	commit(repo, "file", "-data/gone.txt", "Change")
	commit(repo, "glob", "-a.yaml", "Change")
	commit(repo, "settings", "-terrace.hcl", "Change")
	commit(repo, "unrelated", "other/main.tf", "Change")
	commit(repo, "unrelated", "README", "Change")
	commit(filepath.Join(repo, "lib"), "library", "main.tf", "Change")
	commit(repo, "bumper", "", "Change")
	gittest.Git(t, repo, "checkout", "-qb", "topic")
	commit(repo, "topic", "stack/more.tf", "Change")
	gittest.Git(t, repo, "checkout", "-q", "-")
	as(repo, "merger", "merge", "-q", "--no-ff", "-m", "Merge", "topic")
	commit(repo, "head", "README", "Change")

	inputs, err := InputsOf(t.Context(), filepath.Join(repo, "stack"), source.Options{})
	gittest.Must(t, err)
	const since, ever = "bumper deleter file glob head library merger module pair settings topic", "bumper deleter file glob head library merger module pair settings tester topic"
	for base, want := range map[string]string{applied: since, "": ever, strings.Repeat("1", 40): ever, gittest.Git(t, repo, "rev-parse", "HEAD"): "head"} {
		authors, err := inputs.Authors(t.Context(), base)
		gittest.Must(t, err)
		if got := strings.ReplaceAll(strings.Join(authors, " "), "@example.com", ""); got != want {
			t.Errorf("since %q: %s\nwant %s", base, got, want)
		}
	}
}

func TestAuthorsOfWhatAStackReadBefore(t *testing.T) {
	type files = map[string]string
	calls := func(dir string) string { return `module "m" { source = "../` + dir + `" }` }
	const work = `resource "a" "by_alice" {}`
	for name, c := range map[string]struct {
		edited    string // by alice
		moves     [][2]string
		written   files // by bob, with the moves
		dir, left string
		merged    bool
	}{
		"renamed module":       {edited: "mod/a.tf", moves: [][2]string{{"mod", "shared"}}, written: files{"s/main.tf": calls("shared")}},
		"renamed in a merge":   {edited: "mod/a.tf", moves: [][2]string{{"mod", "shared"}}, written: files{"s/main.tf": calls("shared")}, merged: true},
		"copied and reworded":  {edited: "mod/a.tf", written: files{"s/main.tf": calls("copy"), "copy/all.tf": "# Other words"}},
		"module of a module":   {edited: "inner/a.tf", written: files{"s/main.tf": calls("copy"), "copy/all.tf": "# Other words"}},
		"file moved in":        {edited: "drafts/a.tf", moves: [][2]string{{"drafts/a.tf", "s/a.tf"}}},
		"renamed stack":        {edited: "s/a.tf", moves: [][2]string{{"s", "t"}}, dir: "t"},
		"copied stack":         {edited: "s/a.tf", written: files{"t/main.tf": "# Other words"}, dir: "t", left: "s"},
		"copied stack, module": {edited: "inner/a.tf", written: files{"t/main.tf": "# Other words"}, dir: "t", left: "s"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := gittest.NewRepo(t, files{"s/main.tf": calls("mod"), "mod/main.tf": calls("inner"), "inner/main.tf": "", "other/main.tf": ""})
			applied := gittest.Git(t, repo, "rev-parse", "HEAD")
			commit := func(who string, written files) {
				gittest.Write(t, repo, written)
				gittest.Git(t, repo, "add", "-A")
				gittest.Git(t, repo, "-c", "user.email="+who, "commit", "-qm", "Change")
			}
			commit("unrelated", files{"other/main.tf": calls("mod")})
			if c.merged {
				gittest.Git(t, repo, "checkout", "-qb", "topic")
			}
			commit("alice", files{c.edited: work})
			if c.merged {
				gittest.Git(t, repo, "checkout", "-q", "-")
				gittest.Git(t, repo, "merge", "-q", "--no-ff", "--no-commit", "topic")
			}
			for _, move := range c.moves {
				gittest.Git(t, repo, "mv", move[0], move[1])
			}
			commit("bob", c.written)

			inputs, err := InputsOf(t.Context(), filepath.Join(repo, cmp.Or(c.dir, "s")), source.Options{})
			gittest.Must(t, err)
			for since, want := range map[string]string{applied: "alice bob", gittest.Git(t, repo, "rev-parse", "HEAD"): "bob"} {
				authors, err := inputs.Authors(t.Context(), since, strings.Fields(c.left)...)
				gittest.Must(t, err)
				if got := strings.Join(authors, " "); got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
			if changed := gittest.Git(t, repo, "status", "--porcelain"); changed != "" {
				t.Errorf("the working tree changed: %s", changed)
			}
		})
	}
}
