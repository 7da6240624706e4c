// Package cloud tests a server with the stock terraform and tofu, over TLS on loopback.
package cloud

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"

	"github.com/terrace/terrace/internal/testenv"
)

// cloudBlock returns the settings that name one workspace of a server.
func cloudBlock(s *rig.Server, workspaces string) string {
	return fmt.Sprintf("terraform {\n  cloud {\n    hostname = %q\n    organization = \"any\"\n    workspaces { %s }\n  }\n}\n", s.Host(), workspaces)
}

// remoteBackend is cloudBlock for the older backend.
func remoteBackend(s *rig.Server, workspaces string) string {
	return strings.Replace(cloudBlock(s, workspaces), "cloud {", `backend "remote" {`, 1)
}

// cliDriven starts a server with a CLI-driven stack named web.
func cliDriven(t *testing.T) *rig.Server {
	s := rig.NewServer(t, rig.Options{TLS: true})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true}, nil)
	return s
}

// onEngines runs a test in parallel for each engine of this form of the tests.
func onEngines(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range testenv.SomeEngines() {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// ready returns an engine in a folder that is initialised for the workspace web, where the server runs the same engine.
func ready(t *testing.T, s *rig.Server, engine, token, code string) *rig.Stock {
	t.Helper()
	cli := s.Stock(t, engine, token)
	cli.Write("cloud.tf", cloudBlock(s, `name = "web"`))
	cli.Write("terrace.hcl", settingsFor(engine))
	cli.Write("main.tf", code)
	cli.Run("init")
	return cli
}

func settingsFor(engine string) string {
	return fmt.Sprintf("engine {\n  name = %q\n}\ncheckov {\n  enable = false\n}\n", engine)
}

// session is a command that is under way, with a person at its keyboard.
type session struct {
	t        *testing.T
	command  *exec.Cmd
	keyboard io.Writer
	screen   string // a file
}

func begin(t *testing.T, cli *rig.Stock, args ...string) *session {
	t.Helper()
	s := &session{t: t, command: cli.Command(args...), screen: filepath.Join(t.TempDir(), "screen")}
	screen, err := os.Create(s.screen)
	rig.Must(t, err)
	defer screen.Close()
	s.command.Stdout, s.command.Stderr = screen, screen
	s.keyboard, err = s.command.StdinPipe()
	rig.Must(t, err)
	rig.Must(t, s.command.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s printed:\n%s", args, s.printed())
		}
	})
	return s
}

func (s *session) printed() string {
	text, _ := os.ReadFile(s.screen)
	return string(text)
}

func (s *session) await(text string) {
	s.t.Helper()
	rig.Await(s.t, "it to print "+text, func() bool { return strings.Contains(s.printed(), text) })
}

func (s *session) answer(question, line string) {
	s.t.Helper()
	s.await(question)
	_, err := io.WriteString(s.keyboard, line+"\n")
	rig.Must(s.t, err)
}

func (s *session) end() rig.Result {
	_ = s.command.Wait() // the code says how it ended
	return rig.Result{Stdout: s.printed(), Code: s.command.ProcessState.ExitCode()}
}

// expect fails the test unless a command ended with a code, and printed some texts. Line breaks count as spaces.
func expect(t *testing.T, got rig.Result, code int, texts ...string) {
	t.Helper()
	printed := strings.Join(strings.Fields(strings.ReplaceAll(got.Stdout+got.Stderr, "│", "")), " ")
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Fatalf("it did not print %q:\n%s%s", text, got.Stdout, got.Stderr)
		}
	}
	if got.Code != code {
		t.Fatalf("the exit code is %d, want %d:\n%s%s", got.Code, code, got.Stdout, got.Stderr)
	}
}

// audited fails the test unless the audit record of web has some texts.
func audited(t *testing.T, s *rig.Server, texts ...string) {
	t.Helper()
	_, record := s.Try(http.MethodGet, "/audit?limit=500&stack=web", nil)
	for _, text := range texts {
		if !strings.Contains(string(record), text) {
			t.Errorf("the audit record lacks %q:\n%s", text, record)
		}
	}
}
