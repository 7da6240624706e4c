package compose

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/vars"
)

// checkExpected refuses a deployment whose values or settings are not the expected ones. It names them, but shows no value.
func (cp *Composer) checkExpected(src *load.Source, dep *stack.Deployment, want *run.Expected) error {
	if want == nil {
		return nil
	}
	secrets, err := cp.eval.GrantedSecrets(src)
	if err != nil {
		return err
	}
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s store.Secret) bool { return s.Varset != "" || s.Deployment != "" && s.Deployment != dep.Name })
	slices.SortStableFunc(secrets, func(a, b store.Secret) int { return strings.Compare(a.Deployment, b.Deployment) }) // its own win
	given, secretEnv := slices.Clone(cp.opts.Given), map[string]string{}
	for _, s := range secrets {
		if s.Env {
			secretEnv[s.Name] = s.Value
		} else {
			given = append(given, stack.Given{Name: s.Name, Text: s.Value, Origin: stack.Origin{Kind: stack.FromSecret}})
		}
	}
	scope := load.Offline(given)
	inputs, _ := dep.Inputs(scope) // the run reports the errors of both
	env, _ := dep.Env(scope)
	names := slices.Concat(otherInputs(src.Stack.Variables, dep, inputs, want), otherEnv(env, secretEnv, want))
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(want.Ignored, name) })
	slices.Sort(names)
	names = append(slices.Compact(names), otherSettings(src.Stack.Engine, dep, want)...)
	if len(names) == 0 {
		return nil
	}
	return diag.Errorf(run.Unexpected, "These differ: %s. Commit the files as terrace hcp import writes them now, and correct any such secret. "+
		"To accept a variable's difference, import with --skip-variable NAME.", strings.Join(names, ", "))
}

// otherInputs names the variables that have another value than expected, and those that only the deployment sets.
func otherInputs(declared map[string]stack.Variable, dep *stack.Deployment, inputs map[string]stack.Input, want *run.Expected) (names []string) {
	for name, v := range declared {
		input := inputs[name]
		text, expected := want.Inputs[name]
		fromFile := input.Origin.Kind == stack.FromFile
		switch {
		case fromFile && slices.Contains(want.VarFiles, input.Origin.File):
		case expected && !hasValue(v, input.Value, text):
			names = append(names, name)
		case !expected && (input.Origin.Kind == stack.FromSecret || fromFile && slices.Contains(dep.VarFiles, input.Origin.File)):
			names = append(names, name)
		}
	}
	return names
}

// hasValue reports whether a module would see the same value if the variable were set to a constant.
func hasValue(v stack.Variable, got cty.Value, constant string) bool {
	expr, diags := module.ParseExpression("value", []byte(constant))
	if diags.HasErrors() || got == cty.NilVal {
		return false
	}
	want, diags := funcs.Eval(expr, nil)
	if diags.HasErrors() {
		return false
	}
	seen := func(value cty.Value) cty.Value {
		value, _ = vars.Effective(map[string]stack.Variable{"": v}, map[string]stack.Input{"": {Value: value}})[""].Value.UnmarkDeep()
		return value
	}
	return seen(got).RawEquals(seen(want))
}

// otherEnv does the same for the environment. A further secret is no difference, since it may replace dynamic credentials.
func otherEnv(env, secrets map[string]string, want *run.Expected) (names []string) {
	for name := range env {
		if _, expected := want.Env[name]; !expected {
			names = append(names, name)
		}
	}
	effective := maps.Collect(maps.All(env))
	maps.Copy(effective, secrets)
	for name, text := range want.Env {
		if got, set := effective[name]; !set || got != text {
			names = append(names, name)
		}
	}
	return names
}

func otherSettings(engine stack.Engine, dep *stack.Deployment, want *run.Expected) (names []string) {
	differs := func(name string, is bool) {
		if is {
			names = append(names, name)
		}
	}
	ownFiles := slices.DeleteFunc(slices.Clone(dep.VarFiles), func(file string) bool { return !slices.Contains(want.VarFiles, file) })
	differs("engine.name", engine.Name != stack.Terraform)
	differs("engine.version", want.Version != "" && engine.Versions[stack.Terraform].Constraint != want.Version)
	differs("workspace", dep.Workspace != want.Workspace)
	differs("var_files", !slices.Equal(ownFiles, want.VarFiles))
	differs("after", !slices.Equal(slices.Sorted(slices.Values(dep.After)), slices.Sorted(slices.Values(want.After))))
	differs("approval.auto", !slices.Contains(want.Auto, string(dep.Approval.Auto)))
	return names
}
