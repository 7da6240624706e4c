package runner

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// environmentWarnings names what the user's environment asks for and this unit's engine does not get.
func (s *Session) environmentWarnings() (warnings diag.List) {
	for _, u := range s.unreachable {
		warnings = append(warnings, diag.Warnf("A relative path leads out of the private copy",
			"%s names %s, which lies too far above the repository for the engine to find it there. Write it as an absolute path.", u.File, u.Path))
	}
	env := engine.Variables(s.runner.opts.Env)
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(s.Folder.Survey().Texts, func(text []byte) bool {
			return slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
		})
	}
	if s.Target.Backend == nil && engine.SetsBackend(s.Engine.Env) {
		warnings = append(warnings, diag.Warnf("TF_CLI_ARGS_init has settings for a backend",
			"Terrace keeps the state of %s, so -backend-config has no effect. Remove it, or give the module a backend.", s.Target.Name))
	}
	if dir := env["TF_DATA_DIR"]; dir != "" && filepath.Clean(dir) != ".terraform" && (len(s.modules.downloaded) > 0 && mentions("path.module") || mentions("TF_DATA_DIR")) {
		warnings = append(warnings, diag.Warnf("TF_DATA_DIR does not reach the engine",
			"Each unit keeps its downloaded modules in a .terraform of its own, so path.module in them does not start with %s. Unset the variable.", dir))
	}
	if env["TF_WORKSPACE"] != "" && mentions("TF_WORKSPACE", `"local-exec"`, `"external"`) {
		warnings = append(warnings, diag.Warnf("TF_WORKSPACE does not reach the module's programs",
			"Terrace selects the workspace itself. If a program needs the name, pass it terraform.workspace."))
	}
	return warnings
}

// reads returns what the unit's code may read, with its downloaded modules.
func (s *Session) reads() *filedeps.Answer {
	if len(s.modules.downloaded) > 0 {
		return s.modules.remoteReads().all
	}
	return s.Target.Tree.UnitReads(nil, s.Target.ForFiledeps(s.Target.Tree))
}

// alterationWarnings names the files that the module lists, packs or looks for, and that differ between the private copy and
// the user's folder.
func (s *Session) alterationWarnings() (warnings diag.List) {
	altered, tree := s.Folder.Alterations(), s.Target.Tree
	if tree.Snapshot.Commit.ID != "" && !s.hasGit {
		altered = append(altered, workdir.Alteration{Name: ".git/HEAD", How: "leaves out"})
	}
	reads := s.reads()
	for _, a := range altered {
		if !reads.Lists(a.Name) {
			continue
		}
		name, _ := filepath.Rel(tree.Snapshot.Dir, a.Name) // both are local
		warnings = append(warnings, diag.Warnf("The module lists or packs a file that Terrace "+a.How,
			"Terrace %s %s in its copy of the module, so the list or archive is not the bare engine's. "+
				"Exclude that file, or keep what is listed in a folder of its own.", a.How, filepath.ToSlash(name)).At(s.Target.Pos))
	}
	return append(warnings, s.missingFileWarnings(reads)...)
}

// outdatedFileWarnings names the git-ignored files, such as a kubeconfig, that a destroy takes from the last apply although
// the user has newer ones.
func (s *Session) outdatedFileWarnings() (warnings diag.List) {
	tree, reads, own := s.Target.Tree, s.reads(), written.ByPath(s.spec.Kept)
	for _, f := range tree.Snapshot.Ignored {
		_, wrote := own[f.Path]
		if wrote || !reads.Reads(f.Path) && !reads.Mentions(f.Path) {
			continue
		}
		name := tree.Name(f.Path)
		used, copyErr := os.ReadFile(s.Folder.Abs(name))
		current, ownErr := os.ReadFile(filepath.Join(s.runner.opts.Dir, name))
		if copyErr == nil && ownErr == nil && !bytes.Equal(used, current) && len(warnings) < written.MaxWarnings {
			warnings = append(warnings, diag.Warnf("The destroy uses "+name+" as it was at the last apply",
				"Your folder has another version. To use the files as they are now, add --from-files."))
		}
	}
	return warnings
}

// missingFileWarnings names the state files and git's files that the module looks for, and that only the user's folder has.
func (s *Session) missingFileWarnings(reads *filedeps.Answer) (warnings diag.List) {
	for _, place := range reads.Sought {
		name := s.Target.Tree.Name(place.Dir)
		isState, isGitFile := source.IsState(path.Base(name)), source.InGitDir(name)
		if !isState && !isGitFile || s.runner.opts.Confine || isFile(s.Folder.Abs(name)) || !isFile(filepath.Join(s.runner.opts.Dir, name)) {
			continue
		}
		summary, detail := "The module looks for a state file",
			"A run sees neither untracked state files nor the module's own, so it finds no %s. Give the module its absolute path."
		if isGitFile {
			summary, detail = "The module looks for one of git's files",
				"Terrace's copy of the repository has no %s. Pass the value as a variable, or read it from .git/HEAD or with git."
		}
		warnings = append(warnings, diag.Warnf(summary, detail, name).At(s.Target.Pos))
	}
	return warnings
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
