package gitcopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/source"
)

// Write creates a .git folder for each working tree in a private copy of a snapshot. The copy's root is at
// Snapshot.Root below tree. Git then shows the same uncommitted changes as when the snapshot was taken, even if the
// copy has gained or lost files since.
//
// The same snapshot always gives the same bytes, because a module may hash or archive its folder, and the plan and the
// apply must agree. Write runs no program, because the data may come from an untrusted upload.
func Write(tree string, snap *source.Snapshot, blobs source.Blobs) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, data := range snap.Git {
		if !fs.ValidPath(data.Dir) {
			return fmt.Errorf("the snapshot has git data for %q, which is outside it", data.Dir)
		}
		top := path.Join(snap.Root(), data.Dir)
		info, err := root.Lstat(top)
		if err != nil || !info.IsDir() {
			continue // the copy has none of its files
		}
		w := &writer{root: root, top: top, data: data, snap: snap, blobs: blobs}
		// This list differs between steps, so it lies outside the working tree.
		if err := w.all(fmt.Sprint(".git/exclude-", i)); err != nil {
			return fmt.Errorf("writing the copy's git repository: %w", err)
		}
		if err := root.Chtimes(top, time.Time{}, info.ModTime()); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes what Write made, with all that programs have added to it.
func Remove(tree string, snap *source.Snapshot) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, data := range snap.Git {
		err = errors.Join(err, root.RemoveAll(path.Join(snap.Root(), data.Dir, ".git")))
	}
	return errors.Join(err, root.RemoveAll(".git"))
}

// Fence returns an environment in which git stops searching for a repository before it reaches tree.
func Fence(env []string, tree string) []string {
	const name = "GIT_CEILING_DIRECTORIES="
	if i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name) }); i >= 0 {
		return slices.Replace(slices.Clone(env), i, i+1, name+tree+string(filepath.ListSeparator)+env[i][len(name):])
	}
	return append(slices.Clip(env), name+tree)
}

// writer creates one repository. Most of its methods do not return errors: they record them in err, and then write no
// more.
type writer struct {
	state
	root  *os.Root
	top   string // in root
	data  source.GitData
	snap  *source.Snapshot
	blobs source.Blobs
	err   error
}

func (w *writer) all(excludes string) (err error) {
	w.state, err = loadState(w.blobs, w.data.State)
	if err != nil {
		return err
	}
	listing, err := w.blobs.Blob(w.data.Index)
	if err != nil {
		return err
	}
	entries, err := parseIndex(string(listing))
	if err != nil {
		return err
	}
	w.writeRepository(setting{"core.excludesFile", strings.Repeat("../", strings.Count(w.top, "/")+1) + excludes})
	w.writeIndex(entries)
	w.writeContents(entries)
	patterns, err := w.extraFilePatterns(entries)
	w.create(excludes, []byte(w.Excludes+lines(patterns)))
	return errors.Join(w.err, err)
}

// writeRepository writes the settings, refs and history, but nothing that describes the working tree.
func (w *writer) writeRepository(more ...setting) {
	w.err = w.root.RemoveAll(w.inGit("."))
	for _, dir := range []string{"objects/pack", "refs/heads", "refs/tags"} {
		w.err = errors.Join(w.err, w.root.MkdirAll(w.inGit(dir), 0o755))
	}
	w.file("config", w.config(more))
	w.writeRefs()
	if len(w.Shallow) > 0 {
		w.file("shallow", lines(w.Shallow))
	}
	for _, pack := range append(slices.Clip(w.data.History), w.data.Edited) {
		if name := "objects/pack/pack-" + string(pack.Pack); pack.Pack != "" {
			w.blob(name+".pack", pack.Pack)
			w.blob(name+".idx", pack.Index)
		}
	}
	// Write a damaged object for each commit that was left out. git describe would skip a missing commit and give a
	// wrong answer, whereas every command stops at a damaged one.
	for _, id := range w.Cut {
		w.file(looseObject(id), "Terrace has left this commit out.\n")
	}
}

