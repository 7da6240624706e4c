package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/testenv"
)

// tenant is a stranger's stack on a server.
type tenant struct {
	Options
	t         *testing.T
	root, key string
	p         *Pipeline
}

func (*tenant) Changed(*run.Run)           {}
func (*tenant) Progress(addr.Unit, string) {}
func (*tenant) Notice(string)              {}

const (
	serverSecret = "the-servers-own-secret"
	noCheckov    = "checkov { enable = false }\n"
)

func newTenant(t *testing.T, engine string) *tenant {
	t.Helper()
	if err := sandbox.Available(); err != nil {
		t.Skip(err)
	}
	testenv.Tool(t, engine)
	testenv.Providers(t, "random", "local")
	n := &tenant{t: t, root: t.TempDir()}
	n.key = filepath.Join(n.root, "key")
	n.Options = Options{
		Dir: filepath.Join(n.root, "stack"), Cache: filepath.Join(n.root, "cache"), Env: sandbox.Environ(append(testenv.Env(t), "SERVER="+serverSecret), nil),
		By: "test", Engine: stack.EngineName(engine), Parallelism: 2, Observer: n,
	}
	n.Sandbox = &sandbox.Policy{Hidden: []string{n.key, n.Cache, filepath.Join(n.root, "store")}}
	n.write("key", serverSecret)
	n.write("stack/terrace.hcl", noCheckov)
	return n
}

func (n *tenant) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *tenant) write(name, text string) string {
	file := filepath.Join(n.root, name)
	n.must(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)))
	return file
}

// apply returns the run, and as text all that it says: errors, records, logs and outputs.
func (n *tenant) apply() (*run.Run, string) {
	if n.p == nil {
		s, err := store.Open(filepath.Join(n.root, "store"), "")
		n.must(err)
		k, err := s.Stack("", n.Dir)
		n.must(err)
		n.p, err = New(k, n.Options)
		n.must(err)
		n.t.Cleanup(func() { n.must(errors.Join(n.p.Close(), s.Close())) })
	}
	src, err := n.p.Loader.Snapshot(n.t.Context())
	if err == nil {
		err = n.p.Records.Sync(n.t.Context(), src, src.Stack.DeploymentNames()).Err()
	}
	var r *run.Run
	if err == nil {
		r, err = n.p.Start(n.t.Context(), src, src.Stack.DeploymentNames(), run.Request{Kind: run.KindApply, Mode: stack.Normal})
	}
	if err != nil {
		return nil, err.Error()
	}
	r, err = n.p.Drive(n.t.Context(), r.ID, Consent{EveryRound: true})
	n.must(err)
	record, err := json.Marshal(r)
	n.must(err)
	said := string(record)
	for _, u := range r.Deployments[0].Units {
		for _, d := range u.Diagnostics {
			said += "\n" + d.Error()
		}
		for _, log := range u.Logs {
			text, err := n.p.Store.Blob(log.Text)
			n.must(err)
			said += "\n" + string(text)
		}
	}
	outputs, _ := n.p.Eval.Outputs(r.Deployments[0].Name)
	return r, said + fmt.Sprintf("\n%#v", outputs)
}

func (n *tenant) applies() (*run.Run, string) {
	n.t.Helper()
	r, said := n.apply()
	if r == nil || r.Deployments[0].Status != run.Applied {
		n.t.Fatalf("not applied:\n%s", said)
	}
	return r, said
}

func (n *tenant) refuses(words ...string) {
	n.t.Helper()
	r, said := n.apply()
	for _, word := range words {
		if r != nil && r.Deployments[0].Status != run.Failed || !strings.Contains(said, word) {
			n.t.Fatalf("want a failure with %q:\n%s", word, said)
		}
	}
}

func TestSandboxKeepsTheServerFromAModule(t *testing.T) {
	for _, sandboxed := range []bool{true, false} {
		n := newTenant(t, "tofu")
		if !sandboxed {
			n.Sandbox, n.Env = nil, append(n.Env, "SERVER="+serverSecret)
		}
		other := n.write("cache/work/other/unit/tree/inputs", "theirs")
		n.write("stack/main.tf", fmt.Sprintf(`
output "reached" {
  value = [for name, file in { key = %q, environ = "/proc/%d/environ", other = %q } : "reached-${name}" if can(filebase64(file))]
}
resource "terraform_data" "x" {
  provisioner "local-exec" {
    command = "env; if echo >> %[3]s; then echo reached-write; fi; test -z $HOME || (touch $HOME/a && rm $(mktemp) && echo has-a-home)"
  }
}`, n.key, os.Getpid(), other))
		_, said := n.applies()
		for _, word := range []string{"reached-key", "reached-environ", "reached-other", ": reached-write", serverSecret} {
			if strings.Contains(said, word) == sandboxed {
				t.Errorf("sandboxed is %v, and so is finding %q:\n%s", sandboxed, word, said)
			}
		}
		if sandboxed && !strings.Contains(said, ": has-a-home") {
			t.Errorf("no home:\n%s", said)
		}
	}
}

