package selection

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// ApplyCommandOf returns the engine's command that a request stands for, "apply" or "destroy", or "" if it only plans.
func ApplyCommandOf(q run.Request) string {
	if !q.Kind.Applies() {
		return ""
	}
	return applyCommandFor(q.Mode)
}

// applyCommandFor returns the engine's command that plans and applies in a mode.
func applyCommandFor(mode stack.Mode) string {
	if mode == stack.Destroy {
		return "destroy"
	}
	return "apply"
}

// AddEngineArgs copies the plan options of TF_CLI_ARGS into a request, so that the gate can see them.
func AddEngineArgs(q *run.Request, args []string) diag.List {
	var diags diag.List
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") { // the message omits it, since it may be part of a secret
			diags = append(diags, diag.Errorf("TF_CLI_ARGS has a word that is not an option", "Put quotes around any value that holds a space."))
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			i++
			value = args[i]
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
			diags = append(diags, diag.Warnf("TF_CLI_ARGS has an option that Terrace ignores", "-%s has no effect here.", name))
		}
	}
	return diags
}

// warnOfLateEngineArgs warns of options in TF_CLI_ARGS that would have changed a plan which is already made.
func warnOfLateEngineArgs(r *run.Run, args []string) diag.List {
	var asked run.Request
	refused := AddEngineArgs(&asked, args).HasErrors()
	hasNew := func(now, planned []string) bool {
		return slices.ContainsFunc(now, func(address string) bool { return !slices.Contains(planned, address) })
	}
	if !refused && !hasNew(asked.Targets, r.Request.Targets) && !hasNew(asked.Replace, r.Request.Replace) {
		return nil
	}
	return diag.List{diag.Warnf("TF_CLI_ARGS has options that run "+r.ID+" was not planned with",
		"They have no effect on a saved plan. To use them, start a new run.")}
}

// CheckEnvForServer checks the environment before a server starts a run, since none of it is sent there.
// Options in TF_CLI_ARGS that would change the run are an error, and a TF_VAR_ variable gets a warning.
func (in Inputs) CheckEnvForServer(applyCommand string) diag.List {
	var asked run.Request
	flags, args, _ := vars.SplitArgs(in.Env, applyCommand)
	refused := AddEngineArgs(&asked, args).HasErrors()
	if refused || len(flags)+len(asked.Targets)+len(asked.Replace) > 0 {
		return diag.List{diag.Errorf("TF_CLI_ARGS is not sent to a server", "The run would ignore its options. Unset it, and use Terrace's own flags.")}
	}
	fromEnv, _ := vars.Gather(in.Env, nil, in.Dir, in.Dir)
	if len(fromEnv) == 0 {
		return nil
	}
	return diag.List{diag.Warnf("TF_VAR_"+fromEnv[0].Name+" is not sent to the server",
		"No environment variable is sent. Give plan a value with --var, or store it with: terrace secret set")}
}
