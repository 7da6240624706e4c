package pipeline

import (
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Consent is what the person at the keyboard has agreed to before the gate is reached.
type Consent struct {
	Rule       stack.Auto // decides in place of the files' rules
	Approves   bool       // one approval for each deployment
	EveryRound bool       // and another each time that it returns to the gate
	Comment    string
	// Outdated names the deployments whose gate settings have changed since the run was planned. No rule approves those.
	Outdated []string
	// Seen approves the plans that the person has read in a run file, by deployment and digest.
	Seen map[string]string
}

// ParseConsent reads a value of --auto-approve.
func ParseConsent(autoApprove, comment string) (Consent, error) {
	consent := Consent{Comment: comment}
	switch auto := stack.Auto(autoApprove); auto {
	case "", "false":
	case "once", "true":
		consent.Approves = true
	case stack.AutoAll:
		consent.EveryRound = true
	case stack.AutoNoDestroy, stack.AutoCreateOnly:
		consent.Rule = auto
	default:
		return consent, diag.Errorf("Unknown value for --auto-approve", "It takes all, no-destroy or create-only, or no value.")
	}
	return consent, nil
}

// advanceApproval returns the approval that the person at the keyboard has given before the gate, or nil.
func (v *driver) advanceApproval(deployment string) *run.Approval {
	if digest := v.consent.Seen[deployment]; digest != "" {
		return &run.Approval{Comment: v.consent.Comment, Digest: digest}
	}
	if _, used := v.used.Load(deployment); v.consent.EveryRound || v.consent.Approves && !used {
		return &run.Approval{Comment: v.consent.Comment, Advance: true}
	}
	return nil
}

// consentOf returns the --auto-approve that a server's run was started with, unless it has been used.
// It does not count where the author alone may not approve.
func consentOf(t run.Trigger, d *run.Deployment) Consent {
	consent, err := ParseConsent(t.AutoApprove, t.Comment)
	if err != nil || d.Approval.Required > 1 || d.Approval.ExcludeAuthor {
		return Consent{}
	}
	consent.Approves = consent.Approves && len(d.Gate.Approvals) == 0
	return consent
}
