// Package starter drafts the pipelines that terrace init --ci writes.
// Text from the repository reaches them only as quoted YAML values, never as part of a script.
package starter

import (
	"bytes"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/stack"
)

//go:embed templates/*.tmpl
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Delims("«", "»").Funcs(template.FuncMap{
		"quote": strconv.Quote, // Go's escapes are all YAML's too
		"inert": strings.NewReplacer("$(", "$ (", "${", "$ {", "$[", "$ [").Replace,
	}).ParseFS(files, "templates/*.tmpl"))
})

// Stack is what a pipeline must know of its stack, or of all the stacks below a folder.
type Stack struct {
	Dir       string // from the repository's root
	Recursive bool   // the pipeline runs every stack below Dir
	Branch    string // the one that is applied
	Version   string // of Terrace, as go install takes it
	Scan      bool
	Audiences [][]string
	Approvals []stack.Approval // one per deployment
}

// File is a pipeline file.
type File struct {
	// Names are where it can go, from the repository's root, best first.
	Names   []string
	Content []byte
}

// Is reports whether a file on disk is this one, however it has been edited below its first line.
func (f File) Is(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	return bytes.HasPrefix(f.Content, []byte(strings.TrimSpace(first)+"\n"))
}

var (
	// plain leaves out all that a CI would expand, or read as a pattern.
	plain    = regexp.MustCompile(`^[\pL\pM\pN _./@=,-]+$`)
	nonWords = regexp.MustCompile(`[^\pL\pN_-]+`)
)

// Draft returns a CI's pipeline files for a stack.
func Draft(system ci.System, s Stack) ([]File, error) {
	for _, name := range []string{s.Dir, s.Branch} {
		if !plain.MatchString(name) {
			return nil, diag.Errorf("Cannot name "+strconv.Quote(name)+" in a pipeline",
				"The CI could take part of it for an expression. Rename it, using letters, digits, spaces and _ . / @ = , - only.")
		}
	}
	suffix := ""
	if s.Dir != "." {
		suffix = "-" + strings.Trim(nonWords.ReplaceAllString(s.Dir, "-"), "-")
	}
	v := view{Stack: s, Name: "terrace" + suffix}
	var names [][]string // the pipeline, then the destroy pipeline if that is a file of its own
	switch system {
	case ci.Azure:
		names = [][]string{{"azure-pipelines.yml", "azure-pipelines-" + v.Name + ".yml"}, {"azure-pipelines" + suffix + "-destroy.yml"}}
	case ci.GitHub:
		names = [][]string{{".github/workflows/" + v.Name + ".yml"}, {".github/workflows/" + v.Name + "-destroy.yml"}}
	case ci.GitLab:
		names = [][]string{{".gitlab-ci.yml", ".gitlab/" + v.Name + ".yml"}}
	default:
		return nil, fmt.Errorf("no pipeline for %q", system)
	}
	var drafts []File
	for i, places := range names {
		var content bytes.Buffer
		v.Destroy = i == 1
		if err := templates().ExecuteTemplate(&content, string(system)+".tmpl", v); err != nil {
			return nil, err
		}
		drafts = append(drafts, File{places, content.Bytes()})
	}
	return drafts, nil
}

// view is what a template reads. One approval step serves every deployment, so their settings are merged.
type view struct {
	Stack
	Name    string
	Destroy bool
}

// Subject names what the pipeline runs. It is in the first line, by which a file is recognised.
func (v view) Subject() string {
	if v.Recursive {
		return "the stacks below " + strconv.Quote(v.Dir)
	}
	return "the stack in " + strconv.Quote(v.Dir)
}

// All is the flag that takes a command to every stack, with a space before it, or "".
func (v view) All() string {
	if v.Recursive {
		return " --recursive"
	}
	return ""
}

// Destroyed is the shell's word for the folder of the stack to destroy in. Even a pipeline for all stacks destroys in one at a time.
func (v view) Destroyed() string {
	if v.Recursive {
		return `"${DESTROY_STACK:?}"`
	}
	return `"$STACK"`
}

func (v view) Notify() string {
	var all []string
	for _, a := range v.Approvals {
		all = append(all, a.Notify...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

func (v view) Instructions() string {
	all := []string{"Read the plan in this run's summary and log. Resuming applies exactly that plan."}
	for _, a := range v.Approvals {
		if a.Instructions != "" && !slices.Contains(all, a.Instructions) {
			all = append(all, a.Instructions)
		}
	}
	return strings.Join(all, "\n")
}

// ExcludesAuthor reports whether any deployment keeps a run's author from approving it.
func (v view) ExcludesAuthor() bool {
	return slices.ContainsFunc(v.Approvals, func(a stack.Approval) bool { return a.ExcludeAuthor })
}

// Minutes is the longest approval timeout, because Terrace itself enforces each deployment's own. No CI waits for more than
// 30 days.
func (v view) Minutes() int {
	var longest time.Duration
	for _, a := range v.Approvals {
		longest = max(longest, a.Timeout)
	}
	if longest == 0 {
		longest = 24 * time.Hour
	}
	return int((min(longest, 30*24*time.Hour-time.Hour) + time.Minute - 1) / time.Minute)
}

// JobMinutes lets the approval step time out before its job does.
func (v view) JobMinutes() int { return v.Minutes() + 60 }

// Days is how long the run file is kept.
func (v view) Days() int { return (v.Minutes()-1)/(24*60) + 2 }