// writeRefs writes HEAD and the refs. Branches get their own files, not lines in packed-refs, because modules read
// those files.
func (w *writer) writeRefs() {
	head := w.Commit
	if w.Branch != "" {
		head = "ref: " + w.Branch
	}
	w.file("HEAD", head+"\n")
	// As in a new clone, the log has one entry. Some modules take the commit from its last line.
	if w.Commit != "" {
		w.file("logs/HEAD", strings.Repeat("0", len(w.Commit))+" "+w.Commit+" Terrace <> 946684800 +0000\tclone\n")
	}
	var tags []string
	for _, r := range w.Refs {
		switch {
		case r.Target != "":
			w.file(r.Name, "ref: "+r.Target+"\n")
		case strings.HasPrefix(r.Name, "refs/tags/"):
			tags = append(tags, r.ID+" "+r.Name)
		default:
			w.file(r.Name, r.ID+"\n")
		}
	}
	w.file("packed-refs", lines(tags))
}

func (w *writer) config(more []setting) string {
	settings := []setting{{"core.repositoryFormatVersion", "0"}}
	if w.SHA256 {
		settings = []setting{{"core.repositoryFormatVersion", "1"}, {"extensions.objectFormat", "sha256"}}
	}
	settings = slices.Concat(settings, w.Settings, more, []setting{
		// The index has only sizes and times; see writeIndex.
		{"core.checkStat", "minimal"}, {"core.trustCtime", "false"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"},
		// Only git push reads this setting. It fails on an unknown value and prints it, which gives the user this
		// message.
		{"push.recurseSubmodules", "git push is not possible from Terrace's private copy of the repository"},
	})
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	last := ""
	for _, s := range settings {
		dot := strings.LastIndexByte(s.Key, '.')
		section, name := s.Key[:max(dot, 0)], s.Key[dot+1:]
		if kind, sub, named := strings.Cut(section, "."); named {
			section = kind + ` "` + escape(sub) + `"`
		}
		if section != last {
			fmt.Fprintf(&text, "[%s]\n", section)
		}
		last = section
		// Quotes only where git would write them, since some modules take the URL from this file.
		value := escape(s.Value)
		if strings.ContainsAny(value, "#;") || value != strings.TrimSpace(value) {
			value = `"` + value + `"`
		}
		fmt.Fprintf(&text, "\t%s = %s\n", name, value)
	}
	return text.String()
}

// extraFilePatterns returns patterns for the files that git would list as untracked in the copy, but did not in the user's tree.
func (w *writer) extraFilePatterns(entries []entry) (patterns []string, err error) {
	known := map[string]bool{}
	for _, e := range entries {
		known[e.path] = true
	}
	for _, name := range w.Untracked {
		known[strings.TrimSuffix(name, "/")] = true
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?").Replace
	err = fs.WalkDir(w.root.FS(), w.top, func(p string, e fs.DirEntry, err error) error {
		name := strings.TrimPrefix(p, w.top+"/")
		switch {
		case err != nil || p == w.top:
			return err
		case e.IsDir() && (known[name] || e.Name() == ".git" || e.Name() == ".terraform"):
			return fs.SkipDir
		case !e.IsDir() && !known[name]:
			patterns = append(patterns, "/"+literal(name))
		}
		return nil
	})
	return append(patterns, ".terraform/"), err
}

func looseObject(id string) string {
	return path.Join("objects", id[:min(2, len(id))], id[min(2, len(id)):])
}

func (w *writer) inGit(name string) string { return path.Join(w.top, ".git", name) }

func (w *writer) file(name, content string) {
	if !fs.ValidPath(name) {
		w.err = errors.Join(w.err, fmt.Errorf("%q is not a valid name for a file in .git", name))
	}
	w.create(w.inGit(name), []byte(content))
}

func (w *writer) blob(name string, h source.Hash) {
	content, err := w.blobs.Blob(h)
	w.err = errors.Join(w.err, err)
	w.create(w.inGit(name), content)
}

func (w *writer) create(p string, content []byte) {
	if w.err == nil {
		w.err = errors.Join(w.root.MkdirAll(path.Dir(p), 0o755), w.root.WriteFile(p, content, 0o644), w.root.Chmod(p, 0o644))
	}
}
