package source

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/fspath"
)

// These names have an effect both in a stack's folder and in the folders above it.
const (
	SettingsName         = "terrace.hcl"
	TofuVersionName      = ".opentofu-version"
	TerraformVersionName = ".terraform-version"
	PolicyFolder         = "policy"
)

// foldersAbove lists the folders that a stack may inherit settings from: its parents, up to the top of its repository.
// Outside a repository the list stops before the home folder, the file system's root and shared folders such as /tmp,
// because those belong to no project.
func foldersAbove(dir string) []string {
	var folders []string
	for at := dir; !fspath.Exists(filepath.Join(at, ".git")); at = filepath.Dir(at) {
		if filepath.Dir(at) == at {
			home, _ := os.UserHomeDir()
			end := slices.IndexFunc(append([]string{dir}, folders...), func(folder string) bool {
				info, err := os.Stat(folder)
				return err != nil || info.Mode()&fs.ModeSticky != 0 || folder == filepath.Dir(folder) || home != "" && folder == fspath.Real(home)
			})
			return folders[:max(end-1, 0)]
		}
		folders = append(folders, filepath.Dir(at))
	}
	return folders
}

// selectSettings selects the settings files above the stack, and returns those named terrace.hcl.
func (s *selection) selectSettings() (files []string) {
	s.selectAtlantis()
	for _, dir := range foldersAbove(s.stackDir) {
		file := filepath.Join(dir, SettingsName)
		if !fspath.Exists(file) || !s.admits(file) {
			continue
		}
		s.addFile(file, named)
		s.add(file, named) // if it is a link, its target too
		files = append(files, file)
		entries := s.readDir(dir)
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() && MakesStack(e.Name()) }); i >= 0 {
			s.stackMarkers = append(s.stackMarkers, filepath.Join(dir, entries[i].Name()))
		}
	}
	return files
}

func (s *selection) addStackMarkers() {
	for _, file := range s.stackMarkers {
		s.addFile(file, nearby)
	}
}

// addPolicies selects the policy folders above the stack that apply without any setting naming them.
func (s *selection) addPolicies(settings []string, top string) {
	for _, file := range settings {
		s.add(filepath.Join(filepath.Dir(file), PolicyFolder), nearby) // the default path of a policy block
	}
	// A policy folder with Rego files applies even with no terrace.hcl beside it, but only inside the stack's
	// repository.
	for _, dir := range foldersAbove(s.stackDir) {
		if folder := filepath.Join(dir, PolicyFolder); fspath.Within(top, dir) && s.holdsRego(fspath.Real(folder)) {
			s.add(folder, nearby)
		}
	}
}

func (s *selection) holdsRego(dir string) bool {
	return fspath.IsDir(dir) && s.admits(dir) && slices.ContainsFunc(s.readDir(dir), func(e fs.DirEntry) bool {
		return filepath.Ext(e.Name()) == ".rego" || e.Name() == filenames.PolicySet || e.IsDir() && s.holdsRego(filepath.Join(dir, e.Name()))
	})
}

// Settings returns a tree of just the settings files that a snapshot of the stack in dir would hold.
func Settings(ctx context.Context, dir string) (*Tree, error) {
	stackDir, err := realDir(dir)
	if err != nil {
		return nil, err
	}
	return newSelection(ctx, stackDir, stackDir, Options{}).settingsTree()
}

func (s *selection) settingsTree() (*Tree, error) {
	s.selectSettings()
	s.addStackMarkers()
	s.selectAtlantisValues()
	if own := filepath.Join(s.stackDir, SettingsName); fspath.Exists(own) {
		s.addFile(own, named)
		s.add(own, named)
	}
	return s.tree()
}
