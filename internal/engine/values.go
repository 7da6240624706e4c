package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/stack"
)

// ValuesName is the name to give the variable file, so that an error in it can be traced to the input. The file
// is kept outside the copy of the repository.
const ValuesName = "terrace-values.tfvars.json"

// Values are a unit's inputs, as the engine is to get them.
type Values struct {
	File      []byte            // for -var-file; nil if there are none
	Ephemeral []byte            // the same with only the ephemeral ones
	Texts     map[string]string // the strings, numbers and bools among them, as TF_VAR_ would have them
	// Unset are the variables that File leaves out, and that the environment must not set either.
	Unset []string
	// Encrypts and Constants say that the module may need values before it is evaluated: for OpenTofu's
	// encryption, or as Terraform's constant variables.
	Encrypts, Constants bool
}

func (s *Session) valuesFile() string { return filepath.Join(s.Scratch, ValuesName) }

// addValues passes the unit's variable file as the first option. It then overrides the environment and the module's own
// variable files, and options that a user types override it.
func (s *Session) addValues(c *keeper.Command, in invocation) error {
	file := s.Values.File
	if c.Attached && in.plan != "" && s.Binary.Name == stack.Terraform { // the user may have planned with other values
		file = s.Values.Ephemeral
	}
	switch {
	case len(file) == 0:
	case s.takesVarFile(in):
		c.Args = slices.Insert(c.Args, in.options, "-var-file="+s.valuesFile())
		return os.WriteFile(s.valuesFile(), file, 0o600)
	case in.plan != "" && s.Binary.Name == stack.Tofu && s.atLeast("1.8", "0"):
		// These versions may need a variable to decrypt the plan, and take it only from the environment.
		if s.Values.Encrypts || Variables(c.Env)["TF_ENCRYPTION"] != "" {
			for name, text := range s.Values.Texts {
				c.Env = append(c.Env, variablePrefix+name+"="+text)
			}
		}
	}
	return nil
}

func (s *Session) takesVarFile(in invocation) bool {
	group, _, _ := strings.Cut(in.name, " ")
	switch {
	case in.plan != "": // before ephemeral variables, a saved plan had all values and refused the option
		return s.atLeast("1.11", "1.10")
	case in.evaluates() || in.is("test"):
		return true
	case s.Binary.Name == stack.Tofu: // any command may need a variable for the backend, encryption or a module's source
		return s.atLeast("1.8", "0") && (group == "providers" || group != in.name ||
			in.is("init", "get", "validate", "show", "output", "graph", "taint", "untaint", "force-unlock"))
	}
	return s.Values.Constants && s.atLeast("0", "1.15") && (group == "providers" ||
		in.is("init", "get", "validate", "show", "graph", "modules", "taint", "state pull", "state push", "state mv", "state rm", "state replace-provider"))
}
