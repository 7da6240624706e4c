package source

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAuthorsOfWhatAStackReads(t *testing.T) {
	library := committed(t, map[string]string{"main.tf": ""})
	repo := committed(t, map[string]string{
		"terrace.hcl": "", "shared/main.tf": "", "shared/old.tf": "", "data/gone.txt": "", "a.yaml": "", "other/main.tf": "",
		"stack/main.tf": `module "m" { source = "../shared" }
			module "l" { source = "../lib" }
			locals {
			  maybe = fileexists("${path.module}/../data/gone.txt")
			  some  = fileexists("${path.module}/../${var.name}.yaml")
			}`,
	})
	runGit(t, repo, "submodule", "-q", "add", library, "lib")
	runGit(t, repo, "commit", "-qm", "Add the library")
	applied := runGit(t, repo, "rev-parse", "HEAD")
	as := func(dir, who string, args ...string) {
		runGit(t, dir, slices.Concat([]string{"-c", "user.email=" + who + "@Example.com"}, args)...)
	}
	commit := func(dir, who, file, message string) {
		if name, deleted := strings.CutPrefix(file, "-"); deleted {
			must(t, os.Remove(filepath.Join(dir, name)))
		} else if file != "" {
			lay(t, dir, map[string]string{file: "# " + who})
		}
		runGit(t, dir, "add", "-A")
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
	runGit(t, repo, "checkout", "-qb", "topic")
	commit(repo, "topic", "stack/more.tf", "Change")
	runGit(t, repo, "checkout", "-q", "-")
	as(repo, "merger", "merge", "-q", "--no-ff", "-m", "Merge", "topic")
	commit(repo, "head", "README", "Change")

	inputs, err := InputsOf(t.Context(), filepath.Join(repo, "stack"))
	must(t, err)
	const since, ever = "bumper deleter file glob head library merger module pair settings topic", "bumper deleter file glob head library merger module pair settings tester topic"
	for base, want := range map[string]string{applied: since, "": ever, strings.Repeat("1", 40): ever, runGit(t, repo, "rev-parse", "HEAD"): "head"} {
		authors, err := inputs.Authors(t.Context(), base)
		must(t, err)
		if got := strings.ReplaceAll(strings.Join(authors, " "), "@example.com", ""); got != want {
			t.Errorf("since %q: %s\nwant %s", base, got, want)
		}
	}
}
