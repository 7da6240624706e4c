package pipeline

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

var (
	// inputKinds are read by the engine or by Terrace without any file naming them.
	inputKinds = []string{".tf", ".tofu", ".tfvars", ".tfbackend", ".hcl", ".yaml", ".yml", ".cue", ".jq", ".rego"}
	// reportKinds are what scripts save a command's output as.
	reportKinds = []string{".log", ".out", ".err", ".txt", ".md", ".xml", ".sarif", ".json", ".run", ""}

	// takesFolder matches a way to read files without naming them: a listing, or the module's folder as a value.
	takesFolder = lazyPattern(`\bfileset\b|\bsource_dir\b|\bpath\.(?:module|root|cwd)\b(?:[^}]|\}/?["$*]|\}[^/]|\}/\.")|=\s*"\./?"`)
	runsProgram = lazyPattern(`\bprovisioner\b|"external"`)
)

// releaseID identifies a snapshot for promotion. It leaves out only what scripts drop beside the code, such as a log:
// a file in the stack's folder or the root that git does not track, and that the stack has no way to read.
func (p *Pipeline) releaseID(ctx context.Context, tree *source.Tree) (source.Hash, error) {
	loose, err := p.looseFiles(ctx, tree)
	if err != nil {
		return "", err
	}
	snap, all := *tree.Snapshot, slices.Clone(loose)
	for _, f := range snap.Files {
		// Any other file of the stack's may be a script, which names what it reads.
		mayBeScript := !isInput(f.Path) && !strings.HasPrefix(tree.Name(f.Path), "../") && f.Size < 1<<20
		if len(loose) == 0 || f.Link != "" || !isInput(f.Path) && !mayBeScript || slices.Contains(all, f.Path) || path.Base(f.Path) == ".gitignore" {
			continue
		}
		text, err := tree.Blobs.Blob(f.Hash)
		if err != nil {
			return "", err
		}
		if mayBeScript {
			loose = slices.DeleteFunc(loose, func(name string) bool { return bytes.Contains(text, []byte(path.Base(name))) })
			continue
		}
		if text, err = source.DecodeText(text); err != nil {
			return "", err
		}
		isCode := source.IsConfig(f.Path)
		readsAll, runs := isCode && takesFolder().Match(text), isCode && runsProgram().Match(text)
		loose = slices.DeleteFunc(loose, func(name string) bool {
			return readsAll || mentions(text, name) || runs && !slices.Contains(reportKinds, path.Ext(name))
		})
	}
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool { return slices.Contains(loose, f.Path) })
	return snap.ID(), nil
}

// mentions reports whether a text has a file's name, or a string with the same ending. In var.env, ".env" is neither.
func mentions(text []byte, file string) bool {
	name, ending := path.Base(file), path.Ext(file)
	if ending != "" && (bytes.Contains(text, []byte(ending+`"`)) || bytes.Contains(text, []byte(ending+`'`))) {
		return true
	}
	return bytes.Contains(text, []byte(name)) && regexp.MustCompile(`(?:^|\W)`+regexp.QuoteMeta(name)).Match(text)
}

func isInput(name string) bool {
	base := path.Base(name)
	return slices.Contains(inputKinds, path.Ext(base)) || base[0] == '.' || base == "validations.json" ||
		path.Ext(base) == ".json" && path.Ext(base[:len(base)-len(".json")]) != ""
}

// looseFiles lists the untracked files in the stack's folder and the root that nothing loads by itself,
// and the ignored ones that nothing names.
func (p *Pipeline) looseFiles(ctx context.Context, tree *source.Tree) (loose []string, err error) {
	for _, f := range tree.Snapshot.Files {
		if dir := path.Dir(f.Path); (dir == "." || dir == tree.Snapshot.Dir) && f.Link == "" && !isInput(f.Path) {
			loose = append(loose, f.Path)
		}
	}
	for _, f := range tree.Snapshot.Ignored {
		if !f.Named && !slices.Contains(loose, f.Path) {
			loose = append(loose, f.Path)
		}
	}
	if len(loose) == 0 {
		return nil, nil
	}
	checkout, err := source.WorkTreeOf(ctx, p.Dir)
	if checkout == nil {
		return loose, err
	}
	tracked, err := checkout.TrackedIn(ctx, ".", checkout.Dir)
	return slices.DeleteFunc(loose, func(name string) bool { return slices.Contains(tracked, path.Join(checkout.Dir, tree.Name(name))) }), err
}
