package checkov

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// baseline lists the resources whose failure is accepted, by check.
type baseline map[string][]string

// BaselineName is what Checkov calls a baseline file.
const BaselineName = ".checkov.baseline"

const baselineRemedy = "Write it with `terrace baseline`"

// baselineFile is the format of `checkov --create-baseline`.
type baselineFile struct {
	Files []baselinedFile `json:"failed_checks"`
}

type baselinedFile struct {
	Name     string              `json:"file"`
	Findings []baselinedResource `json:"findings"`
}

type baselinedResource struct {
	Resource string   `json:"resource"`
	IDs      []string `json:"check_ids"`
}

func decodeBaseline(name string, text []byte) (baselineFile, error) {
	var doc baselineFile
	err := json.Unmarshal(text, &doc)
	if err == nil && doc.Files != nil {
		return doc, nil
	}
	at := diag.Pos{File: name, Line: 1}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at.Line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return doc, diag.Errorf("Invalid Checkov baseline", "It must be JSON with a failed_checks list. %s.", baselineRemedy).At(at)
}

// EncodeBaseline returns a baseline that accepts the findings, and all that an earlier one did unless that is nil.
// It also counts the entries. The same findings always give the same text.
func EncodeBaseline(earlier []byte, findings []change.Finding) (text []byte, entries int, err error) {
	ids := map[string]map[string][]string{} // by file and resource
	add := func(file, resource string, more ...string) {
		if ids[file] == nil {
			ids[file] = map[string][]string{}
		}
		ids[file][resource] = append(ids[file][resource], more...)
	}
	if earlier != nil {
		doc, err := decodeBaseline(BaselineName, earlier)
		if err != nil {
			return nil, 0, err
		}
		for _, f := range doc.Files {
			for _, r := range f.Findings {
				add(f.Name, r.Resource, r.IDs...)
			}
		}
	}
	for _, f := range findings {
		add("/"+f.File, f.Resource, f.ID)
	}
	doc := baselineFile{Files: []baselinedFile{}}
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		file := baselinedFile{Name: name}
		for _, resource := range slices.Sorted(maps.Keys(ids[name])) {
			r := baselinedResource{resource, sortedSet(ids[name][resource])}
			file.Findings = append(file.Findings, r)
			entries += len(r.IDs)
		}
		doc.Files = append(doc.Files, file)
	}
	text, err = json.MarshalIndent(doc, "", "    ")
	return append(text, '\n'), entries, err
}

// readBaseline reads a baseline file. askedAt is the setting that names it.
func readBaseline(tree *source.Tree, name string, askedAt diag.Pos) (baseline, diag.List) {
	if _, ok := tree.File(name); !ok {
		return nil, diag.List{diag.Errorf("Checkov baseline not found", "There is no file %q. %s, or remove the setting.", name, baselineRemedy).At(askedAt)}
	}
	text, err := tree.ReadValidText(name)
	if err != nil {
		return nil, diag.From(err)
	}
	doc, err := decodeBaseline(name, text)
	if err != nil {
		return nil, diag.From(err)
	}
	b := baseline{}
	for _, f := range doc.Files {
		for _, finding := range f.Findings {
			for _, id := range finding.IDs {
				b[id] = append(b[id], finding.Resource)
			}
		}
	}
	for id, resources := range b {
		b[id] = sortedSet(resources)
	}
	return b, nil
}

// accepts ignores the file, as Checkov does. An entry without instance keys covers every instance.
func (b baseline) accepts(r result) bool {
	return slices.ContainsFunc(b[r.ID], func(resource string) bool {
		return check.Overlap(resource, r.Resource) || check.Overlap(resource, r.address)
	})
}
