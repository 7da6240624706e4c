package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check/sarif"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Limits on what a hook reports. A run is stored whole after each step, so what it keeps must stay small.
const (
	maxReportFile  = 64 << 20
	maxSummary     = 16 << 10
	maxFindings    = 500
	maxFindingText = 1000
	maxErrorOutput = 4000
)

// hookReport is what one hook printed and wrote. Its secrets are not hidden yet.
type hookReport struct {
	hook    stack.Hook
	started time.Time
	took    time.Duration
	// failure is the end of a sentence that starts with the hook, or "" if it passed. onFailure is what that does to the run.
	failure   string
	onFailure stack.OnFailure

	output, summary string
	findings        []change.Finding // the gravest first
}

// read adds the files that the hook wrote into the folder exchange.
func (r *hookReport) read(s *Session, exchange string) {
	content, err := readReportFile(filepath.Join(exchange, hookFiles()[summaryVariable]))
	if err == nil {
		content, err = source.DecodeText(content)
	}
	r.summary = string(content)
	r.failIfUnreadable("summary", err)

	content, err = readReportFile(filepath.Join(exchange, hookFiles()[sarifVariable]))
	// A shell leaves an empty file for a tool that fails at once, and that failure says more.
	if err == nil && (len(content) > 0 || r.failure == "") {
		r.findings, err = sarif.Read(content)
	}
	r.failIfUnreadable("SARIF", err)
	for i := range r.findings {
		f := &r.findings[i]
		f.Source, f.ID = change.Hook, strings.TrimSuffix(r.hook.Name+"/"+f.ID, "/")
		if f.File == "" {
			f.Pos = r.hook.Pos
		} else {
			f.Pos = s.Folder.Locate(diag.Diagnostic{Pos: f.Pos}).Pos
		}
	}
	levels := []change.Level{change.Deny, change.Warn, change.Note}
	slices.SortStableFunc(r.findings, func(a, b change.Finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	if r.hook.When == stack.AfterApply && r.failure == "" && len(r.findings) > 0 && r.findings[0].Level == change.Deny {
		r.failure = "reported an error" // it is too late to block
	}
}

// failIfUnreadable makes a file that cannot be read a failure which no person can approve, since it may hide a denial.
func (r *hookReport) failIfUnreadable(what string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	if r.failure != "" {
		r.failure += ", and "
	}
	r.failure += fmt.Sprintf("wrote a %s file that cannot be read: %v", what, err)
	if r.onFailure == stack.HoldRun {
		r.onFailure = stack.FailRun
	}
}

// readReportFile follows no link, since Terrace can read files that a confined hook cannot.
func readReportFile(name string) ([]byte, error) {
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxReportFile:
		return nil, fmt.Errorf("it is larger than %d MiB", maxReportFile>>20)
	}
	return os.ReadFile(name)
}

// result is the report as the run keeps it. A failure that holds or blocks the run becomes a finding, at the place of the
// gravest one that the hook reported.
func (r *hookReport) result(hide func(string) string) run.HookResult {
	res := run.HookResult{Name: r.hook.Name, When: r.hook.When, Failure: hide(r.failure), Summary: cut(strings.Trim(hide(r.summary), "\r\n"), maxSummary)}
	for _, f := range r.findings[:min(len(r.findings), maxFindings)] {
		f.ID, f.Message, f.File = cut(hide(f.ID), maxFindingText), cut(hide(f.Message), maxFindingText), cut(hide(f.File), maxFindingText)
		res.Findings = append(res.Findings, f)
	}
	own := change.Finding{Source: change.Terrace, ID: "hook", Pos: r.hook.Pos}
	if len(r.findings) > maxFindings {
		own.Level = r.findings[maxFindings].Level
		own.Message = fmt.Sprintf("the hook %s has %d more findings", r.hook.Name, len(r.findings)-maxFindings)
		res.Findings = append(res.Findings, own)
	}
	if r.failure == "" || r.onFailure == stack.FailRun {
		return res
	}
	own.Level = map[stack.OnFailure]change.Level{stack.HoldRun: change.Warn, stack.BlockRun: change.Deny}[r.onFailure]
	own.Message = "the hook " + r.hook.Name + " " + res.Failure
	if len(res.Findings) > 0 {
		own.Pos = res.Findings[0].Pos
	}
	res.Findings = slices.Insert(res.Findings, 0, own)
	return res
}

// diagnostic is the error for a failure that fails the run.
func (r *hookReport) diagnostic(hide func(string) string) diag.Diagnostic {
	detail := "It " + hide(r.failure) + "."
	switch r.hook.When {
	case stack.BeforeApply:
		detail += " The plan was not applied."
	case stack.AfterApply:
		detail += " The changes are applied and the state is saved."
	}
	output := strings.TrimSpace(hide(r.output)) // before the cut, which could split a secret
	if len(output) > maxErrorOutput {
		output = "…" + strings.ToValidUTF8(output[len(output)-maxErrorOutput:], "")
	}
	return diag.Errorf("The hook "+r.hook.Name+" failed", "%s", strings.TrimSpace(detail+"\n"+output)).At(r.hook.Pos)
}

func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

var colorCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;:]*m`) })

// hookRedactor returns a function that hides the unit's secrets in a hook's text. A script prints its environment more
// readily than an engine does, so the variables that look like credentials are hidden too.
func (s *Session) hookRedactor() func(string) string {
	hide := redact.New(s.Target.Hide.Secrets()...)
	for name, text := range engine.Variables(s.Engine.Env) {
		const shortest = 8 // anything shorter is a switch, such as "true"
		if len(text) >= shortest && redact.LooksLikeCredential(name, text) {
			hide.Add(text)
		}
	}
	// A colour code within a secret would keep it from being found.
	return func(text string) string {
		return strings.ToValidUTF8(hide.String(colorCodes().ReplaceAllString(text, "")), "\uFFFD")
	}
}
