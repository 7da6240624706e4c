package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

const variablePrefix = "TF_VAR_"

// Hyphens and dots occur in TF_VAR_ and TF_TOKEN_ names.
var envName = regexp.MustCompile(`^[\pL_][\pL\pM\pN_.-]*$`)

// envEntry is one pair of a deployment's env.
type envEntry struct {
	name   string
	expr   hcl.Expression
	tokens []string // the identity tokens that it reads
	pos    diag.Pos
}

// CheckEnvName refuses a name that cannot be in the engine's environment, or that would subvert the run.
func CheckEnvName(name string) diag.List {
	var remedy string
	switch upper := strings.ToUpper(name); { // Windows ignores case
	case !envName.MatchString(name):
		return diag.List{diag.Errorf("Invalid environment variable name", `Use letters, digits and "_", and do not start with a digit.`)}
	case strings.HasPrefix(upper, "TF_CLI_ARGS"):
		remedy = "It would change what is planned and applied. Use var_files and backend_config, or pass flags to terrace."
	case upper == "TF_DATA_DIR":
		remedy = "Terrace gives each unit a data folder of its own. Remove it."
	case upper == "TF_WORKSPACE":
		remedy = "It would select another state. Set workspace in the deployment block."
	case upper == "TF_REATTACH_PROVIDERS":
		remedy = "It would replace the providers that the lock file pins. Remove it."
	default:
		return nil
	}
	return diag.List{diag.Errorf(name+" cannot be set for a deployment", "%s", remedy)}
}

// checkPlanEnvName also refuses a name that would make a plan see something other than what its apply acts on.
func checkPlanEnvName(name string) diag.List {
	upper := strings.ToUpper(name)
	if strings.HasPrefix(upper, variablePrefix) || upper != "AWS_PROFILE" && slices.Contains(stack.Selectors, upper) {
		return diag.List{diag.Errorf(name+" cannot be set in plan_env", "A plan and its apply must use the same value; only their credentials may differ. Move it to env.")}
	}
	return CheckEnvName(name)
}

func (d *Deployment) decodeEnv(s *section, setting string, checkName func(string) diag.List) (entries []envEntry) {
	expr := s.expr(setting)
	if expr == nil {
		return nil
	}
	pairs, problems := hcl.ExprMap(expr)
	if problems.HasErrors() {
		s.invalid(setting, `Give names and values in braces, such as { AWS_PROFILE = "prd" }.`)
		return nil
	}
	for _, pair := range pairs {
		e := envEntry{expr: pair.Value, pos: diag.PosOf(pair.Key.Range())}
		if key, _ := funcs.Eval(pair.Key, nil); key.IsKnown() && !key.IsNull() && key.Type() == cty.String {
			e.name = key.AsString()
		}
		diags := append(checkName(e.name), d.config.findTokens(&e)...)
		if slices.ContainsFunc(entries, func(other envEntry) bool { return other.name == e.name }) {
			diags = append(diags, diag.Errorf("Duplicate name in "+setting, "%s is set twice. Remove one.", e.name))
		}
		if !diags.HasErrors() {
			_, diags = d.config.evalEntry(e, stack.Scope{}, map[string]cty.Value{})
		}
		for _, problem := range diags {
			s.report(problem.At(e.pos))
		}
		if !diags.HasErrors() {
			entries = append(entries, e)
		}
	}
	return entries
}

func (c *Config) findTokens(e *envEntry) diag.List {
	var diags diag.List
	for _, ref := range e.expr.Variables() {
		name, field := stepName(ref, 1), stepName(ref, 2)
		_, declared := c.audiences[name]
		switch {
		case ref.RootName() != "identity_token" || (field != "jwt" && field != "jwt_filename"):
			diags = append(diags, diag.Errorf("Invalid reference in env", "A value is a string in quotes, identity_token.NAME.jwt or identity_token.NAME.jwt_filename. Keep secrets in `terrace secret set NAME --env`."))
		case !declared:
			diags = append(diags, diag.Errorf("Unknown identity token", "Declare it in an identity_token %q block.%s", name, diag.Suggest(name, slices.Collect(maps.Keys(c.audiences)))))
		default:
			e.tokens = append(e.tokens, name)
		}
	}
	return diags
}