func TestSandboxedRunIsHostedAndScanned(t *testing.T) {
	testenv.Tool(t, "checkov")
	for _, engine := range testenv.SomeEngines() {
		n := newTenant(t, engine)
		n.Providers = []string{"hashicorp/*"}
		n.write("stack/terrace.hcl", "checkov { enable = true }\n")
		n.write("stack/main.tf", `
resource "random_pet" "a" {}
resource "local_file" "b" {
  filename = "${path.module}/out/b"
  content  = random_pet.a.id
}`)
		r, said := n.applies()
		if strings.Count(said, "Terrace hosted the providers.") != 2 || r.Deployments[0].Scan.Status != run.Planned {
			t.Errorf("%s: want a scan, and a hosted plan and apply:\n%s", engine, said)
		}
	}
}

func TestStepLeavesNothingBehind(t *testing.T) {
	n := newTenant(t, "tofu")
	module := `resource "terraform_data" %q {
  provisioner "local-exec" { command = %q }
}`
	n.write("stack/main.tf", fmt.Sprintf(module, "a", "ln -s "+n.key+" errored.tfstate; ln -s "+n.key+" kept; "+
		"mkdir -p .terraform/providers; touch .terraform/providers/planted; "+
		"setsid sleep 60 >/dev/null 2>&1 & echo lingers=$!="))
	r, said := n.applies()
	_, pid, _ := strings.Cut(said, ": lingers=")
	pid, _, _ = strings.Cut(pid, "=")
	if _, err := os.Stat("/proc/" + pid); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("process %q outlived its step", pid)
	}
	history, err := n.p.Store.StateHistory(addr.Unit{Deployment: r.Deployments[0].Name, Component: addr.Main}, -1)
	n.must(err)
	for _, v := range history {
		if v.Content == source.HashOf([]byte(serverSecret)) {
			t.Error("the key was taken in as state")
		}
	}
	n.write("stack/main.tf", fmt.Sprintf(module, "b", "test ! -e .terraform/providers/planted && test ! -L kept"))
	n.applies()
}

func TestConfineRefuses(t *testing.T) {
	n := newTenant(t, "tofu")
	n.Providers = []string{"hashicorp/local"}
	outside := filepath.Dir(n.write("elsewhere/main.tf", ""))
	n.write("stack/child/main.tf", "\nresource \"random_pet\" \"a\" {}\n")
	n.write("stack/main.tf", `module "m" { source = "./child" }`)
	n.refuses("hashicorp/random is not allowed", "child/main.tf:2")
	for _, from := range []string{outside, "file://" + outside, "git::file://" + outside} {
		n.write("stack/main.tf", fmt.Sprintf(`module "m" { source = %q }`, from))
		n.refuses("outside the repository", "main.tf:1")
	}
	n.write("stack/main.tf", `output "a" { value = 1 }`)
	n.write("stack/terrace.hcl", noCheckov+"deployment \"d\" {\n  env = { LD_PRELOAD = \"x\", TF_CLI_CONFIG_FILE = \"y\" }\n}\n")
	n.refuses("cannot set LD_PRELOAD", "cannot set TF_CLI_CONFIG_FILE")
	n.write("stack/terrace.hcl", noCheckov+fmt.Sprintf("backend \"local\" {\n  config = { path = \"%s/${deployment}/${component}\" }\n}\n", outside))
	n.refuses("cannot use the local backend")
}

func TestCredentialsServeOnlyToFetch(t *testing.T) {
	const token = "a-token-for-modules"
	n := newTenant(t, "tofu")
	git, err := exec.LookPath("git")
	n.must(err)
	repo := filepath.Dir(n.write("served/module/main.tf", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "! (env; cat .terraform/modules/m/.git/config) | grep a-token-for" }
}`))
	for _, args := range []string{"init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm first"} {
		cmd := exec.Command(git, strings.Fields(args)...)
		cmd.Dir, cmd.Env = repo, n.Env
		n.must(cmd.Run())
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repo), "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	n.Credentials = []gitremote.Credential{{Host: server.URL, Token: token}}
	n.write("stack/main.tf", fmt.Sprintf(`module "m" { source = "git::%s/module" }`, server.URL))
	n.applies()
	n.must(filepath.WalkDir(n.Cache, func(name string, e fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(name); err == nil && e.Type().IsRegular() && strings.Contains(string(text), token) {
			t.Errorf("%s holds the token", name)
		}
		return err
	}))
}
