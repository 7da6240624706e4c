package vars

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/githistory"
	"github.com/terrace/terrace/internal/stack"
)

// Reader reads the stack in a tree, whatever its format.
type Reader func(*source.Tree) (*stack.Stack, diag.List)

// Past evaluates some variables at earlier commits. To stay fast, it watches only the folders and files that an evaluation
// has read, and evaluates once for each distinct content of those.
type Past struct {
	history *githistory.History
	read    Reader
	names   []string

	folders, files map[string]bool // watched
	touching       map[string]bool // nil once the folders have changed
	mentions       map[source.Hash]bool
	readings       map[source.Hash]reading
}

// NewPast prepares to trace the named variables through a history.
func NewPast(history *githistory.History, read Reader, names ...string) *Past {
	return &Past{
		history: history, read: read, names: names,
		folders: map[string]bool{}, files: map[string]bool{}, mentions: map[source.Hash]bool{}, readings: map[source.Hash]reading{},
	}
}

// identity says how to find a deployment in a commit. Its paths start at the top of the repository.
type identity struct {
	dir, name string
	files     []string // its own variable files, which identify it in commits where it has another name or none
}

// reading is a deployment as it is in one commit.
type reading struct {
	identity
	Values
	exists, broken bool
}

// readingOf evaluates a deployment from its files alone.
func readingOf(id identity, s *stack.Stack, diags diag.List, names []string) reading {
	r := reading{identity: id}
	if s == nil { // an error that names no file means that the folder has no stack
		r.broken = slices.ContainsFunc(diags, func(d diag.Diagnostic) bool { return d.File != "" })
		return r
	}
	d := s.Deployment(id.name)
	if d == nil {
		r.broken = diags.HasErrors() && len(s.Deployments) == 0
		return r
	}
	inputs, _ := d.Inputs(stack.Scope{Phase: stack.Planning, Offline: true})
	r.exists, r.broken = true, inputs == nil
	r.Values = Values{Deployment: id.name, Declared: map[string]stack.Variable{}, Inputs: map[string]stack.Input{}}
	for _, name := range names {
		v, declared := s.Variables[name]
		r.Declared[name], r.broken = v, r.broken || !declared && diags.HasErrors()
		if input, set := inputs[name]; set {
			r.Inputs[name] = input
		}
	}
	own := slices.Clone(d.VarFiles)
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if at := inputs[name].Origin; path.Dir(at.File) == ownFolder && !slices.Contains(own, at.File) {
			own = append(own, at.File)
		}
	}
	r.files = nil
	for _, file := range own {
		r.files = append(r.files, path.Join(id.dir, file))
	}
	return r
}

// ownFolder is where a deployment's files are found by their names.
const ownFolder = "env_vars"

func (p *Past) watch(folder string) {
	if !p.folders[folder] && folder != ".." && !strings.HasPrefix(folder, "../") {
		p.folders[folder], p.touching = true, nil
	}
}

func (p *Past) touches(ctx context.Context, commit string) (_ bool, err error) {
	if p.touching == nil {
		p.touching, err = p.history.Touching(ctx, slices.Sorted(maps.Keys(p.folders)))
	}
	return p.touching[commit], err
}

// at reads a deployment at a commit.
func (p *Past) at(commit string, id identity) (reading, error) {
	p.watch(id.dir)
	p.watch(path.Join(id.dir, ownFolder))
	for _, file := range id.files {
		p.watch(path.Dir(file))
	}
	files, key, err := p.watched(commit, id)
	if r, known := p.readings[key]; known || err != nil {
		return r, err
	}
	before := len(p.folders) + len(p.files)
	r, err := p.evaluate(files, id)
	if err == nil && r.broken { // what it lacks may be in another folder
		files, err = p.history.Files(commit, nil)
		if err == nil {
			r, err = p.evaluate(files, id)
		}
	}
	if err == nil && len(p.folders)+len(p.files) > before {
		_, key, err = p.watched(commit, id)
	}
	p.readings[key] = r
	return r, err
}

// watched lists a commit's files in the watched folders, with a key that covers all that is read of them.
func (p *Past) watched(commit string, id identity) ([]source.File, source.Hash, error) {
	folders := slices.Collect(maps.Keys(p.folders))
	files, err := p.history.Files(commit, folders)
	key := fmt.Appendf(nil, "%q %q %q", id.dir, id.name, id.files)
	for i, f := range files {
		if f.Link != "" {
			p.watch(path.Join(path.Dir(f.Path), f.Link))
			p.watch(path.Join(path.Dir(f.Path), path.Dir(f.Link)))
		}
		// Most commits change resources, which no value depends on.
		if err == nil && f.Hash != "" && path.Dir(f.Path) == id.dir && path.Ext(f.Path) == ".tf" {
			files[i].Hash, err = p.blankUnlessMentions(f.Hash)
		}
		key = append(key, "\x00"+f.Path+"\x00"+f.Link...)
		if p.files[f.Path] {
			key = append(key, files[i].Hash...)
		}
	}
	if err == nil && len(p.folders) > len(folders) {
		return p.watched(commit, id)
	}
	return files, source.HashOf(key), err
}

var blank = source.HashOf(nil)

func (p *Past) blankUnlessMentions(h source.Hash) (source.Hash, error) {
	if _, known := p.mentions[h]; !known {
		raw, err := p.history.Blob(h)
		if err != nil {
			return h, err
		}
		text, _ := source.DecodeText(raw)
		p.mentions[h] = bytes.Contains(text, []byte("variable")) && slices.ContainsFunc(p.names, func(name string) bool { return bytes.Contains(text, []byte(name)) })
	}
	if p.mentions[h] {
		return h, nil
	}
	return blank, nil
}

func (p *Past) evaluate(files []source.File, id identity) (reading, error) {
	blobs := &githistory.Blobs{History: p.history, Asked: map[source.Hash]bool{}}
	_, _ = blobs.PutBlob(nil) // what blank stands for
	tree := source.NewTree(&source.Snapshot{Dir: id.dir, Files: files}, blobs)
	s, diags := p.read(tree)
	r := readingOf(id, s, diags, p.names)
	if settings := id.settings(tree); s != nil && !r.exists && settings != nil {
		h, _ := blobs.PutBlob(settings)
		own := source.File{Path: tree.Rooted(config.FileName), Hash: h}
		others := slices.DeleteFunc(slices.Clone(files), func(f source.File) bool { return f.Path == own.Path })
		s, diags = p.read(source.NewTree(&source.Snapshot{Dir: id.dir, Files: append(others, own)}, blobs))
		r = readingOf(id, s, diags, p.names)
	}
	for _, f := range files {
		if blobs.Asked[f.Hash] {
			p.files[f.Path] = true
			p.watch(path.Dir(f.Path))
		}
	}
	return r, blobs.Err
}

// settings returns a terrace.hcl that defines the deployment by its variable files. It is nil if the tree lacks the last of
// them, which has the highest precedence.
func (id identity) settings(tree *source.Tree) []byte {
	var names []cty.Value
	strongest := false
	for _, file := range id.files {
		_, strongest = tree.File(tree.Name(file))
		if strongest {
			names = append(names, cty.StringVal(tree.Name(file)))
		}
	}
	if !strongest {
		return nil
	}
	f := hclwrite.NewFile()
	f.Body().AppendNewBlock("deployment", []string{id.name}).Body().SetAttributeValue("var_files", cty.ListVal(names))
	return f.Bytes()
}