// stepName returns the name at one step of a reference, in either a.b or a["b"] form, or "".
func stepName(ref hcl.Traversal, i int) string {
	if i >= len(ref) {
		return ""
	}
	switch step := ref[i].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

// evalEntry returns a string that may be null, unknown or Sensitive. It mints the tokens that minted lacks.
func (c *Config) evalEntry(e envEntry, scope stack.Scope, minted map[string]cty.Value) (cty.Value, diag.List) {
	tokens := map[string]cty.Value{}
	for _, name := range e.tokens {
		if _, ok := minted[name]; !ok {
			jwt, file := cty.UnknownVal(cty.String), cty.UnknownVal(cty.String)
			if scope.Token != nil {
				token, err := scope.Token(slices.Clone(c.audiences[name]))
				if err != nil {
					return cty.DynamicVal, diag.List{diag.Errorf("Cannot issue identity token "+name, "%s", err).At(e.pos)}
				}
				jwt, file = cty.StringVal(token.JWT), cty.StringVal(token.File)
			}
			minted[name] = cty.ObjectVal(map[string]cty.Value{"jwt": jwt.Mark(stack.Sensitive), "jwt_filename": file})
		}
		tokens[name] = minted[name]
	}
	value, diags := funcs.Eval(e.expr, &hcl.EvalContext{Variables: map[string]cty.Value{"identity_token": cty.ObjectVal(tokens)}})
	if diags.HasErrors() {
		return value, diags
	}
	value, err := convert.Convert(value, cty.String)
	if err == nil {
		if text, _ := value.Unmark(); !text.IsKnown() || text.IsNull() || !strings.ContainsRune(text.AsString(), 0) {
			return value, nil
		}
	}
	return cty.DynamicVal, diag.List{diag.Errorf("Invalid value for "+e.name, "An environment variable holds text. Give a string, number or bool.").At(e.pos)}
}

// environment evaluates the environment variables whose names start with prefix: first env, then the secrets for the
// environment, and for a plan, plan_env. plan_env comes last so that it can hide a secret from the plan.
func (d *Deployment) environment(scope stack.Scope, prefix string) (map[string]stack.Input, diag.List) {
	var diags diag.List
	values, minted := map[string]stack.Input{}, map[string]cty.Value{}
	set := func(entries []envEntry, forNull cty.Value) {
		for _, e := range entries {
			if !strings.HasPrefix(e.name, prefix) {
				continue
			}
			value, problems := d.config.evalEntry(e, scope, minted)
			diags = append(diags, problems...)
			if value.IsNull() {
				value = forNull
			}
			if !problems.HasErrors() && !value.IsNull() {
				values[e.name] = stack.Input{Value: value, Origin: stack.Origin{Kind: stack.FromEnvironment, Pos: e.pos}}
			}
		}
	}
	set(d.env, cty.NullVal(cty.String))
	for _, secret := range scope.Secrets {
		if !secret.Env || secret.Varset != "" || !strings.HasPrefix(secret.Name, prefix) {
			continue
		}
		if problems := CheckEnvName(secret.Name); problems.HasErrors() {
			problems[0].Detail += " It is in the secret store: run `terrace secret rm " + secret.Name + " -d " + d.Name + "`."
			diags = append(diags, problems...)
			continue
		}
		input := stack.Input{Value: cty.StringVal(secret.Value).Mark(stack.Sensitive), Origin: stack.Origin{Kind: stack.FromSecret}}
		if old, ok := values[secret.Name]; ok {
			input.Overridden = append([]stack.Origin{old.Origin}, old.Overridden...)
		}
		values[secret.Name] = input
	}
	if scope.Phase == stack.Planning {
		set(d.planEnv, cty.StringVal("")) // empty rather than absent, which would let the command's own value through
	}
	return values, diags
}

// Env returns the deployment's variables for the engine's environment. Unknown ones are left out.
func (d *Deployment) Env(scope stack.Scope) (map[string]string, diag.List) {
	values, diags := d.environment(scope, "")
	env := map[string]string{}
	for name, input := range values {
		if value, _ := input.Value.Unmark(); value.IsKnown() {
			env[name] = value.AsString()
		}
	}
	return env, diags
}

// EnvVariables returns the TF_VAR_ part of Env by variable name, as strings that may be unknown or Sensitive.
func (d *Deployment) EnvVariables(scope stack.Scope) (map[string]stack.Input, diag.List) {
	values, diags := d.environment(scope, variablePrefix)
	inputs := map[string]stack.Input{}
	for name, input := range values {
		inputs[strings.TrimPrefix(name, variablePrefix)] = input
	}
	return inputs, diags
}
