package checkov

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/terrace/terrace/internal/sandbox"
)

// program is an installed Checkov.
type program struct {
	path       string
	searchPath []string
	systemRoot string // Python cannot start on Windows without it
	sandbox    *sandbox.Policy
}

func findProgram(env []string) (program, error) {
	var p program
	for _, dir := range filepath.SplitList(getenv(env, "PATH")) {
		if filepath.IsAbs(dir) { // a relative entry could lead into the repository
			p.searchPath = append(p.searchPath, dir)
		}
	}
	p.systemRoot = getenv(env, "SYSTEMROOT")
	p.path = p.look("checkov")
	if p.path == "" {
		return p, ErrNotInstalled
	}
	return p, nil
}

func getenv(env []string, name string) (value string) {
	for _, entry := range env {
		k, v, _ := strings.Cut(entry, "=")
		if k == name || runtime.GOOS == "windows" && strings.EqualFold(k, name) {
			value = v
		}
	}
	return value
}

func (p program) look(name string) string {
	for _, dir := range p.searchPath {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return found
		}
	}
	return ""
}

// environment has nothing of the user's but PATH: Checkov takes flags, keys and variable values from there.
func (p program) environment(home string) []string {
	env := []string{
		"PATH=" + strings.Join(p.searchPath, string(os.PathListSeparator)),
		"HOME=" + home, "TMPDIR=" + home,
		"PYTHONUTF8=1", "PYTHONHASHSEED=0",
		"CKV_SKIP_PACKAGE_UPDATE_CHECK=true",
		"CHECKOV_PARALLELIZATION_TYPE=none", // its own workers lose results silently when they die
	}
	// `pip install --user` puts the library under the real home, near the script.
	userBase := p.path
	if real, err := filepath.EvalSymlinks(p.path); err == nil {
		userBase = real
	}
	userBase = filepath.Dir(filepath.Dir(userBase))
	if runtime.GOOS == "windows" {
		userBase = filepath.Dir(userBase)
		env = append(env, "SYSTEMROOT="+p.systemRoot, "USERPROFILE="+home, "TEMP="+home, "TMP="+home)
	}
	return append(env, "PYTHONUSERBASE="+userBase)
}

var (
	pythonName = regexp.MustCompile(`^python[\d.]*$`)
	// Installers write this under #!/bin/sh when the interpreter's path is long or has spaces.
	trampoline = regexp.MustCompile(`(?m)^'''exec' (?:"([^"$]+)"|'([^']+)'|(/\S+)) "\$0"`)
)

// interpreter returns the command that starts Checkov's own Python, or nil if the program is not the stock script.
func (p program) interpreter() []string {
	if runtime.GOOS == "windows" { // it cannot fork
		return nil
	}
	f, err := os.Open(p.path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, 4096))
	script, ok := strings.CutPrefix(string(head), "#!")
	if !ok || !strings.Contains(script, "\nfrom checkov.main import Checkov") {
		return nil
	}
	line, _, _ := strings.Cut(script, "\n")
	words := strings.Fields(line)
	if m := trampoline.FindStringSubmatch(script); m != nil {
		words = []string{m[1] + m[2] + m[3]}
	} else if len(words) == 2 && filepath.Base(words[0]) == "env" {
		words = []string{p.look(words[1])}
	}
	if len(words) == 0 || !pythonName.MatchString(filepath.Base(words[0])) {
		return nil
	}
	return words
}
