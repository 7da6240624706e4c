// Package filedeps answers "what may this stack read?". It evaluates the syntax tree without running anything:
// each string becomes a set of patterns, with holes for what only the engine can work out.
package filedeps

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// FS is a tree of files. Names start at its root, which is ".", and use forward slashes.
// Every method follows links, and is safe for concurrent use.
type FS interface {
	// Kind says what is at a name.
	Kind(name string) Kind
	// ReadDir lists the names in a folder, sorted.
	ReadDir(dir string) []string
	// ReadText returns a file as UTF-8. It fails for one that has more bytes than limit.
	ReadText(name string, limit int64) ([]byte, error)
	// Resolve returns a name that is free of links and of "..", or "" if it leaves the tree.
	Resolve(name string) string
}

// Kind is what a name leads to.
type Kind int

// The kinds.
const (
	Missing Kind = iota
	Regular
	Folder
)

// Query says what to analyse.
type Query struct {
	FS FS
	// Dir is the stack's folder, free of links. A position in an answer names its file from there.
	Dir string
	// Watch is the stack's own statement of what else it reads; nil if it makes none.
	Watch *Watch
	// Engine is "terraform" or "tofu". If it is "", the files of both count.
	Engine string
	// Syntax keeps parsed files from one query to the next. It may be nil.
	Syntax *Syntax
}

// Watch is the watch setting. It stands in place of "everything".
type Watch struct {
	Patterns []Pattern
	Pos      diag.Pos
}

// Pattern is one entry of Watch. A folder that it matches counts whole.
type Pattern struct {
	Glob string // from the stack's folder, with *, **, ?, [...] and {a,b}
	Pos  diag.Pos
}

// Given is a variable's value from outside the files, as it was typed or as JSON. With no Name, it is a document of values.
type Given struct {
	Name, Text string
	// Unseen means that only the name is known, as of a server's secret.
	Unseen bool
}

// Unit is a root module with the values that it runs on.
type Unit struct {
	Dir    string // the module's folder in the FS
	Inputs map[string]cty.Value
	// Providers has an object for each configuration that is written beside the module.
	Providers []cty.Value
	// Others are more strings that may be paths from Dir, such as those in the environment.
	Others    []string
	Workspace string
	// Generated has files that are added to the FS for the engine, by name in it.
	Generated map[string][]byte
	// Downloads has the folder of each remote module, by the names of the calls that lead to it, such as "vpc.subnets".
	// It is nil before init.
	Downloads map[string]string
}

// Answer is what a stack or a unit may read. Names are those of the FS.
type Answer struct {
	// Modules are the stack's folder and its local modules, sorted by name. Each counts whole.
	Modules []Module
	// Files are the files and folders that paths lead to, sorted by name. A folder counts whole.
	Files []File
	// Sought are the places that were looked at, whether or not anything is there.
	Sought []Place
	// Listed are the folders whose entries the code lists or packs, sorted.
	Listed []string
	// Writes are the places that resources write to.
	Writes []Place

	// Unbounded means that it may read any file at all.
	Unbounded bool
	// Reason says why it is unbounded. It is also set if only Watch keeps it from being so.
	Reason Reason
	// Program is the first place that runs a program, whatever Watch says; nil if none does.
	Program *Reason
	// Outside is the first place that reads a file of the machine, such as ~/.ssh/id_rsa.pub; nil if none does.
	Outside *Reason
	// State is the first place that reads another state, which may change at any time; nil if none does.
	State *Reason
	// Absolute are absolute paths in arguments that may or may not be for files of the machine.
	Absolute []string
	// Remote means that it calls a remote module whose code was not seen.
	Remote bool
	// Unmatched are the patterns of Watch that match nothing.
	Unmatched []Pattern

	listings, reads, mentions []Place
}

// Module is a folder whose configuration files are loaded.
type Module struct {
	Dir  string
	Root bool // an engine runs in it
	Step bool // it is a step of a bundle
}

// File is a file or a folder that may be read.
type File struct {
	Name string
	// Named is false if it only lies in a folder of the stack that is read with no filter, or is only written.
	Named bool
	// Written means that nothing reads it but a resource that writes it.
	Written bool
}

