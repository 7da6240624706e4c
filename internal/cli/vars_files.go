package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// owners lists the deployments that a -var-file belongs to, by its name or else as a link to one of theirs.
func (a *app) owners(s *stack.Stack, flag vars.Flag) []string {
	if !flag.File {
		return nil
	}
	typed, _ := os.Stat(a.path(flag.Value))
	named := func(file string) bool { return file == vars.FileName(flag.Value, a.dir, a.dir) }
	linked := func(file string) bool {
		own, err := os.Stat(a.path(file))
		return err == nil && os.SameFile(own, typed)
	}
	var owners []string
	for _, is := range []func(string) bool{named, linked} {
		for _, d := range s.Deployments {
			if slices.ContainsFunc(d.VarFiles, is) {
				owners = append(owners, d.Name)
			}
		}
		if len(owners) > 0 {
			break
		}
	}
	return owners
}

// selected returns the deployments that -d names or else that the variable files select; none means all.
func (a *app) selected(s *stack.Stack, flags []vars.Flag) (wanted []string, diags diag.List) {
	var own, groups []string
	for _, flag := range flags {
		switch owners := a.owners(s, flag); {
		case len(owners) == 1:
			own = append(own, owners...)
		case len(owners) < len(s.Deployments):
			groups = append(groups, owners...)
		}
	}
	for _, wanted = range [][]string{a.deployments, own, groups} {
		if len(wanted) > 0 {
			break
		}
	}
	for _, flag := range flags {
		owners := a.owners(s, flag)
		strangers := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(owners, name) })
		// Each deployment reads its own file by itself, while one that several share is given to all that are chosen.
		if len(owners) == 1 && !slices.Contains(wanted, owners[0]) || len(owners) > 1 && len(strangers) > 0 {
			diags = append(diags, diag.Errorf(flag.Value+" belongs to deployment "+strings.Join(owners, " and "),
				"Its values must not reach %s. Leave out -d, or the -var-file option (look in TF_CLI_ARGS too).", strings.Join(strangers, " or ")))
		}
	}
	return wanted, diags
}

// gather reads the values from outside the files, for some deployments. A deployment reads its own file anyway,
// so that file counts here only where it overrides an earlier flag, as it would for the engine.
func (a *app) gather(s *stack.Stack, flags []vars.Flag, names []string) ([]stack.Given, diag.List) {
	given, diags := vars.Gather(os.Environ(), nil, a.dir, a.dir)
	ambient := len(given)
	for _, flag := range flags {
		values, faults := vars.Gather(nil, []vars.Flag{flag}, a.dir, a.dir)
		if len(a.owners(s, flag)) == 1 {
			values, faults = slices.DeleteFunc(values, func(g stack.Given) bool {
				return !slices.ContainsFunc(given[ambient:], func(earlier stack.Given) bool { return earlier.Name == g.Name })
			}), nil
			if len(values) > 0 && len(names) > 1 {
				values, faults = nil, diag.List{diag.Errorf(flag.Value+" overrides an earlier option",
					"Both set %s, and the file's value must not reach another deployment. Choose one deployment, or put the file first.", values[0].Name)}
			}
		}
		given, diags = append(given, values...), append(diags, faults...)
	}
	return given, diags
}

// withoutForeign leaves out the variable files whose values would reach a deployment that they do not belong to.
func (a *app) withoutForeign(s *stack.Stack, flags []vars.Flag, names []string) []vars.Flag {
	return slices.DeleteFunc(slices.Clone(flags), func(flag vars.Flag) bool {
		owners := a.owners(s, flag)
		return len(owners) > 0 && slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(owners, name) })
	})
}
