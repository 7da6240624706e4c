package vars

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/stack"
)

// Gaps reports the variables that other deployments set and this one does not. It is a warning if the variable has a
// default, and otherwise has the given severity.
func Gaps(d *stack.Deployment, own Values, all []Values, severity diag.Severity) diag.List {
	var diags diag.List
	at := d.Pos
	if len(d.VarFiles) > 0 {
		at = diag.Pos{File: d.VarFiles[len(d.VarFiles)-1]}
	}
	for _, name := range own.Names() {
		input, set := own.Inputs[name]
		if own.Inputs == nil || set && input.Origin.Kind != stack.FromDefault {
			continue
		}
		var others []string
		for _, other := range all {
			if theirs, set := other.Inputs[name]; set && theirs.Origin.Kind != stack.FromDefault {
				others = append(others, other.Deployment)
			}
		}
		switch summary, with := "Variable "+name+" is missing in "+d.Name, strings.Join(others, ", "); {
		case len(others) == 0:
		case set:
			diags = append(diags, diag.Warnf(summary, "It is set for %s, while %s takes the default. If that is intended, set it there too.", with, d.Name).At(at))
		default:
			gap := diag.Errorf(summary, "It is set for %s and has no default. Set it for %s too: in its files, with terrace secret set, or as TF_VAR_%s.", with, d.Name, name)
			gap.Severity = severity
			diags = append(diags, gap.At(at))
		}
	}
	return diags
}

// Exposed reports the sensitive values that are written in files which git tracks. The values must have been evaluated from
// the files alone, so that any known value is one written in a file.
func Exposed(ctx context.Context, dir string, values Values, severity diag.Severity) diag.List {
	var diags diag.List
	for _, name := range values.Names() {
		input, set := values.Inputs[name]
		if !set || !input.Value.HasMarkDeep(stack.Sensitive) {
			continue
		}
		places := slices.DeleteFunc(slices.Clone(input.Overridden), func(o stack.Origin) bool {
			return o.Kind == stack.FromDefault && isBlank(values.Declared[name].Default)
		})
		if input.Value.IsWhollyKnown() && holdsSecret(input.Value) {
			places = append(places, input.Origin)
		}
		for _, place := range places {
			if place.File == "" {
				continue
			}
			tracked, err := git.Tracked(ctx, from(dir, filepath.FromSlash(place.File)))
			if err != nil {
				diags = append(diags, diag.Warnf("Cannot tell whether git tracks this file", "%v", err).At(diag.Pos{File: place.File}))
			}
			if tracked {
				exposed := diag.Errorf("Sensitive variable "+name+" is tracked by git",
					"Whoever can read the repository can read this value. Remove it, change the secret, and store the new one with: terrace secret set %s", name)
				exposed.Severity = severity
				diags = append(diags, exposed.At(place.Pos))
			}
		}
	}
	return diags
}

// Undeclared is the code of a warning about a deployment's value that no variable takes.
const Undeclared diag.Code = "undeclared variable"

// UndeclaredValue reports a value for a variable that is not among those declared. As for the engine,
// that is an error for --var, and a warning for a value in a file.
func UndeclaredValue(name string, origin stack.Origin, declared []string) diag.Diagnostic {
	const summary = "Value for undeclared variable"
	hint := diag.Suggest(name, declared)
	if origin.File == "" {
		return diag.Errorf(summary, "--var sets %q, which no variable block declares. Declare it or leave it out.%s", name, hint)
	}
	return diag.Warnf(summary, "No variable block declares %q, so this value is not used.%s", name, hint).At(origin.Pos).WithCode(Undeclared)
}

// Strictly makes an error of each value for an undeclared variable, which the engine only warns of.
func Strictly(diags diag.List) diag.List {
	diags = slices.Clone(diags)
	for i, d := range diags {
		if d.Code == Undeclared {
			diags[i].Severity = diag.Error
		}
	}
	return diags
}
