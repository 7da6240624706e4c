// Package vars finds each variable's value in the engine's own order of precedence.
// It keeps where the value came from and what it overrode.
package vars

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Flag is one --var NAME=VALUE or, with File, one --var-file PATH.
type Flag struct {
	File  bool
	Value string
}

// Gather collects the values from outside the snapshot: TF_VAR_*, then the flags in order.
// Files are read relative to cwd, and named relative to stackDir.
func Gather(environ []string, flags []Flag, cwd, stackDir string) ([]stack.Given, diag.List) {
	var (
		given []stack.Given
		diags diag.List
	)
	for _, entry := range environ {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, "TF_VAR_"); ok && name != "" {
			given = slices.DeleteFunc(given, func(g stack.Given) bool { return g.Name == name })
			given = append(given, stack.Given{Name: name, Text: text, Origin: stack.Origin{Kind: stack.FromEnvironment}})
		}
	}
	for _, flag := range flags {
		if flag.File {
			values, problems := readVarFile(flag.Value, cwd, stackDir)
			given, diags = append(given, values...), append(diags, problems...)
			continue
		}
		name, text, ok := strings.Cut(flag.Value, "=")
		if !ok || name == "" || name != strings.TrimSpace(name) {
			// What was typed may be a secret that lost its name, so it is not repeated.
			diags = append(diags, diag.Errorf("Invalid --var option", `Write it as --var NAME=VALUE, with no space before the "=".`))
			continue
		}
		given = append(given, stack.Given{Name: name, Text: text, Origin: stack.Origin{Kind: stack.FromFlag}})
	}
	return given, diags
}

// FileName returns a --var-file's path as a name in the stack's tree, to compare with Deployment.VarFiles.
func FileName(typed, cwd, stackDir string) string {
	file := from(cwd, typed)
	// Only folders are resolved: a file that is a link keeps the name that the user knows it by.
	rel, err := filepath.Rel(realPath(from(cwd, stackDir)), filepath.Join(realPath(filepath.Dir(file)), filepath.Base(file)))
	if err != nil {
		return filepath.ToSlash(file)
	}
	return filepath.ToSlash(rel)
}

func from(cwd, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(cwd, name)
}

func realPath(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

func readVarFile(typed, cwd, stackDir string) ([]stack.Given, diag.List) {
	name := FileName(typed, cwd, stackDir)
	text, err := readText(from(cwd, typed))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, diag.List{diag.Errorf("Variable file not found", "There is no %q in %s. Check the path given to --var-file.", typed, cwd)}
	case err != nil:
		return nil, diag.List{diag.Errorf("Cannot read variable file", "%s.", err).At(diag.Pos{File: name})}
	}
	return givenIn(name, text)
}

// FromHCL reads a value that came as an expression, as the stock CLIs send -var to a server.
func FromHCL(name, expression string) (stack.Given, error) {
	given, diags := givenIn("-var", []byte(name+" = "+expression+"\n"))
	if diags.HasErrors() || len(given) != 1 || given[0].Name != name { // the parser's own words may quote a secret
		return stack.Given{}, diag.Errorf("Invalid value for variable "+name, "It must be one constant, written as in a .tfvars file.")
	}
	given[0].Origin.Pos = diag.Pos{}
	return given[0], nil
}

func givenIn(name string, text []byte) ([]stack.Given, diag.List) {
	assignments, diags := assignmentsOf(module.Parse(name, text))
	var given []stack.Given
	for _, attr := range assignments {
		pos := diag.PosOf(attr.NameRange)
		value, ok := constant(attr.Expr, funcs.NewBudget())
		if !ok {
			diags = append(diags, notConstant(attr.Name).At(pos))
			continue
		}
		encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		if err != nil {
			diags = append(diags, notConstant(attr.Name).At(pos))
			continue
		}
		given = append(given, stack.Given{Name: attr.Name, Value: encoded, Origin: stack.Origin{Kind: stack.FromFlag, Pos: pos}})
	}
	return given, diags
}

// readText stops just past the size that the parser takes, since the file may be a pipe without end.
func readText(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, module.MaxFileSize+1))
	if err != nil || len(raw) > module.MaxFileSize {
		return raw, err
	}
	return source.DecodeText(raw)
}
