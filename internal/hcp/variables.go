package hcp

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/mattn/go-shellwords"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/sandbox"
)

// value is the variable that wins, among those of one name and category that apply to a workspace.
type value struct {
	origin.Variable
	// set is the variable set that it comes from; nil for the workspace's own.
	set *tfe.VariableSet
	// secret means that it goes into the secret store, and not into a file. varset names the server's set, if it goes into one.
	secret bool
	varset string
	// parsed is what to write. It is cty.NilVal for a secret, and for a value that a person must supply.
	parsed cty.Value
}

// variableKey is what two variables have in common if one overrides the other.
type variableKey struct {
	name string
	env  bool
}

func keyOf(v origin.Variable) variableKey { return variableKey{v.Name, v.Env} }

// rank orders a workspace's sets as HCP Terraform does: the lowest wins. The workspace's own variables have rank 0.
// Among ordinary sets the narrower owner and then the narrower scope wins, and among priority sets the wider.
func rank(set *tfe.VariableSet, w *tfe.Workspace) int {
	direct := slices.ContainsFunc(set.Workspaces, func(other *tfe.Workspace) bool { return other.ID == w.ID })
	byProject := w.Project != nil && slices.ContainsFunc(set.Projects, func(p *tfe.Project) bool { return p.ID == w.Project.ID })
	width := 1
	if !direct || byProject && set.Priority { // a set that applies in both ways counts in the stronger
		width++
	}
	if set.Parent == nil || set.Parent.Project == nil {
		width += 2
	}
	if set.Global {
		width = 5
	}
	if set.Priority {
		return -width
	}
	return width
}

// rankedSets returns a workspace's sets, the strongest first. Among equals the first name wins, by code points.
func (w *workspace) rankedSets() []origin.VariableSet {
	return slices.SortedFunc(slices.Values(w.details.Sets), func(a, b origin.VariableSet) int {
		return cmp.Or(cmp.Compare(rank(a.VariableSet, w.Workspace), rank(b.VariableSet, w.Workspace)), strings.Compare(a.Name, b.Name))
	})
}

// effective returns the variables that a workspace's runs get, by name.
func (w *workspace) effective() []value {
	winners := map[variableKey]value{}
	for _, v := range w.details.Variables {
		winners[keyOf(v)] = value{Variable: v}
	}
	for _, set := range w.rankedSets() {
		for _, v := range set.Variables {
			other, beaten := winners[keyOf(v)]
			if !beaten || other.set == nil && set.Priority {
				winners[keyOf(v)] = value{Variable: v, set: set.VariableSet}
			}
		}
	}
	return slices.SortedFunc(maps.Values(winners), func(a, b value) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(strconv.FormatBool(a.Env), strconv.FormatBool(b.Env)))
	})
}

// takeValues decides what becomes of each of a workspace's variables.
func (im *importer) takeValues(w *workspace) {
	if w.runsLocally() {
		return
	}
	for _, v := range w.effective() {
		v.secret = v.Sensitive
		var keep bool
		if v.Env {
			keep = im.takeEnv(w, &v)
		} else {
			keep = im.takeInput(w, &v)
		}
		if keep && !v.Env && v.set != nil && v.set.Priority {
			im.note(w, kindPriority, "%s, from %s", v.Name, v.set.Name)
		}
		if keep {
			w.values = append(w.values, v)
		}
	}
}

// takeInput reads a Terraform variable, and reports whether the deployment needs it.
func (im *importer) takeInput(w *workspace, v *value) bool {
	switch {
	case !hclsyntax.ValidIdentifier(v.Name):
		im.note(w, kindVariable, "%q is not a name that a module can declare", v.Name)
		return false
	case v.secret:
		return true
	case redact.LooksLikeCredential(v.Name, v.Value):
		im.note(w, kindExposed, "%s", v.Name)
	}
	v.parsed = cty.StringVal(v.Value)
	if v.HCL {
		v.parsed = parseConstant(v.Value)
	}
	if v.parsed == cty.NilVal {
		im.note(w, kindVariable, "%s is not a constant in HCL, so no run starts until you set it in %s", v.Name, w.varFile())
	}
	return true
}

