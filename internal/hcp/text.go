package hcp

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/report"
)

// Print writes the result for a person. What the plans found comes last.
func (r *Result) Print(p report.Printer) {
	r.printNotes(p)
	r.printFiles(p)
	r.printSecrets(p)
	r.printWorkspaces(p)
	r.printSummary(p)
}

func (r *Result) printNotes(p report.Printer) {
	if len(r.NotCarried) > 0 {
		p.Linef("%s\n", p.Bold("Not carried over, or not exactly"))
	}
	for _, k := range kinds {
		var subjects []string
		details := map[string][]string{}
		for _, n := range r.NotCarried {
			if n.Kind == k.name {
				subjects, details[n.Subject] = append(subjects, n.Subject), append(details[n.Subject], n.Detail)
			}
		}
		var rows [][]string
		for _, subject := range slices.Compact(subjects) {
			rows = append(rows, []string{report.Line(subject), report.Line(strings.Join(details[subject], "; "))})
		}
		if len(rows) > 0 {
			p.Linef("  %s. %s", k.title, p.Dim(k.remedy))
			p.Table("    ", rows)
			p.Linef("")
		}
	}
}

func (r *Result) printFiles(p report.Printer) {
	if len(r.Files) == 0 {
		return
	}
	p.Linef("%s\n", p.Bold("Files to commit"))
	var rows [][]string
	own := 0
	for _, f := range r.Files {
		switch {
		case f.Status == FileKept && f.InCheckout:
			rows = append(rows, []string{report.Line(f.Path), p.Yellow("is yours, and was kept: merge the one from " + report.Line(r.dir) + " into it")})
		case f.Status == FileKept:
			rows = append(rows, []string{report.Line(f.Path), p.Yellow("differs, and was kept: delete it to have it written again")})
		case f.Status == FileWritten && f.InCheckout:
			rows = append(rows, []string{report.Line(f.Path), r.tense("written", "would be written")})
		case !f.InCheckout:
			own++
		}
	}
	p.Linef("  %s %s %s, by repository and branch.", report.Line(r.dir), r.tense("has", "would get"), report.Count(own, "file"))
	if !slices.ContainsFunc(r.Files, func(f File) bool { return f.InCheckout }) {
		p.Linef("  To have them written into your checkouts too, add --checkout DIR.")
	}
	p.Table("  ", rows)
	p.Linef("")
}

// tense chooses the words for what was done, or for a dry run.
func (r *Result) tense(done, dry string) string {
	if r.DryRun {
		return dry
	}
	return done
}

func (r *Result) printSecrets(p report.Printer) {
	if len(r.Secrets) == 0 {
		return
	}
	p.Linef("%s\n", p.Bold("Secrets to enter again"))
	for _, s := range r.Secrets {
		var remarks []string
		if s.FromSet != "" {
			remarks = append(remarks, "from the set "+s.FromSet)
		}
		if s.HCL {
			remarks = append(remarks, "HCL, so its variable needs a type")
		}
		line := report.Line(s.Command)
		if len(remarks) > 0 {
			line += p.Dim("  # " + report.Line(strings.Join(remarks, "; ")))
		}
		p.Linef("  %s", line)
	}
	p.Linef("")
}

func (r *Result) printWorkspaces(p report.Printer) {
	rows := [][]string{{"WORKSPACE", "STACK", r.tense("STATES COPIED", "STATES TO COPY"), "PLAN"}}
	for _, w := range r.Workspaces {
		words := report.Line(w.Plan.words())
		switch {
		case len(w.Errors) > 0 || w.Plan.Status == PlanFailed:
			words = p.Red("✗ " + words)
		case w.Plan.verified():
			words = p.Green("✓ " + words)
		default:
			words = p.Yellow("● " + words)
		}
		rows = append(rows, []string{report.Line(w.Name), report.Line(w.Stack), strconv.Itoa(w.StateVersions), words})
	}
	p.Table("", rows)
	p.Linef("")
}

func (p Plan) words() string {
	var words string
	switch p.Status {
	case NoChanges:
		words = "no changes"
	case HasChanges:
		words = "has changes"
		if n := p.Changes.Destroys(); n > 0 {
			words += ", and destroys " + report.Count(n, "resource")
		}
	case PlanFailed:
		words = p.Reason
	case NotPlanned:
		return "not planned: " + p.Reason
	}
	if p.BranchRefused != "" {
		words += " in its last configuration version"
	}
	if p.Status != NoChanges {
		words += " (run " + p.Run + ")"
	}
	if p.BranchRefused != "" {
		words += "; the branch cannot be planned yet: " + p.BranchRefused
	}
	return words
}

func (r *Result) printSummary(p report.Printer) {
	fresh, verified, unlocked := 0, 0, 0
	for _, k := range r.Stacks {
		if k.New {
			fresh++
		}
	}
	for _, w := range r.Workspaces {
		if w.Plan.verified() {
			verified++
		}
		if !w.Locked {
			unlocked++
		}
	}
	if fresh > 0 {
		p.Linef("%s %s, paused.", r.tense("Made", "Would make"), report.Count(fresh, "new stack"))
	}
	if len(r.PolicySets) > 0 {
		p.Linef("The server %s these policy sets: %s.", r.tense("has", "would have"), report.Line(strings.Join(r.PolicySets, ", ")))
	}
	if len(r.Modules) > 0 {
		p.Linef("The server's registry %s %s. In their source addresses, change %s to the server's host name.", r.tense("has", "would have"), report.Count(len(r.Modules), "module"), r.Hostname)
	}
	if r.DryRun {
		p.Linef("This was a dry run. Nothing was changed, and the server has not tried to read the repositories.")
		return
	}
	p.Linef("%s", p.Bold("Ready, with no changes: "+strconv.Itoa(verified)+" of "+report.Count(len(r.Workspaces), "workspace")+"."))
	if verified < len(r.Workspaces) {
		p.Linef("%s", r.nextStep())
	}
	if unlocked > 0 {
		p.Linef("%s may still apply to %s. Before you unpause a stack, run this command with --lock.", r.Hostname, report.Count(unlocked, "workspace"))
	}
	for _, k := range r.Stacks {
		switch {
		case !k.Paused || !k.ready:
		case k.CLIDriven:
			r.printCopying(p, k)
		default:
			p.Linef("To start using it: %s stack set %s --paused=false", r.command, k.Name)
		}
	}
}

// printCopying says how to start using a CLI-driven stack, whose runs get only the files that are beside its code.
func (r *Result) printCopying(p report.Printer, k StackResult) {
	p.Linef("To start using %s, copy these into the folder of its root module:", k.Name)
	var rows [][]string
	for _, f := range r.Files {
		if f.Stack == k.Name {
			name := strings.TrimPrefix(f.Path, filepath.Join(r.dir, cliFolder, k.Name, k.Path)+string(filepath.Separator))
			rows = append(rows, []string{report.Line(f.Path), "as " + report.Line(name)})
		}
	}
	p.Table("  ", rows)
	p.Linef("Then: %s stack set %s --paused=false", r.command, k.Name)
}

func (r *Result) nextStep() string {
	switch {
	case r.Outcome != Unchecked:
		return "Deal with the others, and run this command again."
	case r.noPlan:
		return "To check them, commit the files, enter any secrets, and run this command again without --no-plan."
	case len(r.Secrets) > 0:
		return "Commit the files, enter the secrets, and run this command again."
	}
	return "Commit the files, and run this command again."
}
