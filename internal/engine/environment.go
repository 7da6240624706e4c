package engine

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/git"
)

const variablePrefix = "TF_VAR_"

// Environment describes the environment of a unit's engine.
type Environment struct {
	User       []string          // passed on, as the bare engine would see it
	Given      map[string]string // the texts that TF_VAR_ had when the run began, by variable; they win over User
	Deployment map[string]string // wins over both
	Unset      []string          // variables that must get no value from here
}

// startupPaths are variables that the engine reads before -chdir takes effect. A relative path in one therefore starts
// at this process's working folder.
var startupPaths = []string{"TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_PLUGIN_CACHE_DIR", "TF_LOG_PATH", "TF_TEMP_LOG_PATH"}

// withheld are the variables that never reach the engine.
var withheld = []string{"TERRACE_KEY", "TERRACE_STORE", "TERRACE_TOKEN", "TF_DATA_DIR", "TF_WORKSPACE", "PWD"}

// Map returns the environment by name.
func (e Environment) Map() map[string]string {
	env := Variables(e.User)
	for _, name := range startupPaths {
		if abs, err := filepath.Abs(env[name]); err == nil && env[name] != "" && !strings.HasPrefix(env[name], "~") {
			env[name] = abs
		}
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return git.SelectsRepository(name) })
	for name, text := range e.Given {
		env[variablePrefix+name] = text
	}
	maps.Copy(env, e.Deployment)
	for _, name := range withheld {
		delete(env, name)
	}
	for _, name := range e.Unset {
		delete(env, variablePrefix+name)
	}
	env["TF_IN_AUTOMATION"], env["CHECKPOINT_DISABLE"] = "1", "1"
	return env
}

// List returns the environment as a process takes it.
func (e Environment) List() []string { return Environ(e.Map()) }

// Inputs returns the texts of TF_VAR_, by variable.
func (e Environment) Inputs() map[string]string {
	inputs := map[string]string{}
	for name, text := range e.Map() {
		if variable, ok := strings.CutPrefix(name, variablePrefix); ok {
			inputs[variable] = text
		}
	}
	return inputs
}

// Environ is the inverse of Variables.
func Environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// Variables indexes an environment by name.
func Variables(environ []string) map[string]string {
	env := map[string]string{}
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}
