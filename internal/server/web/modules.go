package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/releases"
	"github.com/terrace/terrace/internal/server/service"
)

const modulesPath = "/modules"

type modulesView struct {
	Modules []service.ModuleSummary
	// These are only for administrators.
	Suggested   []service.NewModule
	Credentials []service.CredentialInfo // those that are limited to some stacks
}

func modulesPage(v *visit) (err error) {
	var view modulesView
	view.Modules, err = v.s.Modules(v.ctx())
	if err == nil && v.who.Admin() {
		view.Suggested, err = v.s.SuggestedModules(v.ctx())
	}
	if err == nil && v.who.Admin() {
		view.Credentials, err = v.s.Credentials(v.ctx())
	}
	if err != nil {
		return err
	}
	view.Credentials = slices.DeleteFunc(view.Credentials, func(c service.CredentialInfo) bool { return len(c.Stacks) == 0 })
	return show(v, page{File: "modules", Title: "Modules", Section: "modules"}, view)
}

type moduleView struct {
	service.ModuleDetail
	URL, RepoPage string
	// Shown is the version that the page describes, and Interface its module in the folder Dir.
	Shown     service.ModuleVersion
	Dir       string
	Interface *module.Interface
	Dirs      []tab
	Usage     string
}

func (v *visit) moduleAddress() string {
	return v.r.PathValue("namespace") + "/" + v.r.PathValue("module") + "/" + v.r.PathValue("system")
}

func modulePage(v *visit) error {
	m, err := v.s.Module(v.ctx(), v.moduleAddress())
	if err != nil {
		return err
	}
	view := moduleView{ModuleDetail: m, URL: modulesPath + "/" + m.Address, RepoPage: repoPage(m.Repo)}
	if version := cmp.Or(v.query.Get("version"), v.trimmed("withdraw"), m.Latest); version != "" {
		view.Shown, err = v.s.ModuleVersion(v.ctx(), m.Address, version)
	}
	if err == nil && len(view.Shown.Modules) > 0 {
		err = view.choose(v.query.Get("dir"))
	}
	if err != nil {
		return err
	}
	return show(v, page{File: "module", Title: m.Address, Section: "modules"}, view)
}

// choose shows the module in one of the version's folders; by default, the first.
func (view *moduleView) choose(dir string) error {
	dirs := slices.Sorted(maps.Keys(view.Shown.Modules))
	view.Dir = cmp.Or(dir, dirs[0])
	described, found := view.Shown.Modules[view.Dir]
	if !found {
		return auth.ErrNotFound
	}
	for _, d := range dirs {
		label := d
		if d == "." {
			label = "Root module"
		}
		view.Dirs = append(view.Dirs, newTab(label, link(view.URL, "version", view.Shown.Version.Version, "dir", d), d, view.Dir))
	}
	view.Interface, view.Usage = &described, usageOf(view.ModuleSummary, view.Shown.Version.Version, view.Dir, described)
	return nil
}

// usageOf returns a module block to copy, with a comment for each required input.
func usageOf(m service.ModuleSummary, version, dir string, described module.Interface) string {
	name, source := strings.Split(m.Address, "/")[1], m.Source
	if name[0] >= '0' && name[0] <= '9' { // a block's name cannot start with a digit
		name = "_" + name
	}
	if dir != "." {
		source += "//" + dir
	}
	var text strings.Builder
	fmt.Fprintf(&text, "module %q {\nsource = %q\nversion = %q\n", name, source, version)
	for i, input := range described.Inputs {
		if i == 0 && input.Required {
			text.WriteString("\n")
		}
		if input.Required {
			fmt.Fprintf(&text, "# %s = (required)\n", strings.Join(strings.Fields(input.Name), " "))
		}
	}
	return string(hclwrite.Format([]byte(text.String() + "}")))
}

func publishModule(v *visit) error {
	m, _, err := v.s.PublishModule(v.ctx(), service.NewModule{
		Address: v.trimmed("address"), Credential: v.trimmed("credential"),
		ModuleOrigin: service.ModuleOrigin{Repo: v.trimmed("repo"), Path: v.trimmed("path"), TagPrefix: v.trimmed("tag_prefix")},
	})
	if err != nil {
		return err
	}
	return v.redirect(modulesPath + "/" + m.Address)
}

func removeModule(v *visit) error {
	if err := v.s.RemoveModule(v.ctx(), v.moduleAddress()); err != nil {
		return err
	}
	return v.done(modulesPath, "removed")
}

func withdrawModuleVersion(v *visit) error {
	version := releases.Normal(v.trimmed("confirm"))
	if version == "" || version != v.trimmed("withdraw") {
		return diag.Errorf("The version was not withdrawn", "Type its number to confirm.")
	}
	if err := v.s.WithdrawModuleVersion(v.ctx(), v.moduleAddress(), version); err != nil {
		return err
	}
	return v.done(modulesPath+"/"+v.moduleAddress(), "removed")
}
