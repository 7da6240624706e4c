// Package notify tells people about runs, by mail and by webhook.
// It sends once and says whether a retry could help. Queueing and retrying are up to the caller.
package notify

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Event is why a message is sent.
type Event string

// The events.
const (
	Waiting Event = "waiting"
	Failed  Event = "failed" // also interrupted and blocked; Message.Status says which
	Expired Event = "expired"
	Drift   Event = "drift"
	Test    Event = "test"
)

// Events are those that a webhook can choose among.
var Events = []Event{Waiting, Failed, Expired, Drift}

// Message is one notification. Users rely on its JSON, so only add to it. It holds no attribute values.
type Message struct {
	ID           string        `json:"id"` // the same for every try
	Event        Event         `json:"event"`
	Status       run.Status    `json:"status,omitempty"`
	Stack        string        `json:"stack,omitempty"`
	Deployment   string        `json:"deployment,omitempty"`
	Run          string        `json:"run,omitempty"`
	Subject      string        `json:"subject,omitempty"` // the commit's
	Commit       string        `json:"commit,omitempty"`
	By           string        `json:"by,omitempty"`
	URL          string        `json:"url,omitempty"`
	Instructions string        `json:"instructions,omitempty"`
	Changes      change.Counts `json:"changes"`
	Destroys     []string      `json:"destroys,omitempty"`
	Reasons      []string      `json:"reasons,omitempty"`
	Drifted      []string      `json:"drifted,omitempty"`
	FailedChecks []string      `json:"failed_checks,omitempty"`
	Warnings     []string      `json:"warnings,omitempty"` // the engine's
	Expires      time.Time     `json:"expires,omitzero"`
	At           time.Time     `json:"at"`
}

// These keep a message within what Slack takes in a block and Teams in a card.
const (
	maxItems        = 12
	maxLine         = 220
	maxInstructions = 1500
)

// About describes a deployment's part of a run, or with a nil d, the run's own failure. The caller gives it its ID.
func About(event Event, stack string, r *run.Run, d *run.Deployment, url string) Message {
	if d == nil {
		d = &run.Deployment{Status: run.Failed}
	}
	m := Message{
		Event: event, Status: d.Status, Stack: stack, Deployment: d.Name, Run: r.ID, URL: url,
		Subject: line(r.Commit.Subject), Commit: r.Commit.ID, By: line(r.By), Changes: d.Counts(), At: d.Ended.UTC(),
	}
	if d.Ended.IsZero() {
		m.At = time.Now().UTC()
	}
	destroys, drifted := addresses(d)
	var reasons []string
	if d.Reason != "" {
		reasons = append(reasons, d.Reason)
	}
	switch {
	case event == Waiting:
		m.Expires, m.Instructions = d.Gate.Deadline.UTC(), clip(strings.TrimSpace(d.Approval.Instructions), maxInstructions)
		reasons = append(reasons, d.Gate.Reasons...)
	case event == Drift:
		m.Drifted = bounded(drifted)
	case d.Status == run.Blocked:
		reasons = append(reasons, d.Gate.Reasons...)
	case event == Failed:
		for _, problem := range report.Problems(r, []*run.Deployment{d}).Only(diag.Error) {
			problem.Detail = "" // the engine quotes values there
			reasons = append(reasons, problem.Error())
		}
	}
	m.Destroys, m.Reasons = bounded(destroys), bounded(reasons)
	m.FailedChecks, m.Warnings = bounded(report.FailedCheckLines(d, report.Line)), bounded(report.WarningLines([]*run.Deployment{d}, report.Line))
	return m
}

// addresses lists what a deployment's plans destroy, and what they find to differ from the last apply.
func addresses(d *run.Deployment) (destroys, drifted []string) {
	for _, u := range d.AllUnits() {
		prefix := ""
		if len(d.Units) > 1 {
			prefix = string(u.Addr) + ": "
		}
		s := u.Summary()
		for _, address := range s.Drifted {
			drifted = append(drifted, prefix+address)
		}
		for _, res := range s.Resources {
			if d.Mode != stack.RefreshOnly {
				drifted = append(drifted, prefix+res.Address)
			}
			if res.Action.Destroys() {
				destroys = append(destroys, fmt.Sprintf("%s%s (%s)", prefix, res.Address, res.Action))
			}
		}
	}
	return destroys, drifted
}

// bounded returns at most maxItems short lines, the last of which counts what is left out.
func bounded(items []string) []string {
	var out []string
	for i, item := range items {
		if i == maxItems-1 && len(items) > maxItems {
			return append(out, fmt.Sprintf("and %d more", len(items)-i))
		}
		out = append(out, line(item))
	}
	return out
}

func line(text string) string { return clip(report.Line(text), maxLine) }

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent reports whether sending the same message again cannot succeed.
func Permanent(err error) bool { return errors.As(err, new(permanent)) }
