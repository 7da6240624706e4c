package hcp

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (w *workspace) varFile() string { return path.Join(envvars.Dir, w.deployment+".tfvars") }

// render returns the files of a stack's folder, by their paths in the repository. They describe the deployments of all
// the folder's branches, so that merging one branch into another changes nothing. Only the engine's version is the branch's own.
func (im *importer) render(k *target) map[string][]byte {
	var inFolder, onBranch []*workspace
	for _, other := range im.stacks {
		if other.folder() != k.folder() || other.members[0].details == nil {
			continue
		}
		inFolder = append(inFolder, other.members...)
		if other.branch == k.branch {
			onBranch = append(onBranch, other.members...)
		}
	}
	slices.SortFunc(inFolder, func(a, b *workspace) int { return strings.Compare(a.deployment, b.deployment) })

	files, settings := map[string][]byte{}, hclwrite.NewEmptyFile()
	constraint := im.engineVersion(onBranch)
	engine := settings.Body().AppendNewBlock("engine", nil).Body()
	engine.SetAttributeValue("name", cty.StringVal(string(stack.Terraform)))
	engine.SetAttributeValue("version", cty.StringVal(constraint))
	after := im.promotions(inFolder)
	for _, w := range inFolder {
		if w.stack == k {
			w.expected = im.expect(w, constraint, after[w])
		}
		varFiles := w.varFiles
		if text := variablesText(w); len(text) > 0 {
			files[path.Join(k.path, w.varFile())] = stamped(text)
			varFiles = withAll([]string{w.varFile()}, varFiles)
		}
		settings.Body().AppendNewline()
		block := settings.Body().AppendNewBlock("deployment", []string{w.deployment}).Body()
		block.SetAttributeValue("workspace", cty.StringVal(w.Name))
		setList(block, "var_files", varFiles)
		setList(block, "after", after[w])
		if env := im.environment(w); len(env) > 0 {
			block.SetAttributeRaw("env", tokensFor(cty.ObjectVal(env)))
		}
		block.AppendNewBlock("approval", nil).Body().SetAttributeValue("auto", cty.StringVal(im.approval(w)))
	}
	files[path.Join(k.path, config.FileName)] = stamped(settings.Bytes())
	return files
}

// expect returns the values and settings that the files and the stored secrets give a workspace's deployment.
func (im *importer) expect(w *workspace, constraint string, after []string) *run.Expected {
	if w.runsLocally() {
		return nil
	}
	e := &run.Expected{
		Inputs: map[string]string{}, Env: map[string]string{}, Ignored: withAll(im.skipped(w), im.Skip),
		VarFiles: withAll(nil, w.varFiles), Workspace: w.Name, After: after, Auto: []string{im.approval(w)},
	}
	if e.Auto[0] == string(stack.AutoNoDestroy) { // all is what the workspace had
		e.Auto = append(e.Auto, string(stack.AutoAll))
	}
	if constraint != latest {
		e.Version = constraint
	}
	for name, text := range im.environment(w) {
		e.Env[name] = text.AsString()
	}
	for _, v := range w.values {
		switch {
		case v.Sensitive || !v.secret && v.parsed == cty.NilVal:
			e.Ignored = append(e.Ignored, v.Name)
		case v.Env:
			e.Env[v.Name] = v.Value
		default:
			e.Inputs[v.Name] = string(tokensFor(v.parsed).Bytes())
		}
	}
	return e
}

func setList(body *hclwrite.Body, name string, texts []string) {
	var items []hclwrite.Tokens
	for _, text := range texts {
		items = append(items, quoted(text))
	}
	if len(items) > 0 {
		body.SetAttributeRaw(name, hclwrite.TokensForTuple(items))
	}
}

// variablesText returns a workspace's variable file, which is empty if it needs none.
func variablesText(w *workspace) []byte {
	file := hclwrite.NewEmptyFile()
	for _, v := range w.values {
		if v.Env || v.parsed == cty.NilVal {
			continue
		}
		if v.set != nil {
			comment := "# From the variable set " + strings.Join(strings.Fields(v.set.Name), " ") + ".\n"
			file.Body().AppendUnstructuredTokens(hclwrite.Tokens{{Type: hclsyntax.TokenComment, Bytes: []byte(comment)}})
		}
		file.Body().SetAttributeRaw(v.Name, tokensFor(v.parsed))
	}
	return file.Bytes()
}

