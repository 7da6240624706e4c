package report

import (
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// EjectIgnore keeps what holds secrets out of git.
const EjectIgnore = ".terraform/\n*.tfstate\n*.tfstate.*\n*.auto.tfvars.json\n*.tfbackend\n"

// EjectReadme tells how to run ejected units, which are in the order to apply them.
func EjectReadme(engine stack.EngineName, units []run.Ejected) []byte {
	var b strings.Builder
	b.WriteString(`# Plain root modules

Each folder below is a root module with its inputs, providers and state. Apply them in this order, and destroy in reverse.
Stop applying them with Terrace first, since its store has a copy of each state.

- Inputs are fixed values in ` + "`*.auto.tfvars.json`" + `. When one module's output changes, copy it to the modules that need it.
- Those files and the states hold secrets in plain text, so git ignores them. Keep them safe: they are the only copies here.
`)
	for i, u := range units {
		if i == 0 || units[i-1].Deployment != u.Deployment {
			fmt.Fprintf(&b, "\n## %s\n", u.Deployment)
		}
		b.WriteString("\n```sh\n# " + Line(string(u.Component)))
		if len(u.Needs) > 0 {
			b.WriteString(", after " + commaList(u.Needs))
		}
		b.WriteString("\n")
		if u.State != "" {
			b.WriteString("# Its state stays in " + Line(u.State) + "\n")
		}
		if supply := ToSupply(u); supply != "" {
			b.WriteString("# Set first: " + supply + "\n")
		}
		command := fmt.Sprintf("%s -chdir=%s ", engine, shellQuoted(u.Dir))
		b.WriteString(command + "init")
		for _, name := range u.BackendConfig {
			b.WriteString(" -backend-config=" + shellQuoted(name))
		}
		if u.Workspace != "" {
			b.WriteString("\n" + command + "workspace select " + shellQuoted(u.Workspace))
		}
		b.WriteString("\n" + command + "plan\n```\n")
	}
	return []byte(b.String())
}

// ToSupply lists the environment variables that an ejected unit needs from the user.
func ToSupply(u run.Ejected) string {
	var all []string
	for _, name := range u.Variables {
		all = append(all, "TF_VAR_"+name)
	}
	return Line(strings.Join(append(all, u.Env...), ", "))
}

func shellQuoted(word string) string { return diag.ShellWord(Line(word)) }
