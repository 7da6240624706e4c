// Package engine runs OpenTofu or Terraform commands for one unit, under a keeper. It takes its decisions from the
// engine's JSON. The few matches on the engine's prose are all in prose.go.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/redact"
)

// Session runs the engine commands of one step, one after another.
type Session struct {
	Binary  install.Binary
	Keeper  *keeper.Keeper
	Dir     string // the module's folder
	Env     []string
	Scratch string   // a private folder, cleared by the caller
	Private []string // other files that hold values in clear
	Hide    *redact.Redactor
	Values  Values
	// BackendOverride names the override file in Dir that points the engine at the keeper's http backend. It is "" if
	// the unit's state is in another backend.
	BackendOverride string
	// Confine is set if the module is not trusted.
	Confine *Confinement
	// Login is set on a server.
	Login Login
	// OnEvent is called as plan and apply make progress. It may be nil.
	OnEvent func(Event)
	// OnLine gets the lines that can be shown at once. It may be nil.
	OnLine func(Line)
	// Verified lists providers that the caller has checked against the configuration and the lock file, so that the
	// engine need not. Host needs every provider of the lock file to be here.
	Verified []providerhost.Provider
	// BuiltInOnly means that the unit is known to have no provider but the engine's own.
	BuiltInOnly bool
	// Board is the folder in which the provider hosts of all units share what they learn of a cloud's pace.
	Board string

	hosted   bool
	types    []string
	skip     []providerhost.Object         // what the present plan need not read
	ahead    func() *providerhost.Prefetch // what a plan of the whole unit may read early
	hasMeta  bool                          // the configuration may have a provider_meta block
	applying ApplyOptions                  // of the present apply
	report   *providerhost.Report          // of the last command
	log      strings.Builder
	outputs  []string
}

// Result is the outcome of one command.
type Result struct {
	Code int
	// Changes is set for a plan that has something to apply.
	Changes     bool
	Events      []Event
	Diagnostics []Diagnostic
	// NotRead counts the resources that a minimal refresh took from the state.
	NotRead int

	planned []plannedChange
}

// Failed reports whether the command did not succeed. Its diagnostics then hold an error.
func (r Result) Failed() bool { return r.Code != 0 }

func (r Result) hasError() bool {
	return slices.ContainsFunc(r.Diagnostics, func(d Diagnostic) bool { return d.Severity == diag.Error })
}

// Log returns the output of the commands so far, as text with secrets hidden.
func (s *Session) Log() string { return s.Hide.String(s.log.String()) }

// Note adds a line of Terrace's own to the log.
func (s *Session) Note(text string) { fmt.Fprintln(&s.log, text) }

func (s *Session) atLeast(tofu, terraform string) bool {
	want := terraform
	if s.Binary.Name == "tofu" {
		want = tofu
	}
	have, err := version.NewVersion(s.Binary.Version)
	return err == nil && have.Core().GreaterThanOrEqual(version.Must(version.NewVersion(want)))
}

func streamFiles(scratch, command string) (stdout, stderr string) {
	return filepath.Join(scratch, command+".out"), filepath.Join(scratch, command+".err")
}

func (s *Session) command(args []string) keeper.Command {
	c := keeper.Command{Path: s.Binary.Path, Args: args, Dir: s.Dir, Env: s.Env}
	c.Stdout, c.Stderr = streamFiles(s.Scratch, args[0])
	c.Cleanup = keeper.Cleanup{
		Remove:  slices.Concat(s.Private, s.outputs, []string{s.planFile(), s.stateFile(), s.valuesFile()}),
		Secrets: s.Hide.Secrets(),
	}
	s.outputs = append(s.outputs, c.Stdout, c.Stderr)
	s.useVerifiedProviders(&c)
	s.collectLessOften(&c)
	// Recovery reads what an apply did from its output, also if Terrace dies in a later command, such as state pull.
	applied, appliedErrors := streamFiles(s.Scratch, "apply")
	if slices.Contains(s.outputs, applied) {
		keepRedacted(&c.Cleanup, applied, appliedErrors)
	}
	return c
}

