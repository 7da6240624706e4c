package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/terrace/terrace/internal/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"terrace": main}) }

func TestScripts(t *testing.T) {
	for _, engine := range testenv.Engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			testenv.Tool(t, engine)
			testscript.Run(t, testscript.Params{Files: scenarios(t, "testdata/script", engine), Setup: setUp(t, engine), Cmds: commands(t)})
		})
	}
}

// scenarios lists those of a folder for an engine. The short form leaves out the names that end in _long,
// and gives the second engine only those that end in _both. A name with _tofu tests what Terraform lacks.
func scenarios(t *testing.T, dir, engine string) []string {
	files, err := filepath.Glob(dir + "/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(files, func(name string) bool {
		if engine != "tofu" && strings.Contains(filepath.Base(name), "_tofu") {
			return true
		}
		return !testenv.All() && (strings.HasSuffix(name, "_long.txtar") || engine != testenv.Engines[0] && !strings.HasSuffix(name, "_both.txtar"))
	})
}

// setUp gives a script the real tools, and a home and a cache outside its folder.
// Checkov takes seconds to load, so it is on PATH only after the script's "use checkov".
func setUp(t *testing.T, engine string) func(*testscript.Env) error {
	return func(env *testscript.Env) error {
		self, _, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
		for _, entry := range testenv.Env(t) {
			name, value, _ := strings.Cut(entry, "=")
			env.Setenv(name, value)
		}
		env.Setenv("PATH", withoutCheckov(t, env.Getenv("PATH")))
		tools, _, _ := strings.Cut(env.Getenv("PATH"), string(os.PathListSeparator))
		repo, err := filepath.Abs("../..")
		for name, value := range map[string]string{
			"PATH": self + string(os.PathListSeparator) + env.Getenv("PATH"), "SELF": self, "TOOLS": tools, "REPO": repo,
			"ENGINE": engine, "TERRACE_ENGINE": engine, "TERRACE_USER": "tester", "TERRACE_CACHE": t.TempDir(), "TMPDIR": t.TempDir(),
			"MIRROR":          filepath.Join(filepath.Dir(env.Getenv("TF_CLI_CONFIG_FILE")), "mirror"),
			"OTHER_ENGINE":    map[string]string{"tofu": "terraform", "terraform": "tofu"}[engine],
			"GIT_AUTHOR_NAME": "tester", "GIT_AUTHOR_EMAIL": "tester@example.com",
			"GIT_COMMITTER_NAME": "tester", "GIT_COMMITTER_EMAIL": "tester@example.com",
		} {
			env.Setenv(name, value)
		}
		return err
	}
}

// withoutCheckov replaces each folder of a PATH that holds Checkov with links to its other programs.
func withoutCheckov(t *testing.T, path string) string {
	dirs := filepath.SplitList(path)
	for i, dir := range dirs {
		programs, _ := os.ReadDir(dir)
		others := slices.DeleteFunc(slices.Clone(programs), func(e os.DirEntry) bool { return e.Name() == "checkov" })
		if len(others) == len(programs) {
			continue
		}
		dirs[i] = t.TempDir()
		for _, program := range others {
			if err := os.Symlink(filepath.Join(dir, program.Name()), filepath.Join(dirs[i], program.Name())); err != nil {
				t.Fatal(err)
			}
		}
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}
