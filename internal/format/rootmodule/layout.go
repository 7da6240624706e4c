package rootmodule

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/source"
)

var (
	valueFolders   = []string{envVars, "envs", "environments", "env", "vars", "tfvars"}
	backendFolders = []string{"backends", "backend", "backend-configs", "backend-config"}

	sharedStem  = regexp.MustCompile(`^(common|shared|globals?|defaults|base|all|secrets?|variables|vars)$`)
	sampleStem  = regexp.MustCompile(`(^|[._-])(example|sample|template)s?($|[._-])`)
	backendWord = regexp.MustCompile(`^backend(?:[._-]config)?(?:[._-]|$)|[._-]backend(?:[._-]config)?$`)
)

// layout is what the names of a folder's files say about its deployments.
type layout struct {
	files   fs.FS
	backend string // the module's

	// Files by deployment; those under "" are for all of them.
	varFiles, backendFiles map[string][]string
	workspaces             []string
	stacks                 []string // folders that are root modules of their own
	misnamed               []string
	ambiguous              []string // files that may or may not be deployments
}

func findLayout(files fs.FS, backend string) *layout {
	l := &layout{files: files, backend: backend, varFiles: map[string][]string{}, backendFiles: map[string][]string{}}
	for _, dir := range valueFolders {
		for _, base := range l.list(dir, false) {
			l.addFile(dir, base, "")
		}
		for _, name := range l.list(dir, true) {
			l.addFolder(path.Join(dir, name))
		}
	}
	for _, dir := range slices.Concat([]string{"."}, backendFolders) {
		for _, base := range l.list(dir, false) {
			l.addFile(dir, base, "")
		}
	}
	for _, name := range l.list(workspacesDir, true) {
		l.addWorkspace(name)
	}
	if selected, err := fs.ReadFile(files, ".terraform/environment"); err == nil {
		l.addWorkspace(strings.TrimSpace(string(selected)))
	}
	l.dropAmbiguous()
	return l
}

// dropAmbiguous removes the names that only the user can confirm as deployments. A deployment block in the draft would count
// as that confirmation.
func (l *layout) dropAmbiguous() {
	named := maps.Clone(l.varFiles)
	delete(named, "")
	tree, err := treeOf(l.files, slices.Concat(slices.Collect(maps.Values(named))...), "")
	if err != nil {
		return // the notes on state say so
	}
	cfg, _ := config.Read(tree)
	for _, name := range (envvars.Folder{Tree: tree, Config: cfg, Files: named}).Sort().Dormant {
		hasOwnFolder := path.Base(path.Dir(named[name][0])) == name
		if !hasOwnFolder && len(l.backendFiles[name]) == 0 && !slices.Contains(l.workspaces, name) {
			l.ambiguous = append(l.ambiguous, named[name]...)
			delete(l.varFiles, name)
		}
	}
}

// list returns the visible files, or folders, in dir. One that cannot be read has none.
func (l *layout) list(dir string, folders bool) []string {
	entries, _ := fs.ReadDir(l.files, dir)
	var names []string
	for _, e := range entries {
		info, err := fs.Stat(l.files, path.Join(dir, e.Name()))
		if err == nil && !strings.HasPrefix(e.Name(), ".") && (folders && info.IsDir() || !folders && info.Mode().IsRegular()) {
			names = append(names, e.Name())
		}
	}
	return names
}

func (l *layout) addFolder(dir string) {
	bases := l.list(dir, false)
	if slices.ContainsFunc(bases, source.IsConfig) {
		l.stacks = append(l.stacks, dir)
		return
	}
	for _, base := range bases {
		l.addFile(dir, base, path.Base(dir))
	}
}

// addFile records a variable or backend file under the deployment owner. If owner is "", the file's name gives the
// deployment.
func (l *layout) addFile(dir, base, owner string) {
	stem, isVars := varFileStem(base)
	ext := path.Ext(base)
	if !isVars {
		stem = strings.TrimSuffix(base, ext)
	}
	isSettings := isVars || slices.Contains([]string{".hcl", ".conf", ".config"}, ext)
	into := l.varFiles
	switch {
	case sampleStem.MatchString(stem), dir == "." && isVars && (stem == "terraform" || strings.HasSuffix(stem, ".auto")):
		return
	case ext == ".tfbackend", isSettings && (backendWord.MatchString(stem) || slices.Contains(backendFolders, dir)),
		isSettings && !isVars && dir != "." && owner == "" && l.hasVarFile(dir, stem):
		if l.backend == "" || hosted(l.backend) {
			return
		}
		into = l.backendFiles
		stem = backendWord.ReplaceAllString(strings.TrimSuffix(stem, "."+l.backend), "")
		if stem == "config" || stem == l.backend {
			stem = ""
		}
	case !isVars:
		return
	}
	if owner != "" {
		stem = owner
	}
	if sharedStem.MatchString(stem) {
		stem = ""
	}
	l.add(into, stem, path.Join(dir, base))
}

func (l *layout) hasVarFile(dir, stem string) bool {
	return slices.ContainsFunc(l.list(dir, false), func(base string) bool {
		other, ok := varFileStem(base)
		return ok && other == stem
	})
}

func (l *layout) add(into map[string][]string, name, file string) {
	if name != "" && !addr.ValidName(name) {
		l.misnamed = append(l.misnamed, file)
		return
	}
	into[name] = append(into[name], file)
	// As in the engine, terraform.tfvars has lower precedence than the other files.
	if files := into[name]; path.Base(file) == "terraform.tfvars" {
		into[name] = append([]string{file}, files[:len(files)-1]...)
	}
}

func (l *layout) addWorkspace(name string) {
	switch {
	case name == "" || name == defaultName || slices.Contains(l.workspaces, name):
	case !addr.ValidName(name) || !config.ValidWorkspace(name):
		l.misnamed = append(l.misnamed, path.Join(workspacesDir, name))
	default:
		l.workspaces = append(l.workspaces, name)
	}
}

// hasState is false for the empty file that the engine leaves after moving a state.
func (l *layout) hasState(file string) bool {
	info, err := fs.Stat(l.files, file)
	return err == nil && info.Size() > 0
}

// names lists the deployments that need a block.
func (l *layout) names() []string {
	names := slices.Concat(slices.Collect(maps.Keys(l.varFiles)), slices.Collect(maps.Keys(l.backendFiles)), l.workspaces)
	onlyShared := !slices.ContainsFunc(names, func(name string) bool { return name != "" }) && len(names) > 0
	if onlyShared || (len(l.workspaces) > 0 && l.hasState(stateFile)) {
		names = append(names, defaultName)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// workspaceOf returns the workspace that a deployment's block has to name, or "".
func (l *layout) workspaceOf(name string) string {
	// With a remote backend, only the selected workspace is visible on disk. If there is one, assume that the other
	// deployments use workspaces too.
	inferred := len(l.workspaces) > 0 && keepsState(l.backend) && len(l.backendFiles[name]) == 0
	if slices.Contains(l.workspaces, name) || (inferred && name != defaultName && config.ValidWorkspace(name)) {
		return name
	}
	return ""
}