// keepRedacted has the keeper hide the secrets in some files, in place of removing them.
func keepRedacted(c *keeper.Cleanup, files ...string) {
	c.Redact = slices.Compact(slices.Sorted(slices.Values(append(c.Redact, files...))))
	c.Remove = slices.DeleteFunc(c.Remove, func(name string) bool { return slices.Contains(files, name) })
}

// stream runs a command whose output is messages, and reads them as they are written.
func (s *Session) stream(ctx context.Context, args ...string) (Result, error) {
	c := s.command(args)
	keepRedacted(&c.Cleanup, c.Stdout, c.Stderr)
	out, err := os.OpenFile(c.Stdout, os.O_RDONLY|os.O_CREATE, 0o600)
	if err == nil {
		defer func() { _ = out.Close() }()
		err = os.Truncate(c.Stdout, 0)
	}
	if err != nil {
		return Result{}, err
	}
	fmt.Fprintf(&s.log, "$ %s %s\n", s.Binary.Name, args[0])
	messages := &reader{log: &s.log, onEvent: s.OnEvent, onLine: s.OnLine}
	var exit keeper.Exit
	ended := make(chan error, 1)
	go func() {
		var err error
		exit, err = s.prepareAndRun(ctx, c)
		ended <- err
	}()
	for running := true; running; {
		select {
		case err = <-ended:
			running = false
		case <-time.After(50 * time.Millisecond):
		}
		_, _ = io.Copy(messages, out) // what is missed here is in the file for ReadApply
	}
	messages.flush()
	if args[0] == "plan" && exit.Code == 2 {
		messages.Changes, exit.Code = true, 0
	}
	return s.finishResult(messages.Result, c, exit, messages.prose.String()), err
}

// capture runs a command whose output is data, which stays out of the log.
func (s *Session) capture(ctx context.Context, args ...string) ([]byte, Result, error) {
	c := s.command(args)
	c.Cleanup.Remove = append(c.Cleanup.Remove, c.Stdout, c.Stderr)
	exit, err := s.prepareAndRun(ctx, c)
	if err != nil {
		return nil, Result{}, err
	}
	data, err := os.ReadFile(c.Stdout)
	return data, s.finishResult(Result{}, c, exit, ""), err
}

// finishResult makes sure that a failure has an error to show, even if the engine gave none as JSON.
func (s *Session) finishResult(r Result, c keeper.Command, exit keeper.Exit, prose string) Result {
	r.Code = exit.Code
	stderr, _ := os.ReadFile(c.Stderr)
	s.log.Write(stderr)
	s.recordHosting(c, exit)
	if !r.Failed() || r.hasError() {
		return r
	}
	// Secrets are hidden before the cut, which could split one.
	text := strings.TrimSpace(s.Hide.String(string(stderr)))
	if text == "" {
		text = strings.TrimSpace(s.Hide.String(prose))
	}
	const most = 4000
	if len(text) > most {
		text = "…" + strings.ToValidUTF8(text[len(text)-most:], "")
	}
	summary := fmt.Sprintf("%s %s failed with exit code %d", s.Binary.Name, c.Args[0], exit.Code)
	if exit.Code < 0 {
		summary = fmt.Sprintf("%s %s was killed", s.Binary.Name, c.Args[0])
	}
	r.Diagnostics = append(r.Diagnostics, Diagnostic{Diagnostic: diag.Errorf(summary, "%s", withOwnRemedies(text))})
	return r
}

// Attach runs any command on the terminal, and returns its exit code. The keeper must be Attached.
func (s *Session) Attach(ctx context.Context, args []string) (int, error) {
	c := s.command([]string{"exec"})
	c.Args, c.Attached = args, true
	exit, err := s.prepareAndRun(ctx, c)
	if err == nil && exit.Code < 0 {
		err = errors.New("the engine was killed")
	}
	return exit.Code, err
}
