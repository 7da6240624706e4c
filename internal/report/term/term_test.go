package term_test

import (
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/plantypes"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func render(t *testing.T, d change.Diff, st term.Style) string {
	t.Helper()
	var out strings.Builder
	if err := term.Diff(&out, d, st, "  "); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func golden(t *testing.T, name string, plan *change.Plan) {
	t.Helper()
	plain, colored := render(t, plan.Diff(nil), term.Style{}), render(t, plan.Diff(nil), term.Style{Color: true})
	if colored == plain || term.Clean(colored) != plain {
		t.Errorf("with colour, the text is\n%s", colored)
	}
	got, path := uuid.ReplaceAllString(plain, "ID"), filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(string(must(os.ReadFile(path))(t)), got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestDiffOfARealPlan(t *testing.T) {
	for _, name := range testenv.SomeEngines() {
		t.Run(name, func(t *testing.T) {
			testenv.Providers(t, "random")
			engine, dir, env := testenv.Tool(t, name), t.TempDir(), testenv.Env(t)
			run := func(config string, args ...string) []byte {
				if err := os.WriteFile(filepath.Join(dir, "main.tf"), must(os.ReadFile("testdata/"+config))(t), 0o600); err != nil {
					t.Fatal(err)
				}
				cmd := exec.CommandContext(t.Context(), engine, args...)
				cmd.Dir, cmd.Env, cmd.Stderr = dir, env, t.Output()
				return must(cmd.Output())(t)
			}
			run("before.tf", "init")
			run("before.tf", "apply", "-auto-approve")
			run("after.tf", "plan", "-out=plan")
			plan := must(change.Parse(run("after.tf", "show", "-json", "plan"), false))(t)
			file := must(os.ReadFile(filepath.Join(dir, "plan")))(t)
			plan.SetTypes(plantypes.Find(run("after.tf", "providers", "schema", "-json"), file, plan.Untyped(nil)))
			golden(t, "real.txt", plan)
		})
	}
}

func TestDiffOfRareChanges(t *testing.T) {
	golden(t, "rare.txt", must(change.Parse(must(os.ReadFile("testdata/rare.json"))(t), true))(t))
}

func TestDiffPrintsNothingForNothing(t *testing.T) {
	if got := render(t, change.Diff{}, term.Style{}); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestDiffKeepsAnActionFromANewerVersion(t *testing.T) {
	d := change.Diff{Resources: []change.ResourceDiff{{Resource: change.Resource{Address: "x.y", Action: "newer"}}}}
	if got := render(t, d, term.Style{}); !strings.Contains(got, "? x.y") {
		t.Errorf("got %q", got)
	}
}

func TestDiffReportsAFailedWrite(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := term.Diff(writer, change.Diff{Reads: []string{"data.x.y"}}, term.Style{}, ""); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"é\t日本\n👩\u200d🚀":          "é\t日本\n👩\u200d🚀",
		"\x1b[1;31mred\x1b[0m\r\n": "red\n",
		"safe\rrisky\b\x7f":        `safe\rrisky\b\x7f`,
		"\x1b[2J\x1b]0;title\a":    `\x1b[2J\x1b]0;title\a`,
		"\x1b\x1b[0m[2J":           `\x1b[2J`,
		"a\u202eb\u2066\u2028":     `a\u202eb\u2066\u2028`,
		"\u009b2J\x9b":             `\u009b2J\x9b`,
	} {
		if got := term.Clean(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
