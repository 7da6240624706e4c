package engine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// CLIConfig is the part of the operator's CLI configuration that a sandboxed engine gets.
type CLIConfig struct {
	// Text says where providers and registries are. It has no credentials, and no shared plugin cache.
	Text []byte
	// Mirrors are the folders of the filesystem mirrors, and the targets of the symbolic links in them.
	Mirrors []string
}

// ReadCLIConfig reads the file that the environment names, or else the one in the home folder.
func ReadCLIConfig(environ []string) (CLIConfig, error) {
	env := Variables(environ)
	for _, name := range cliConfigFiles(env) {
		if c, err := readCLIConfig(name); namedCLIConfig(env) != "" || !errors.Is(err, fs.ErrNotExist) {
			return c, err
		}
	}
	return CLIConfig{}, nil
}

// cliConfigFiles lists where the CLI configuration may be. The first file that exists counts.
func cliConfigFiles(env map[string]string) []string {
	if name := namedCLIConfig(env); name != "" {
		return []string{name}
	}
	if home := homeOf(env); home != "" {
		return []string{filepath.Join(home, ".tofurc"), filepath.Join(home, ".terraformrc")}
	}
	return nil
}

func namedCLIConfig(env map[string]string) string {
	return cmp.Or(env["TF_CLI_CONFIG_FILE"], env["TERRAFORM_CONFIG"])
}

func homeOf(env map[string]string) string { return cmp.Or(env["HOME"], os.Getenv("HOME")) }

func readCLIConfig(name string) (c CLIConfig, err error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return c, err
	}
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if diags.HasErrors() { // their wording may quote a token
		return c, diag.Errorf("Cannot read the CLI configuration",
			"Sandboxed engines get a copy of this file without its credentials. To make that copy, Terrace needs HCL 2 syntax, with no dev_overrides.").At(diag.Pos{File: name, Line: diags[0].Subject.Start.Line})
	}
	body, _ := file.Body.(*hclsyntax.Body)
	for _, block := range body.Blocks {
		if block.Type != "provider_installation" && block.Type != "host" {
			continue
		}
		c.Text = append(append(c.Text, block.Range().SliceBytes(text)...), '\n')
		for _, method := range block.Body.Blocks {
			attr := method.Body.Attributes["path"]
			if method.Type != "filesystem_mirror" || attr == nil {
				continue
			}
			v, diags := attr.Expr.Value(nil)
			if diags.HasErrors() || v.IsNull() || v.Type() != cty.String || !filepath.IsAbs(v.AsString()) {
				return c, diag.Errorf("A mirror needs an absolute path",
					"A relative path would point into the repository. Give the mirror's full path.").At(diag.Pos{File: name, Line: attr.SrcRange.Start.Line})
			}
			c.Mirrors = addWithLinkTargets(c.Mirrors, v.AsString())
		}
	}
	return c, nil
}

// addWithLinkTargets adds a path, with its symbolic links resolved, and does the same for every link below it.
func addWithLinkTargets(paths []string, path string) []string {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || slices.Contains(paths, path) {
		return paths
	}
	paths = append(paths, path)
	_ = filepath.WalkDir(path, func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type() == fs.ModeSymlink {
			paths = addWithLinkTargets(paths, name)
		}
		return nil // what cannot be read is the engine's to report
	})
	return paths
}
