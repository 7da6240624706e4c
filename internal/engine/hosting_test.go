package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/engine/providerhost/toytest"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == keeper.Arg {
		os.Exit(keeper.Main())
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSession returns a session in a folder that holds some files. It does not know the engine's version.
func newSession(t *testing.T, name string, files map[string]string) *Session {
	dir, spool := t.TempDir(), t.TempDir()
	for file, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
	}
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	k, err := keeper.Start(keeper.Config{Spool: spool, Recipient: identity.Recipient().String()})
	must(t, err)
	t.Cleanup(k.Close)
	return &Session{
		Binary: install.Binary{Name: stack.EngineName(name), Path: testenv.Tool(t, name)},
		Keeper: k, Dir: dir, Scratch: spool, Env: testenv.Env(t), Hide: redact.New(),
	}
}

const requireToy = `terraform {
  required_providers { toy = { source = "example.com/test/toy" } }
}
`

// initWithToy runs init with the toy provider on offer, and lets the session host it.
func initWithToy(t *testing.T, s *Session, program string) Result {
	mirror := t.TempDir()
	release := filepath.Join(mirror, toytest.Address, "1.0.0")
	must(t, os.MkdirAll(release, 0o700))
	must(t, os.Symlink(filepath.Dir(program), filepath.Join(release, toytest.Platform)))
	s.Binary.Version = "1.11.0" // new enough for init -json
	r, err := s.Init(t.Context(), InitOptions{Env: []string{"TF_CLI_ARGS_init=-plugin-dir=" + mirror}})
	must(t, err)
	s.Binary.Version = ""
	s.Verified = []providerhost.Provider{{Address: toytest.Address, Program: program, Schemas: t.TempDir()}}
	return r
}

// toySession returns an initialised session whose state has a toy_other that its configuration lacks.
func toySession(t *testing.T, name, program string) *Session {
	s := newSession(t, name, map[string]string{
		"main.tf": requireToy + `resource "toy_thing" "a" {}`,
		"terraform.tfstate": `{"version": 4, "serial": 1, "lineage": "l", "resources": [{"mode": "managed", "type": "toy_other", "name": "b",
			"provider": "provider[\"example.com/test/toy\"]", "instances": [{"attributes": {"maker": "m"}}]}]}`,
	})
	r := initWithToy(t, s, program)
	if r.Failed() {
		t.Fatal(r.Diagnostics)
	}
	return s
}

func TestAMissingSchemaFallsBack(t *testing.T) {
	program := toytest.Build(t)
	for _, name := range testenv.SomeEngines() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := toySession(t, name, program)
			for what, c := range map[string]struct {
				types, targets []string
				hosted         bool
			}{
				"nothing missing":             {[]string{"toy_thing", "toy_other"}, nil, true},
				"missing from configuration":  {[]string{"toy_other"}, nil, false},
				"missing from state":          {[]string{"toy_thing"}, nil, false},
				"missing outside the targets": {[]string{"toy_thing"}, []string{"toy_thing.a"}, false},
			} {
				s.Host(c.types)
				r, err := s.Plan(t.Context(), PlanOptions{Mode: stack.Normal, Targets: c.targets})
				if err != nil || r.Failed() {
					t.Errorf("%s: %v, %v", what, err, r.Diagnostics)
				}
				if _, planJSON, r, err := s.SavedPlan(t.Context()); err != nil || !strings.Contains(string(planJSON), "toy_other.b") {
					t.Errorf("%s: show: %v, %v", what, err, r.Diagnostics)
				}
				if _, hosted := s.Hosted(); hosted != c.hosted {
					t.Errorf("%s: hosted is %t", what, hosted)
				}
			}
		})
	}
}
