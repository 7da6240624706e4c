package web

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/secret"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// Messages are written once, for the command line, the API and the pages, and many end with a command to type. Here a page
// puts a link in place of each command that it has a page for. Any other command stays, since it is then the only remedy.

// subject is what a page's messages are about.
type subject struct {
	stack *service.Stack // nil if they are about none
	who   *auth.Principal
	// fileLink returns the address of a place in the files, or "". It may be nil.
	fileLink func(diag.Pos) string
}

// phrase is a piece of a message, which may be a link.
type phrase struct{ Text, Link string }

// problem is a diagnostic as a page shows it.
type problem struct {
	diag.Diagnostic
	Phrases  []phrase // of its detail
	FileLink string
}

// Explain returns diagnostics with the page's remedies.
func (s subject) Explain(list diag.List) (problems []problem) {
	for _, d := range list {
		problems = append(problems, problem{d, s.Phrases(cmp.Or(formRemedy(d.Code), d.Detail)), s.FileLink(d.Pos)})
	}
	return problems
}

// FileLink returns the address of a place in the files, or "".
func (s subject) FileLink(pos diag.Pos) string {
	if s.fileLink == nil {
		return ""
	}
	return s.fileLink(pos)
}

// formRemedy returns the detail of an error that is about a flag on the command line, and about a field here.
func formRemedy(code diag.Code) string {
	return map[diag.Code]string{
		secret.InvalidName:        "Use letters, digits, underscores and dashes, as in db_password. The value goes in its own field.",
		secret.InvalidValue:       "Type or paste the value. Encode binary data as base64 first.",
		compose.ComponentNeeded:   "Name it in the field In the components.",
		compose.ComponentUnwanted: "Empty the field In the components, or give addresses to target or to replace.",
	}[code]
}

// remedies finds a command at the end of a line, or the name of a setting.
var remedies = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(,? with: |: +)terrace (.+)$|the stack's secrets|ask its operator|allow hooks`)
})

// Phrases splits a message into text, and links to where its remedies are.
func (s subject) Phrases(text string) (phrases []phrase) {
	done := 0
	for _, at := range remedies().FindAllStringSubmatchIndex(text, -1) {
		lead, to := "", s.setting(text[at[0]:at[1]])
		if at[2] >= 0 {
			lead, to = ". ", s.pageFor(strings.Fields(text[at[4]:at[5]]))
			if text[at[2]] == ':' {
				lead = ": "
			}
		}
		if to.Text != "" {
			phrases, done = append(phrases, phrase{Text: text[done:at[0]] + lead}, to), at[1]
		}
	}
	return append(phrases, phrase{Text: text[done:]})
}

// setting links the words for a setting to its page, if the caller may open that.
func (s subject) setting(words string) phrase {
	switch {
	case words == "the stack's secrets" && s.served():
		return phrase{words, stackPath(s.stack.Name) + "/secrets"}
	case words == "ask its operator" && s.who.Admin():
		return phrase{words, "/admin/limits"}
	case words == "allow hooks" && s.who.Admin():
		return phrase{words, "/admin/hooks"}
	}
	return phrase{}
}

// served reports whether the messages are about a stack that the server runs. For any other, the command line is the way.
func (s subject) served() bool { return s.stack != nil && !s.stack.Local && !s.stack.IsRepository() }

// pageFor returns the link that does what a command does, or the zero phrase. One that the caller may not follow names who may.
func (s subject) pageFor(args []string) phrase {
	if !s.served() || len(args) == 0 {
		return phrase{}
	}
	name := s.stack.Name
	has := func(flag string) bool { return slices.Contains(args, flag) }
	is := func(command string) bool { return strings.HasPrefix(strings.Join(args, " ")+" ", command+" ") }
	to := func(allowed bool, role, label, path string) phrase {
		if !allowed {
			return phrase{Text: "Ask " + role + "."}
		}
		return phrase{label, path}
	}
	plans := s.who.CanSome(auth.Plan, name)
	switch {
	case (is("show") || is("apply")) && len(args) == 2 && !strings.HasPrefix(args[1], "-"):
		return phrase{"Open run " + args[1], runPath(args[1])}
	case (is("apply") || is("plan")) && s.stack.CLIDriven:
		return phrase{Text: "Run terraform " + args[0] + " in the code's folder."}
	case is("apply") || is("plan"):
		return to(plans, "a planner", "Go to Start a run", stackPath(name)+"/start")
	case is("drift") || is("destroy") && !has("-c"):
		return to(plans, "a planner", "Go to Start a run", link(stackPath(name)+"/start", "kind", args[0]))
	case is("runs"):
		return phrase{"Go to Runs", stackPath(name) + "/runs"}
	case is("state history"):
		return phrase{"Go to State", stackPath(name) + "/state"}
	case is("secret set") && has("--varset"):
		return to(s.who.Admin(), "an administrator", "Go to Variable sets", varsetsPath)
	case is("secret set"):
		return phrase{"Go to Secrets", stackPath(name) + "/secrets"}
	case is("stack set") && slices.Contains(args, name), is("stack rm"):
		return to(s.who.Can(auth.Manage, name, ""), "an administrator", "Go to Settings", stackPath(name)+"/settings")
	}
	return phrase{}
}
