package notify

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

// card is a message put into words, which mail, Slack and Teams each lay out. None of its text has markup.
type card struct {
	Title, Lead string
	Tone        tone
	Facts       []fact
	Sections    []section
	Button, URL string
	Footer      string
}

type tone int

const (
	calm tone = iota
	caution
	alarm
)

type fact struct{ Name, Value string }

type section struct {
	Title  string
	Lines  []string
	Code   bool // addresses
	Danger bool
}

func (m Message) card() card {
	c := card{Button: "Open the run", URL: webURL(m.URL), Tone: caution}
	where := line(strings.Trim(m.Stack+" / "+m.Deployment, " /"))
	why, destroys, changes := "Why", "Planned to be destroyed", "Planned"
	switch {
	case m.Event == Waiting:
		c.Title, c.Lead, c.Button = where+" is waiting for approval", "Nothing more is applied until it is approved.", "Review the plan"
		why, destroys, changes = "Why it waits", "Will be destroyed", "Changes"
		if n := m.Changes.Destroys(); n > 0 {
			c.Title, c.Tone = where+" is waiting for approval to destroy "+report.Count(n, "resource"), alarm
		}
	case m.Event == Expired:
		c.Title, c.Lead = where+" expired while it was waiting", "The plans that were waiting have not been applied. Start a new run to plan again."
	case m.Event == Drift:
		c.Title, c.Lead = where+" has drifted", "The real resources differ from what was last applied. Nothing has been changed."
	case m.Event == Test:
		c.Title, c.Lead, c.Button, c.Tone = "A test from Terrace", "Notifications are working.", "Open Terrace", calm
	case m.Status == run.Blocked:
		c.Title, c.Lead, c.Tone = where+" is blocked", "A check or a policy forbids this plan, so it cannot be approved.", alarm
	case m.Status == run.Interrupted:
		c.Title, c.Lead, c.Tone = where+" was interrupted", "The run stopped before it finished. Before the next run, check the changes that are in doubt: they may or may not have been made.", alarm
	default:
		c.Title, c.Lead, c.Tone = where+" failed", "The run's page has the log, and says what was applied.", alarm
	}
	c.Facts = []fact{
		{changes, m.changes()}, {"Commit", line(fmt.Sprintf("%.8s %s", m.Commit, m.Subject))}, {"Started by", line(m.By)}, {"Run", line(m.Run)},
	}
	if !m.Expires.IsZero() {
		c.Facts = append(c.Facts, fact{"Expires", m.Expires.UTC().Format("Mon 2 Jan 2006, 15:04 UTC")})
	}
	c.Facts = slices.DeleteFunc(c.Facts, func(f fact) bool { return f.Value == "" })
	var instructions []string
	for text := range strings.Lines(clip(m.Instructions, maxInstructions)) {
		text = report.Line(text)
		if text != "" {
			instructions = append(instructions, text)
		}
	}
	if len(instructions) > maxItems {
		instructions = []string{strings.Join(instructions, " ")}
	}
	c.Sections = slices.DeleteFunc([]section{
		{Title: "Drifted", Lines: bounded(m.Drifted), Code: true},
		{Title: destroys, Lines: bounded(m.Destroys), Code: true, Danger: true},
		{Title: why, Lines: bounded(m.Reasons)},
		{Title: "Failed checks", Lines: bounded(m.FailedChecks), Code: true},
		{Title: "Warnings", Lines: bounded(m.Warnings)},
		{Title: "Instructions", Lines: instructions},
	}, func(s section) bool { return len(s.Lines) == 0 })
	return c
}

// changes lists a plan's counts, destroys first.
func (m Message) changes() string {
	var parts []string
	add := func(n int, verb string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, verb))
		}
	}
	c := m.Changes
	add(c.Delete, "delete")
	add(c.Replace, "replace")
	add(c.Forget, "forget")
	add(c.Unknown, "change in an unknown way")
	add(c.Create, "create")
	add(c.Update, "update")
	add(c.Import, "import")
	add(c.Move, "move")
	return strings.Join(parts, ", ")
}

// webURL returns a link if it is an http or https URL, and otherwise "".
func webURL(link string) string {
	u, err := url.Parse(link)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return ""
	}
	return u.String()
}
