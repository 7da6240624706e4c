package docs

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// session says where a page's reader is assumed to start.
type session struct {
	page   string
	tools  []string
	files  string // a folder of the checkout, which is copied
	into   string // where it goes in the reader's folder
	before string // what has happened there
	bucket string // one that exists, in moto
}

var sessions = []session{
	{page: "README.md", files: "examples/shop", into: "examples/shop"},
	{page: "docs/start/getting-started.md"},
	{page: "docs/start/folder-per-environment.md", files: "test/docs/testdata/environments", bucket: "acme-state", before: `
		for folder in envs/dev envs/prd; do
			tofu -chdir=$folder init
			tofu -chdir=$folder apply -auto-approve
			rm -r $folder/.terraform
		done`},
	{page: "docs/start/from-terragrunt.md", tools: []string{"terragrunt"}, files: "test/docs/testdata/terragrunt"},
	{page: "docs/start/leaving.md", files: "examples/stack-local", before: "terrace apply -d development"},
	{page: "docs/start/from-hcp.md", tools: []string{"terraform"}, files: "test/docs/testdata/hcp", before: `
		echo correct-horse >password.txt
		terraform apply -auto-approve -var replicas=3 -var db_password=correct-horse
		mv terraform.tfstate prd.tfstate
		printf 'terraform {\n cloud {\n organization = "acme"\n workspaces { name = "shop-prd" }\n }\n}\n' >cloud.tf`},
	{page: "docs/start/from-atlantis.md", files: "test/docs/testdata/atlantis", bucket: "acme-state", before: `
		tofu init
		tofu workspace new prd
		tofu apply -auto-approve -var-file env/prd.tfvars
		rm -r .terraform`},
}

func TestSessions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the sessions are written for bash")
	}
	for _, s := range sessions {
		t.Run(filepath.Base(s.page), func(t *testing.T) {
			if s.bucket != "" || slices.Contains(s.tools, "terragrunt") { // the scenarios have the same ground, with the same slow programs
				testenv.Long(t)
			}
			t.Parallel()
			s.run(t)
		})
	}
}

func (s session) run(t *testing.T) {
	p := readPage(t, s.page)
	steps := p.steps()
	if !slices.ContainsFunc(steps, func(s step) bool { return len(s.shown) > 0 }) {
		t.Fatalf("%s shows no command with its output", s.page)
	}
	if s.before != "" {
		steps = slices.Insert(steps, 0, step{command: "(set -e\n" + s.before + "\n)"})
	}
	// One shell, so that cd and export last. Each step leaves its output and exit code in files.
	results := t.TempDir()
	var script strings.Builder
	for i, st := range steps {
		fmt.Fprintf(&script, "{\n%s\n} >\"$1/%d.out\" 2>&1\ncode=$?\necho -n $code >\"$1/%[2]d.code\"\n[ $code = %d ] || exit 0\n", st.command, i, st.exit)
	}
	shell := exec.CommandContext(t.Context(), "bash", "-c", script.String(), "bash", results)
	shell.Env, shell.Dir = s.environment(t), s.folder(t)
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("bash: %v\n%s", err, out)
	}
	for i, st := range steps {
		read := func(kind string) string {
			content, err := os.ReadFile(filepath.Join(results, strconv.Itoa(i)+kind))
			rig.Must(t, err)
			return string(content)
		}
		output := read(".out")
		if code := read(".code"); code != strconv.Itoa(st.exit) {
			t.Fatalf("%s: %s\nexits %s, not %d:\n%s", p.at(st.line), st.command, code, st.exit, output)
		}
		if len(st.shown) > 0 && !shows(st.shown, output) {
			t.Errorf("%s: %s\nprints something else:\n%s", p.at(st.line), st.command, output)
		}
	}
}

func (s session) folder(t *testing.T) string {
	above := t.TempDir()
	dir := filepath.Join(above, "work")
	rig.Must(t, os.Mkdir(dir, 0o755))
	if s.files != "" {
		rig.Must(t, os.CopyFS(filepath.Join(dir, s.into), os.DirFS(inRoot(s.files))))
		rig.Must(t, os.RemoveAll(filepath.Join(dir, s.into, ".terrace"))) // left by whoever tried the example
	}
	if testenv.All() {
		testenv.Tool(t, "checkov")
	} else { // it takes seconds to load
		rig.Must(t, os.WriteFile(filepath.Join(above, "terrace.hcl"), []byte("checkov { enable = false }\n"), 0o644))
	}
	return dir
}

func (s session) environment(t *testing.T) []string {
	bin := t.TempDir()
	rig.Must(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "terrace")))
	for _, name := range append([]string{"tofu"}, s.tools...) {
		rig.Must(t, os.Symlink(testenv.Tool(t, name), filepath.Join(bin, name)))
	}
	env := append(testenv.Env(t), "TERRACE_USER=you")
	for i, entry := range env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			env[i] = "PATH=" + bin + string(os.PathListSeparator) + path
		}
	}
	if s.bucket == "" {
		return env
	}
	moto := testenv.Moto(t)
	create, err := http.NewRequestWithContext(t.Context(), http.MethodPut, moto+"/"+s.bucket, nil)
	rig.Must(t, err)
	answer, err := http.DefaultClient.Do(create)
	rig.Must(t, err)
	rig.Must(t, answer.Body.Close())
	return append(env, "AWS_ENDPOINT_URL="+moto, "AWS_ENDPOINT_URL_S3="+moto, "AWS_ENDPOINT_URL_STS="+moto, "AWS_ENDPOINT_URL_IAM="+moto,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
}
