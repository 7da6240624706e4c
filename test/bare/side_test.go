package bare

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// side is one copy of a repository, for the bare engine or for Terrace.
type side struct {
	t         *testing.T
	engine    string
	work, top string
	dir       string // the module's folder, from top
	env       []string
	log       bytes.Buffer
}

// sameCommits makes both sides' commits the same.
var sameCommits = []string{
	"GIT_AUTHOR_NAME=Developer", "GIT_AUTHOR_EMAIL=developer@example.com", "GIT_AUTHOR_DATE=2024-05-06T07:08:09Z",
	"GIT_COMMITTER_NAME=Developer", "GIT_COMMITTER_EMAIL=developer@example.com", "GIT_COMMITTER_DATE=2024-05-06T07:08:09Z",
}

// recorder stands before the engine on Terrace's PATH, and keeps the JSON of the plan that Terrace reads.
const recorder = `#!/bin/sh
[ "$1" = show ] || exec %[1]q "$@"
%[1]q "$@" > %[2]q || exit
exec cat %[2]q
`

func newSide(t *testing.T, engine string, module *txtar.Archive) *side {
	t.Helper()
	work := t.TempDir()
	s := &side{t: t, engine: engine, work: work, top: filepath.Join(work, "home", "dev", "code", "acme", "platform")}
	s.env = append(testenv.Env(t), sameCommits...)
	s.env = append(s.env, "WORK="+work, "TERRACE_CACHE="+s.outside("cache"), "TERRACE_ENGINE="+engine)

	rig.Must(t, os.Mkdir(s.outside("bin"), 0o755))
	rig.Must(t, os.WriteFile(s.outside("recorder"), fmt.Appendf(nil, recorder, testenv.Tool(t, engine), s.outside("plan.json")), 0o644))
	rig.Must(t, os.Symlink(testenv.Tool(t, "git-lfs"), s.outside("bin/git-lfs")))
	s.set("PATH=$WORK/bin:$PATH")

	rig.Must(t, os.MkdirAll(s.top, 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(s.top, "terrace.hcl"), []byte("checkov { enable = false }\n"), 0o644))
	rig.Must(t, txtar.Write(module, s.top))
	// A child writes the program: this process could hand an open file to a fork, and the program would be busy.
	s.shell(`install "$WORK/recorder" "$WORK/bin/` + engine + `"`)
	s.shell(`git init -q -b main && printf '.terraform\n.terraform.lock.hcl\n' > .git/info/exclude && git add -A && git commit -qm first`)
	return s
}

func (s *side) outside(name string) string { return filepath.Join(s.work, name) }

// set takes NAME=VALUE, where the value may use other variables.
func (s *side) set(pair string) {
	s.env = append(s.env, os.Expand(pair, func(name string) (value string) {
		for _, known := range s.env {
			if rest, ok := strings.CutPrefix(known, name+"="); ok {
				value = rest
			}
		}
		return value
	}))
}

func (s *side) shell(line string) {
	s.t.Helper()
	c := exec.CommandContext(s.t.Context(), "sh", "-ec", line)
	c.Dir, c.Env = s.top, s.env
	if out, err := c.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// try runs a program in the module's folder, and returns its standard output.
func (s *side) try(program string, args ...string) (out []byte, ok bool) {
	c := exec.CommandContext(s.t.Context(), program, args...)
	c.Dir, c.Env, c.Stderr = filepath.Join(s.top, s.dir), s.env, &s.log
	out, err := c.Output()
	fmt.Fprintf(&s.log, "$ %s: %v\n%.4000s\n", strings.Join(args, " "), err, out)
	return out, err == nil
}

func (s *side) must(program string, args ...string) []byte {
	s.t.Helper()
	out, ok := s.try(program, args...)
	if !ok {
		s.t.Fatal(s.log.String())
	}
	return out
}

// withEngine plans and applies as a person would. Its state lies outside the folder, as Terrace's does.
func (s *side) withEngine(destroy bool) (r result) {
	s.t.Helper()
	s.log.Reset()
	engine, plan, state := testenv.Tool(s.t, s.engine), s.outside("plan"), s.outside("bare.tfstate")
	s.must(engine, "init", "-input=false", "-no-color")
	_, ok := s.try(engine, "plan", "-input=false", "-no-color", "-state="+state, "-out="+plan, fmt.Sprint("-destroy=", destroy))
	if ok {
		r.Plan = s.planOf(s.must(engine, "show", "-json", plan))
		r.Actions = actionsIn(r.Plan)
		_, ok = s.try(engine, "apply", "-input=false", "-no-color", "-state="+state, plan)
	}
	raw, _ := os.ReadFile(state) // there is none after a failed first plan
	r.Failed, r.Files = !ok, s.files()
	s.readState(&r, raw)
	r.Outputs = outputsOf(r.State.Outputs)
	return r
}

func (s *side) withTerrace(destroy bool) (r result) {
	s.t.Helper()
	s.log.Reset()
	terrace, command := rig.Binary(s.t), "apply"
	if destroy {
		command = "destroy"
	}
	rig.Must(s.t, os.RemoveAll(s.outside("plan.json")))
	report, ok := s.try(terrace, command, "--auto-approve", "--json")
	r.Failed, r.Files, r.Actions = !ok, s.files(), s.reportedActions(report)
	if plan, err := os.ReadFile(s.outside("plan.json")); err == nil {
		r.Plan = s.planOf(plan)
	}
	state, _ := s.try(terrace, "state", "pull")
	s.readState(&r, state)
	r.Outputs = map[string]output{}
	if len(r.State.Outputs) > 0 {
		var shown struct{ Deployments map[string]map[string]output }
		s.decode(s.must(terrace, "output", "--json", "--show-sensitive"), &shown)
		r.Outputs = shown.Deployments["default"]
	}
	return r
}
