package rig

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
)

// Stock is the unchanged terraform or tofu on a person's machine, in one folder.
type Stock struct {
	T   testing.TB
	Dir string
	Env []string

	program string
}

// Host is the server's name in a cloud block or a module's address.
func (s *Server) Host() string {
	_, host, _ := strings.Cut(s.URL, "://")
	return host
}

// Stock returns an engine in a new folder, which trusts a TLS server and has a token for it, unless that is "".
func (s *Server) Stock(t testing.TB, engine, token string) *Stock {
	t.Helper()
	env := append(testenv.Env(t), "SSL_CERT_FILE="+s.certFile, "TF_CLI_ARGS=-no-color")
	if token != "" {
		env = append(env, "TF_TOKEN_"+strings.ReplaceAll(s.Host(), ".", "_")+"="+token)
	}
	return &Stock{T: t, Dir: t.TempDir(), Env: env, program: testenv.Tool(t, engine)}
}

// Write writes a file below the folder.
func (c *Stock) Write(name, text string) {
	c.T.Helper()
	path := filepath.Join(c.Dir, name)
	Must(c.T, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(c.T, os.WriteFile(path, []byte(text), 0o644))
}

// Command returns a command that has not started. It is killed if it hangs, or when the test ends.
func (c *Stock) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.T.Context(), patience)
	c.T.Cleanup(cancel)
	command := exec.CommandContext(ctx, c.program, args...)
	command.Dir, command.Env = c.Dir, c.Env
	return command
}

// Try runs a command with some input.
func (c *Stock) Try(stdin string, args ...string) Result {
	c.T.Helper()
	var stdout, stderr bytes.Buffer
	command := c.Command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		c.T.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its standard output.
func (c *Stock) Run(args ...string) string {
	c.T.Helper()
	result := c.Try("", args...)
	if result.Code != 0 {
		c.T.Fatalf("%s: exit code %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
