package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/stack"
)

func TestWhichOptionsOfTheUsersACommandGets(t *testing.T) {
	env := []string{
		"TF_CLI_ARGS=-no-color -var a=1", `TF_CLI_ARGS_plan=-var-file=x "-target=a.b[\"it's\"]"`, "TF_CLI_ARGS_state_pull=-x",
		"TF_CLI_ARGS_init=-backend-config key=k -upgrade", "TF_CLI_ARGS_apply=-auto-approve -parallelism 2", "TF_CLI_ARGS_import=-var b=2",
	}
	keepers := keeper.Backend{Files: map[string][]byte{"override": nil}}
	for _, c := range []struct {
		in      invocation
		command keeper.Command
		want    string // the generic variable, and the command's own
	}{
		{invocation{name: "plan"}, keeper.Command{}, "|"},
		{invocation{name: "state pull"}, keeper.Command{}, "|"},
		{invocation{name: "init"}, keeper.Command{}, "|-backend-config key=k -upgrade"},
		{invocation{name: "init"}, keeper.Command{Backend: keepers}, "|-upgrade"},
		{invocation{name: "apply", plan: "saved"}, keeper.Command{}, "|-parallelism 2"},
		{invocation{name: "plan"}, keeper.Command{Attached: true}, `-no-color|'-target=a.b["it'"'"'s"]'`},
		{invocation{name: "state pull"}, keeper.Command{Attached: true}, "-no-color|-x"},
	} {
		c.command.Env = slices.Clone(env)
		must(t, addUserArgs(&c.command, c.in))
		got := Variables(c.command.Env)
		if options := got[argsVariable] + "|" + got[argsVariableOf(c.in)]; options != c.want || got["TF_CLI_ARGS_import"] == "" {
			t.Errorf("%s gets %v, want %s", c.in.name, c.command.Env, c.want)
		}
	}
	err := addUserArgs(&keeper.Command{Attached: true, Env: env}, invocation{name: "import"})
	if err == nil || !strings.Contains(err.Error(), "TF_CLI_ARGS_import") {
		t.Errorf("values that would be overridden: %v", err)
	}
}

func TestOlderEnginesGetNoVariableFileWhereTheyRefuseIt(t *testing.T) {
	for _, c := range []struct {
		name    stack.EngineName
		version string
		in      invocation
		want    bool
	}{
		{stack.Terraform, "1.9.8", invocation{name: "apply", plan: "saved"}, false},
		{stack.Terraform, "1.10.0", invocation{name: "apply", plan: "saved"}, true},
		{stack.Terraform, "1.5.7", invocation{name: "apply"}, true},
		{stack.Terraform, "1.14.0", invocation{name: "validate"}, false},
		{stack.Terraform, "1.15.5", invocation{name: "validate"}, true},
		{stack.Terraform, "1.15.5", invocation{name: "workspace select"}, false},
		{stack.Tofu, "1.10.6", invocation{name: "apply", plan: "saved"}, false},
		{stack.Tofu, "1.7.3", invocation{name: "state pull"}, false},
		{stack.Tofu, "1.8.0", invocation{name: "state pull"}, true},
		{stack.Tofu, "1.11.5", invocation{name: "fmt"}, false},
	} {
		s := &Session{Binary: install.Binary{Name: c.name, Version: c.version}, Values: Values{Constants: true}}
		if s.takesVarFile(c.in) != c.want {
			t.Errorf("%s %s %+v: want %t", c.name, c.version, c.in, c.want)
		}
	}
}