// environment returns a deployment's env. The service also tells every module which workspace it runs in, and a module that
// declares those variables with defaults would silently use the defaults.
func (im *importer) environment(w *workspace) map[string]cty.Value {
	if w.runsLocally() {
		return nil
	}
	env := map[string]cty.Value{
		"TF_VAR_TFC_WORKSPACE_NAME": cty.StringVal(w.Name),
		"TF_VAR_TFC_WORKSPACE_SLUG": cty.StringVal(im.from.Organization + "/" + w.Name),
	}
	if w.projectName() != "" {
		env["TF_VAR_TFC_PROJECT_NAME"] = cty.StringVal(w.projectName())
	}
	if branch := cmp.Or(w.stack.branch, w.lastDefaultBranch()); w.stack.repo != "" && branch != "" {
		env["TF_VAR_TFC_CONFIGURATION_VERSION_GIT_BRANCH"] = cty.StringVal(branch)
	}
	for _, v := range w.values {
		if v.Env && v.parsed != cty.NilVal {
			env[v.Name] = v.parsed
		}
	}
	return env
}

// approval returns a deployment's approval.auto. It never approves what the workspace would have shown to a person, and no destroy.
func (im *importer) approval(w *workspace) string {
	why := ""
	switch {
	case !w.AutoApply || w.stack.repo == "": // the setting does not cover runs from the command line
		return "none"
	case w.unchecked:
		why = "a policy set or a run task that checked its runs was not carried over, or could not be read"
	case w.lostIdentity:
		why = "its runs had dynamic credentials or those of an agent, and may now reach another account"
	case w.VCSRepo != nil && w.VCSRepo.TagsRegex != "":
		why = "only tags started its runs, and now every commit does"
	case len(w.details.Triggers) > 0 && !w.AutoApplyRunTrigger:
		why = "the runs that its run triggers started needed a person"
	default:
		im.note(w, kindAutoApply, "no-destroy")
		return "no-destroy"
	}
	im.note(w, kindAutoApply, "none, since %s", why)
	return "none"
}

// promotions turns the run triggers within each stack into after, which may have no cycle.
func (im *importer) promotions(members []*workspace) map[*workspace][]string {
	within := func(w *workspace) []*workspace {
		return slices.DeleteFunc(im.upstreams(w), func(other *workspace) bool { return !slices.Contains(w.stack.members, other) })
	}
	cycles, after := graph.Cycles(members, within), map[*workspace][]string{}
	for _, w := range members {
		for _, upstream := range within(w) {
			if cycles[upstream] == cycles[w] {
				im.note(w, kindTrigger, "from %s, since the triggers form a cycle", upstream.Name)
			} else {
				after[w] = withAll(after[w], []string{upstream.deployment})
			}
		}
	}
	return after
}

const (
	latest = "latest"
	// oldestTested stands in for a version that Terrace cannot drive.
	oldestTested = "1.5.7"
)

var versionNumber = regexp.MustCompile(`\d+(\.\d+)*`)

// engineVersion returns the newest version that the workspaces of one folder and branch use, since that can read all their states.
func (im *importer) engineVersion(members []*workspace) string {
	base := func(constraint string) *version.Version {
		return version.Must(version.NewVersion(cmp.Or(versionNumber.FindString(constraint), "999")))
	}
	var constraints []string
	for _, w := range members {
		constraint := latest
		if allowed, err := version.NewConstraint(w.TerraformVersion); err == nil {
			constraint = w.TerraformVersion
			if !install.Supported(stack.Terraform, base(constraint)) && !allowed.Check(base(oldestTested)) {
				constraint = oldestTested
			}
		}
		constraints = append(constraints, constraint)
	}
	chosen := slices.MaxFunc(constraints, func(a, b string) int { return base(a).Compare(base(b)) })
	for _, w := range members {
		if cmp.Or(w.TerraformVersion, latest) != chosen {
			im.note(w, kindVersion, "%s becomes %s", w.TerraformVersion, chosen)
		}
	}
	return chosen
}