// Reason is a place in the code and what it does, such as "it runs a local-exec provisioner".
type Reason struct {
	Text string
	diag.Pos
}

func (r Reason) String() string {
	if r.File == "" {
		return r.Text
	}
	return r.Text + " (" + r.Pos.String() + ")"
}

// Names lists Modules and Files together.
func (a *Answer) Names() (names []string) {
	for _, m := range a.Modules {
		names = append(names, m.Dir)
	}
	for _, f := range a.Files {
		names = append(names, f.Name)
	}
	return names
}

// Opaque reports whether the code may read files that it does not name, even if Watch says which.
func (a *Answer) Opaque() bool { return a.Reason.Text != "" }

// Lists reports whether a file of this name, if it were there, would be listed or packed.
func (a *Answer) Lists(name string) bool {
	return slices.ContainsFunc(a.listings, func(p Place) bool { return p.Has(name) })
}

// Reads reports whether a file of this name, if it were there, would be read, listed or packed.
func (a *Answer) Reads(name string) bool {
	return slices.ContainsFunc(a.reads, func(p Place) bool { return p.Has(name) })
}

// Mentions reports whether a string that may be a path, such as a word of a command, leads to a name.
func (a *Answer) Mentions(name string) bool {
	return slices.ContainsFunc(a.mentions, func(p Place) bool { return p.Has(name) })
}

// OfStack analyses the stack in q.Dir for all its deployments. The answer includes what Terrace itself reads:
// the files that settings name, variable files and schemas. settings has the terrace.hcl files above the stack.
func OfStack(q Query, settings []string, given []Given) *Answer {
	a := newAnalysis(q)
	a.stack(settings, given)
	return a.finish()
}

// OfUnit analyses one root module on known values.
func OfUnit(q Query, u Unit) *Answer {
	a := newAnalysis(q)
	a.unit(u)
	return a.finish()
}

// analysis is the state of one query.
type analysis struct {
	Query
	answer    Answer
	modules   map[string]Module
	files     map[string]File
	looked    map[look][]string
	loaded    map[folderKind]*config
	decoded   map[string]*value
	generated map[string][]byte
	downloads map[string]string
	workspace *value
	// outside covers the values from outside the files, as an object.
	outside *value
	// steps and depth bound the work, since a repository is untrusted.
	steps, depth int
}

func newAnalysis(q Query) *analysis {
	if q.Syntax == nil {
		q.Syntax = &Syntax{}
	}
	return &analysis{
		Query: q, modules: map[string]Module{}, files: map[string]File{}, looked: map[look][]string{},
		loaded: map[folderKind]*config{}, decoded: map[string]*value{}, workspace: str(segmentHole),
	}
}

func (a *analysis) finish() *Answer {
	a.answer.Unbounded = a.answer.Opaque()
	if a.Watch != nil {
		a.watch()
	}
	answer := a.answer
	for _, dir := range slices.Sorted(maps.Keys(a.modules)) {
		answer.Modules = append(answer.Modules, a.modules[dir])
	}
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		answer.Files = append(answer.Files, a.files[name])
	}
	for _, p := range answer.listings {
		answer.Listed = append(answer.Listed, p.Dir)
	}
	answer.Listed = sortedSet(answer.Listed)
	answer.Absolute = sortedSet(answer.Absolute)
	return &answer
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

// giveUp makes the answer unbounded. The first reason stays.
func (a *analysis) giveUp(at diag.Pos, text string) {
	if !a.answer.Opaque() {
		a.answer.Reason = Reason{text, at}
	}
}

func (a *analysis) runsProgram(at diag.Pos, text string) {
	if a.answer.Program == nil {
		a.answer.Program = &Reason{text, at}
	}
	a.giveUp(at, text)
}

const (
	maxSteps = 5_000_000
	maxDepth = 2000
)

// spend counts work, and reports whether it may go on.
func (a *analysis) spend(steps int, at diag.Pos) bool {
	a.steps += steps
	if a.steps > maxSteps || a.depth > maxDepth {
		a.giveUp(at, "its code is too large or too deeply nested to follow")
		return false
	}
	return true
}
