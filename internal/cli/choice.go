package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// choice is what the command line and the environment say about deployments and values.
type choice struct {
	names    []string // in promotion order
	explicit bool     // they were named, rather than being all there are
	given    []stack.Given
	words    []string // the rest of TF_CLI_ARGS
}

// choose reads -d, --var, --var-file, TF_VAR_ and TF_CLI_ARGS. A variable file that is one deployment's
// own selects that deployment, so that its values never reach another.
func (a *app) choose(s *stack.Stack, known []string) (choice, error) {
	flags, words, diags := vars.SplitArgs(os.Environ(), a.applying)
	diags = append(diags, a.disagreement(s)...)
	flags = append(flags, a.variables...)
	wanted, foreign := a.selected(s, flags)
	c := choice{explicit: len(wanted) > 0, words: words}
	names, err := pick(known, wanted)
	var faults diag.List
	c.given, faults = a.gather(s, flags, names)
	documents, unread := a.documents(s)
	c.given, faults = append(c.given, documents...), append(faults, unread...)
	c.names, diags = names, slices.Concat(diags, foreign, faults, diag.From(err))
	a.warnings = append(a.warnings, diags.Only(diag.Warning)...)
	return c, diags.Only(diag.Error).Err()
}

// disagreement refuses to act on the deployments of TF_CLI_ARGS_plan as well, when the command's own variable names others.
func (a *app) disagreement(s *stack.Stack) diag.List {
	if a.applying == "" {
		return nil
	}
	named := func(command string) []string {
		names, _ := a.selected(s, vars.CommandFlags(os.Environ(), command))
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	planned, applied := named("plan"), named(a.applying)
	if len(planned) == 0 || len(applied) == 0 || slices.Equal(planned, applied) {
		return nil
	}
	return diag.List{diag.Errorf("TF_CLI_ARGS_plan and TF_CLI_ARGS_"+a.applying+" select different deployments",
		"The first selects %s, and the second %s. Unset one of them.", strings.Join(planned, ", "), strings.Join(applied, ", "))}
}

// applyingCommand returns the engine's command that plans and applies in a mode.
func applyingCommand(mode stack.Mode) string {
	if mode == stack.Destroy {
		return "destroy"
	}
	return "apply"
}

// pick returns the wanted names in the known order, or all if none is wanted.
func pick(known, wanted []string) ([]string, error) {
	for _, name := range wanted {
		if !slices.Contains(known, name) {
			return nil, pipeline.NoSuchDeployment(name, known)
		}
	}
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool { return len(wanted) > 0 && !slices.Contains(wanted, name) }), nil
}

// deliberate refuses to act on several deployments unless the user has named them or said --all.
func (c choice) deliberate(all bool) error {
	if len(c.names) > 1 && !c.explicit && !all {
		return diag.Errorf("Say which deployment", "Add -d with one of: %s. Or add --all.", strings.Join(c.names, ", "))
	}
	return nil
}

// one returns the only deployment chosen.
func (c choice) one() (string, error) {
	if len(c.names) != 1 {
		return "", diag.Errorf("Say which deployment", "Add -d with one of: %s.", strings.Join(c.names, ", "))
	}
	return c.names[0], nil
}

// addEngineWords reads what TF_CLI_ARGS asks of a plan into the request, where the gate can see it.
func addEngineWords(q *run.Request, words []string) diag.List {
	var diags diag.List
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") { // not quoted: it may be the rest of a secret
			diags = append(diags, diag.Errorf("TF_CLI_ARGS has a word that is no option", "Put quotes around any value that holds a space."))
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
			value = words[i]
		}
		switch name {
		case "target":
			q.Targets = append(q.Targets, value)
		case "replace":
			q.Replace = append(q.Replace, value)
		case "refresh":
			q.NoRefresh = q.NoRefresh || value == "false"
		case "parallelism", "lock-timeout":
			q.EngineArgs = append(q.EngineArgs, "-"+name+"="+value)
		case "no-color", "input", "compact-warnings", "concise":
		case "auto-approve":
			diags = append(diags, diag.Warnf("TF_CLI_ARGS has -auto-approve", "It approves nothing here. To approve in advance, give Terrace's own --auto-approve."))
		case "destroy", "refresh-only", "exclude", "exclude-file", "target-file":
			diags = append(diags, diag.Errorf("TF_CLI_ARGS has -"+name,
				"That changes what a plan means, so Terrace does not take it from the environment. Remove it, and see terrace plan --help."))
		default:
			diags = append(diags, diag.Warnf("TF_CLI_ARGS has an option that Terrace leaves out", "-%s has no effect here.", name))
		}
	}
	return diags
}

// optionsTooLate warns of options in TF_CLI_ARGS that would have changed a plan which is already made.
func optionsTooLate(r *run.Run, words []string) diag.List {
	var asked run.Request
	refused := addEngineWords(&asked, words).HasErrors()
	beyond := func(now, then []string) bool {
		return slices.ContainsFunc(now, func(address string) bool { return !slices.Contains(then, address) })
	}
	if !refused && !beyond(asked.Targets, r.Request.Targets) && !beyond(asked.Replace, r.Request.Replace) {
		return nil
	}
	return diag.List{diag.Warnf("TF_CLI_ARGS has options that run "+r.ID+" was not planned with",
		"They have no effect on a saved plan. To use them, start a new run.")}
}

// givenAgain returns the values that an earlier run could not store. It uses its stored ones for all the rest.
func (a *app) givenAgain(p *pipeline.Pipeline, r *run.Run) ([]stack.Given, error) {
	src, err := p.SourceOf(r)
	if err != nil {
		return nil, err
	}
	flags, words, _ := vars.SplitArgs(os.Environ(), applyingCommand(r.Request.Mode))
	a.warnings = append(a.warnings, optionsTooLate(r, words)...)
	flags = a.withoutForeign(src.Stack, flags, deploymentNames(r.Deployments))
	ambient, _ := vars.Gather(os.Environ(), flags, a.dir, a.dir) // these were meant for the plan, and must not break its apply
	typed, diags := vars.Gather(nil, a.withoutForeign(src.Stack, a.variables, deploymentNames(r.Deployments)), a.dir, a.dir)
	a.warnOfDocuments(r)
	stored := func(g stack.Given) bool { return !slices.Contains(r.Request.Ephemeral, g.Name) }
	if slices.ContainsFunc(typed, stored) {
		a.warnings = append(a.warnings, diag.Warnf("Run "+r.ID+" keeps the values that it was planned with",
			"Only ephemeral variables are taken from --var and --var-file now. To change another, start a new run."))
	}
	return slices.DeleteFunc(append(ambient, typed...), stored), diags.Err()
}
