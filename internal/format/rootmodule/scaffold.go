package rootmodule

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const deploymentHelp = `
# A deployment is one copy of the stack, with its own values and state. Its block also takes:
#   after = ["stg"]                 apply only what stg has applied
#   env   = { AWS_PROFILE = "prd" } the engine's environment
#   approval { auto = "none" }      its own gate
`

// Scaffold drafts a terrace.hcl for a root module on disk. The notes say what it found and what to run next.
func Scaffold(dir string) (content []byte, notes []string, err error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, nil, err
	}
	disk := &layout{files: os.DirFS(dir)}
	bases := disk.list(".", false)
	code := slices.DeleteFunc(bases, func(base string) bool { return !source.IsConfig(base) })
	tree, err := treeOf(disk.files, code, config.Template)
	if err != nil {
		return nil, nil, err
	}
	root, _ := module.Read(tree, ".") // terrace validate reports errors in the code
	l := findLayout(disk.files, root.Backend)
	for _, own := range l.stacks {
		notes = append(notes, fmt.Sprintf("%s is a root module, and so a stack of its own: run `terrace -C %s init`.", own, diag.ShellWord(own)))
	}
	if len(code) == 0 {
		if len(notes) == 0 {
			notes = []string{"This folder has no .tf or .tofu files yet. Add some, then run `terrace plan`."}
		}
		return []byte(config.Template), notes, nil
	}
	content = l.draft()
	return content, slices.Concat(l.found(), notes, l.stateNotes(code, content), []string{"Next, run `terrace plan`."}), nil
}

// treeOf makes a tree of some files and a terrace.hcl.
func treeOf(files fs.FS, names []string, settings string) (*source.Tree, error) {
	contents := map[string]string{config.FileName: settings}
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		contents[name] = string(content)
	}
	return source.FromMap(".", contents), nil
}

func (l *layout) draft() []byte {
	out := bytes.NewBufferString(config.Template + deploymentHelp)
	if len(l.names()) == 0 {
		out.WriteString("# Each env_vars/NAME.tfvars is a deployment too. Without any, there is one named \"default\".\n")
	}
	for _, name := range l.names() {
		file := hclwrite.NewEmptyFile()
		body := file.Body().AppendNewBlock("deployment", []string{name}).Body()
		setList(body, "var_files", slices.Concat(l.varFiles[""], l.varFiles[name]))
		setList(body, "backend_config", slices.Concat(l.backendFiles[""], l.backendFiles[name]))
		if workspace := l.workspaceOf(name); workspace != "" {
			body.SetAttributeValue("workspace", cty.StringVal(workspace))
		}
		out.WriteString("\n")
		out.Write(file.Bytes())
	}
	return out.Bytes()
}

func setList(body *hclwrite.Body, key string, files []string) {
	var values []cty.Value
	for _, file := range files {
		values = append(values, cty.StringVal(file))
	}
	if len(values) > 0 {
		body.SetAttributeValue(key, cty.ListVal(values))
	}
}

func (l *layout) found() []string {
	var notes []string
	for _, name := range l.names() {
		from := slices.Concat(l.varFiles[""], l.varFiles[name], l.backendFiles[""], l.backendFiles[name])
		if workspace := l.workspaceOf(name); workspace != "" || len(from) == 0 {
			from = append(from, "workspace "+name)
		}
		notes = append(notes, fmt.Sprintf("Found deployment %s: %s.", name, strings.Join(from, ", ")))
	}
	if len(notes) == 0 {
		notes = []string{"Found a root module with one deployment, default. Add env_vars/NAME.tfvars for each further copy of it."}
	}
	for _, file := range l.misnamed {
		notes = append(notes, fmt.Sprintf("Left out %s, which cannot name a deployment. %s", file, config.NameRule))
	}
	for _, file := range l.ambiguous {
		notes = append(notes, fmt.Sprintf("Left out %s, which may not be a deployment. Give it a deployment block, or add it to the var_files of those that read it.", file))
	}
	return notes
}

// stateNotes says where state will be kept with the drafted settings, and how to import existing state.
func (l *layout) stateNotes(code []string, draft []byte) []string {
	names := slices.Clone(code)
	for _, name := range append(l.names(), "") {
		names = slices.Concat(names, l.varFiles[name], l.backendFiles[name])
	}
	tree, err := treeOf(l.files, names, string(draft))
	if err != nil {
		return []string{fmt.Sprintf("Could not tell where the state is: %s.", err)}
	}
	cfg, _ := config.Read(tree)
	root, _ := module.ReadSyntax(tree, ".")
	deployments, _, _ := findDeployments(tree, cfg, root)
	switch {
	case hosted(l.backend):
		return []string{"The module keeps its state in a hosted workspace. Import each deployment's state: run `terraform state pull > pulled.tfstate`, then `terrace state push pulled.tfstate -d NAME`."}
	case keepsState(l.backend):
		notes := []string{"State stays in the module's " + l.backend + " backend."}
		if len(l.workspaces) > 0 {
			notes = append(notes, "Only the selected workspace shows on disk. Compare the deployment blocks with `terraform workspace list`.")
		}
		for _, problem := range checkStates(deployments) {
			notes = append(notes, problem.Error())
		}
		return notes
	}
	return l.pushNotes(deployments)
}

func (l *layout) pushNotes(deployments []*deployment) []string {
	var files []string
	owners := map[string][]string{}
	for _, d := range deployments {
		expansion, _ := d.expand(addr.Main, stack.Scope{})
		for _, file := range expansion.Units[0].Strays {
			if owners[file] == nil {
				files = append(files, file)
			}
			owners[file] = append(owners[file], d.Name)
		}
	}
	notes := []string{"Terrace keeps each deployment's state in its store."}
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return !l.hasState(file) }) {
		owner, choice := owners[file][0], ""
		if len(owners[file]) > 1 {
			owner, choice = "NAME", ", where NAME is the deployment that it belongs to"
		}
		notes = append(notes, fmt.Sprintf("Found state in %s. Import it with `terrace state push %s -d %s`%s.", file, diag.ShellWord(file), owner, choice))
	}
	return notes
}
