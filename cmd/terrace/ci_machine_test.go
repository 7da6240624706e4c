package main

import (
	"cmp"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/testenv"
)

type values = map[string]string

func merged(all ...values) values {
	out := values{}
	for _, v := range all {
		maps.Copy(out, v)
	}
	return out
}

// machine is a CI job's machine: an empty folder and an empty home.
type machine struct {
	t               *testing.T
	root, dir, temp string
	env             values
	cancel          *cancellation // nil unless its job is to be cancelled
}

func newMachine(t *testing.T) *machine {
	root := t.TempDir()
	m := &machine{t: t, root: root, dir: filepath.Join(root, "s"), temp: filepath.Join(root, "temp"), env: pairs(strings.Join(testenv.Env(t), "\n"))}
	check(t, errors.Join(os.Mkdir(m.dir, 0o777), os.Mkdir(m.temp, 0o777)))
	// Everything is on PATH, so a step that installs anything is at fault.
	for _, installer := range []string{"go", "pipx", "apt-get"} {
		m.program(installer, "echo \"$0 must not run\"; exit 1")
	}
	return m
}

// program puts a script at the front of PATH.
func (m *machine) program(name, script string) {
	tools, _, _ := strings.Cut(m.env["PATH"], string(os.PathListSeparator))
	check(m.t, os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

// bash runs a script, and returns its log and exit code. As the runners do, it passes the script as a file:
// with -c, bash would give its process to the last command unasked.
func (m *machine) bash(script string, env values) (string, int) {
	dir := m.t.TempDir()
	writeFile(m.t, filepath.Join(dir, "script"), script)
	log, err := os.Create(filepath.Join(dir, "log"))
	check(m.t, err)
	defer log.Close()
	cmd := exec.Command("bash", "--noprofile", "--norc", filepath.Join(dir, "script"))
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, log, log
	for name, value := range merged(m.env, env) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	check(m.t, cmd.Start())
	if m.cancel != nil {
		m.cancel.during(m.t, script, cmd.Process, log.Name())
	}
	_ = cmd.Wait() // the exit code says it all
	out := readFile(m.t, log.Name())
	m.t.Logf("$ %s\n%s[exit %d]", script, out, cmd.ProcessState.ExitCode())
	return out, cmd.ProcessState.ExitCode()
}

func (m *machine) must(script string, env values) string {
	m.t.Helper()
	out, code := m.bash("set -e\n"+script, env)
	if code != 0 {
		m.t.FailNow()
	}
	return out
}

// checkOut clones as deep as a pipeline asks: "0" for the whole history, and by default one commit.
func (m *machine) checkOut(repository, depth string) {
	option := map[bool]string{false: "--depth=" + cmp.Or(depth, "1")}[depth == "0"]
	m.must(`git clone -q $OPTION "file://$FROM" .`, values{"FROM": repository, "OPTION": option})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	check(t, err)
	return string(text)
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(text), 0o666)))
}

func readYAML[T any](t *testing.T, name string) (doc T) {
	t.Helper()
	check(t, yaml.Unmarshal([]byte(readFile(t, name)), &doc))
	return doc
}

// ordered is a YAML mapping in the order written.
type ordered[T any] struct {
	names []string
	items map[string]T
}

func (o *ordered[T]) UnmarshalYAML(node *yaml.Node) error {
	for i := 0; i < len(node.Content); i += 2 {
		o.names = append(o.names, node.Content[i].Value)
	}
	return node.Decode(&o.items)
}

// pairs reads lines of NAME=VALUE.
func pairs(text string) values {
	found := values{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "="); ok {
			found[name] = value
		}
	}
	return found
}

// substitute replaces each match of a pattern with what its first group stands for.
func substitute(pattern *regexp.Regexp, text string, value func(name, match string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return value(pattern.FindStringSubmatch(match)[1], match) })
}

// holds evaluates a condition of any of the three CIs, whose syntax is Go's but for quotes and the dollar sign.
// Names are looked up with dots between their parts, and a function without arguments by its name.
func holds(t *testing.T, condition string, names values) bool {
	t.Helper()
	tree, err := parser.ParseExpr(strings.NewReplacer("${{", "", "}}", "", "'", `"`, "$", "").Replace(condition))
	check(t, err)
	var value, name func(ast.Expr) string
	truth := func(e ast.Expr) bool { return value(e) != "" }
	boolean := func(b bool) string { return map[bool]string{true: "true"}[b] }
	name = func(e ast.Expr) string {
		switch e := e.(type) {
		case *ast.Ident:
			return e.Name
		case *ast.SelectorExpr:
			return name(e.X) + "." + e.Sel.Name
		case *ast.IndexExpr:
			return name(e.X) + "." + value(e.Index)
		}
		t.Fatalf("cannot evaluate %s", condition)
		return ""
	}
	value = func(e ast.Expr) string {
		switch e := e.(type) {
		case *ast.BasicLit:
			text, _ := strconv.Unquote(e.Value)
			return text
		case *ast.UnaryExpr:
			return boolean(!truth(e.X))
		case *ast.BinaryExpr:
			switch e.Op {
			case token.LAND:
				return boolean(truth(e.X) && truth(e.Y))
			case token.EQL, token.NEQ:
				return boolean((value(e.X) == value(e.Y)) == (e.Op == token.EQL))
			}
		case *ast.CallExpr:
			switch function := name(e.Fun); function {
			case "and":
				all := true
				for _, arg := range e.Args {
					all = all && truth(arg)
				}
				return boolean(all)
			case "eq", "ne":
				return boolean((value(e.Args[0]) == value(e.Args[1])) == (function == "eq"))
			case "succeededOrFailed":
				return "true"
			case "succeeded":
				return names[function]
			case "cancelled", "canceled":
				return names["cancelled"]
			}
		}
		return names[name(e)]
	}
	return truth(tree)
}