// parseConstant returns the value of an expression, or cty.NilVal if a variable file could not hold it.
func parseConstant(text string) cty.Value {
	expr, diags := module.ParseExpression("value", []byte(text+"\n")) // a heredoc ends only with its line
	if diags.HasErrors() {
		return cty.NilVal
	}
	v, diags := funcs.Eval(expr, nil)
	if diags.HasErrors() || !v.IsWhollyKnown() {
		return cty.NilVal
	}
	const maxExponent = 1 << 12 // writing out 1e999999999 would never end
	for _, part := range cty.DeepValues(v) {
		if part.Type() != cty.Number || part.IsNull() {
			continue
		}
		number := part.AsBigFloat()
		if exponent := number.MantExp(nil); number.IsInf() || exponent > maxExponent || exponent < -maxExponent {
			return cty.NilVal
		}
	}
	return v
}

// dynamicCredential matches the variables that ask the service for a cloud's credentials.
var dynamicCredential = regexp.MustCompile(`^TFC_(DEFAULT_)?(AWS|AZURE|GCP|VAULT|KUBERNETES|HCP|WORKLOAD_IDENTITY)_`)

// takeEnv reads an environment variable, and reports whether the deployment needs it.
func (im *importer) takeEnv(w *workspace, v *value) bool {
	switch {
	case dynamicCredential.MatchString(v.Name):
		im.note(w, kindDynamic, "%s", v.Name)
		w.lostIdentity = true
		return false
	case v.Name == "TF_CLI_ARGS" || v.Name == "TF_CLI_ARGS_plan":
		return im.takeArguments(w, v)
	case v.Name == "TFE_PARALLELISM" || config.CheckEnvName(v.Name).HasErrors() || sandbox.Reserved(v.Name):
		im.note(w, kindVariable, "%s cannot be set for a deployment", v.Name)
		return false
	case v.secret && !hclsyntax.ValidIdentifier(v.Name):
		im.note(w, kindVariable, "%s cannot be the name of a secret", v.Name)
		return false
	case v.secret:
		return true
	}
	// A credential that nobody marked as sensitive must not get into git. But the secret store would make an input sensitive.
	if redact.LooksLikeCredential(v.Name, v.Value) {
		v.secret = !strings.HasPrefix(v.Name, "TF_VAR_") && hclsyntax.ValidIdentifier(v.Name)
		if v.secret {
			return true
		}
		im.note(w, kindExposed, "%s", v.Name)
	}
	v.parsed = cty.StringVal(v.Value)
	return true
}

// harmlessOptions do not change what a plan has.
var harmlessOptions = []string{"-no-color", "-input", "-compact-warnings", "-parallelism", "-lock", "-lock-timeout", "-refresh"}

// takeArguments turns the -var-file options in a TF_CLI_ARGS variable into var_files. If it may have other options that
// change a plan, the deployment still needs it, and so does not run until a person has dealt with it.
func (im *importer) takeArguments(w *workspace, v *value) bool {
	words, err := shellwords.Parse(v.Value)
	understood := err == nil && !v.Sensitive
	for len(words) > 0 {
		option, argument, joined := strings.Cut(words[0], "=")
		option, words = "-"+strings.TrimLeft(option, "-"), words[1:]
		if !joined && len(words) > 0 && !strings.HasPrefix(words[0], "-") {
			argument, words = words[0], words[1:]
		}
		if option == "-var-file" && argument != "" && !path.IsAbs(argument) {
			w.varFiles = append(w.varFiles, path.Clean(argument))
			im.note(w, kindArguments, "-var-file=%s in %s is now in var_files, where it wins over all but the secrets", argument, v.Name)
		} else if !slices.Contains(harmlessOptions, option) {
			understood = false
		}
	}
	if !understood {
		v.secret = false
		im.note(w, kindArguments, "%[1]s may change a plan, so no run starts until you import again with --skip-variable %[1]s", v.Name)
	}
	return !understood
}
