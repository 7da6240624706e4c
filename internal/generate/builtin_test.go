package generate

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the generated files in testdata and examples")

// Each folder is a stack whose generated file is the expected output.
func TestCommittedOutputs(t *testing.T) {
	for _, dir := range []string{"testdata/aws-nacl", "testdata/azure-nsg", "testdata/gcp-firewall", "../../examples/firewall"} {
		entries, err := os.ReadDir(dir)
		must(t, err)
		all := files{}
		for _, e := range entries {
			if !e.IsDir() {
				all[e.Name()] = contents(t, filepath.Join(dir, e.Name()))
			}
		}
		tree := source.FromMap(".", all)
		cfg, problems := config.Read(tree)
		outputs, diags := Render(t.Context(), tree, cfg)
		switch {
		case len(problems)+len(diags) > 0 || len(outputs) != 1:
			t.Errorf("%s: %v %v", dir, problems, diags)
		case *update:
			must(t, Write(dir, outputs))
		case outputs[0].Stale():
			t.Errorf("%s is stale; if that is meant, run the test with -update\n%s", dir, outputs[0].Diff())
		}
	}
}

// The AWS output is applied in full by the scripts of cmd/terrace.
func TestOutputsPassValidate(t *testing.T) {
	testenv.Long(t)
	for name, provider := range map[string]string{"azure-nsg": "azurerm", "gcp-firewall": "google"} {
		t.Run(name, func(t *testing.T) {
			testenv.Providers(t, provider)
			dir, env := t.TempDir(), testenv.Env(t)
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
			for _, args := range [][]string{{"fmt", "-check", "-diff"}, {"init"}, {"validate"}} {
				cmd := exec.CommandContext(t.Context(), testenv.Tool(t, "tofu"), append(args, "-no-color")...)
				cmd.Dir, cmd.Env = dir, env
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", args[0], err, out)
				}
			}
		})
	}
}
