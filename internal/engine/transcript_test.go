package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/stack"
)

// outcomeOf returns what became of the one resource that an apply was to create, if the engine saved its state.
func outcomeOf(scratch, address string) change.Outcome {
	output := ReadApply(scratch)
	ending := Ending{HandedOver: true, Events: output.Events, Gaps: output.Gaps, Crashed: output.Crashed}
	return ending.Outcomes([]change.Resource{{Address: address, Action: change.Create}})[0].Outcome
}

func TestAnErrorIsAFailureOnlyIfACrashIsRuledOut(t *testing.T) {
	const (
		tested   = `"tofu": "1.11.5"`
		untested = `"tofu": "9.0.0"`
		reworded = "The provider went away"
	)
	for _, c := range []struct {
		name, version, resourceType, summary, detail string
		evidence                                     callEvidence
		want                                         change.Outcome
		assumed                                      bool
	}{
		{name: "an ordinary error", version: tested, summary: "AccessDenied", want: change.Failed},
		{name: "an ordinary error on Terraform", version: `"terraform": "1.15.5"`, summary: "AccessDenied", want: change.Failed},
		{name: "a crash", version: tested, summary: "Plugin did not respond", want: change.InDoubt},
		{name: "a cancelled call", version: tested, summary: "Request cancelled", want: change.InDoubt},
		{name: "a broken call", version: tested, summary: "Plugin error", want: change.InDoubt},
		{name: "a new summary that names the call", version: tested, summary: reworded, detail: "plugin6.(*GRPCProvider).ApplyResourceChange", want: change.InDoubt},
		{name: "new wording, and the host saw no answer", version: tested, summary: reworded, evidence: someUnanswered, want: change.InDoubt},
		{name: "new wording in a new engine", version: untested, summary: reworded, want: change.InDoubt, assumed: true},
		{name: "new wording in a prerelease", version: `"terraform": "1.16.0-beta1"`, summary: reworded, want: change.InDoubt, assumed: true},
		{name: "new wording in an engine that gives no version", version: `"other": "1.0.0"`, summary: reworded, want: change.InDoubt, assumed: true},
		{name: "evidence that was cut short", version: untested, summary: reworded, evidence: "answ", want: change.InDoubt, assumed: true},
		{name: "a new engine, and the host saw the answer", version: untested, summary: "AccessDenied", evidence: allAnswered, want: change.Failed},
		{name: "a new engine with the old wording", version: untested, summary: "AccessDenied", evidence: knownWording, want: change.Failed},
		{name: "a new engine, and no provider process", version: untested, resourceType: "terraform_data", summary: "Provisioner error", want: change.Failed},
		{name: "an answer that did not reach the engine", version: tested, summary: "Request cancelled", evidence: allAnswered, want: change.InDoubt},
	} {
		scratch := t.TempDir()
		hook := fmt.Sprintf(`"hook": {"resource": {"addr": "a.b", "resource_type": %q}, "action": "create"}`, c.resourceType)
		output := fmt.Sprintf(`{"type": "version", %s}
{"type": "apply_start", %[2]s}
{"type": "apply_errored", %[2]s}
{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": %q, "detail": %q}}
`, c.version, hook, c.summary, c.detail)
		stdout, _ := streamFiles(scratch, "apply")
		must(t, os.WriteFile(stdout, []byte(output), 0o600))
		if c.evidence != noEvidence {
			must(t, os.WriteFile(evidenceFile(scratch), []byte(c.evidence), 0o600))
		}
		got, assumed := outcomeOf(scratch, "a.b"), ReadApply(scratch).CrashAssumed
		if got != c.want || assumed != c.assumed {
			t.Errorf("%s: got %s, with a crash assumed %t; want %s and %t", c.name, got, assumed, c.want, c.assumed)
		}
	}
}

func TestCallEvidence(t *testing.T) {
	wording := strings.Join(unansweredSummaries, "\x00") + grpcClient
	for _, c := range []struct {
		name, program string
		report        *providerhost.Report
		want          callEvidence
	}{
		{"hosted", "", &providerhost.Report{}, allAnswered},
		{"hosted, with a crash", wording, &providerhost.Report{Unanswered: true}, someUnanswered},
		{"the same wording", wording, nil, knownWording},
		{"one summary reworded", strings.Replace(wording, "did not respond", "went away", 1), nil, noEvidence},
		{"a wrapper script", "#!/bin/sh\nexec tofu \"$@\"\n", nil, noEvidence},
	} {
		path := filepath.Join(t.TempDir(), "tofu")
		must(t, os.WriteFile(path, []byte(c.program), 0o600))
		s := &Session{Binary: install.Binary{Name: stack.Tofu, Version: "9.0.0", Path: path}, report: c.report}
		got := s.callEvidence()
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
