package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// GivenValues returns values from the command line as filedeps takes them.
func GivenValues(given []stack.Given) (values []filedeps.Given) {
	for _, g := range given {
		values = append(values, filedeps.Given{Name: g.Name, Text: cmp.Or(string(g.Value), g.Text)})
	}
	return values
}

// EnvironmentValues returns the values that TF_VAR_ variables give.
func EnvironmentValues(env []string) (values []filedeps.Given) {
	for _, pair := range env {
		key, text, _ := strings.Cut(pair, "=")
		if name, ok := strings.CutPrefix(key, "TF_VAR_"); ok && name != "" {
			values = append(values, filedeps.Given{Name: name, Text: text})
		}
	}
	return values
}

// WarnOfUnsent names an ignored file that the stack may read, and that is not among those sent to a server.
func (s *Source) WarnOfUnsent(sent *source.Snapshot, given []stack.Given) diag.List {
	reads := s.Tree.StackReads(s.Stack.Watch, GivenValues(given))
	read, isSent := filesRead(s.Tree, reads), map[string]bool{}
	for _, f := range sent.Ignored {
		isSent[f.Path] = true
	}
	unsent := slices.DeleteFunc(slices.Clone(s.Tree.Snapshot.Ignored), func(f source.IgnoredFile) bool {
		return isSent[f.Path] || !read[f.Path] && !reads.Unbounded
	})
	if len(unsent) == 0 {
		return nil
	}
	return diag.List{diag.Warnf("Some ignored files were not sent",
		"The stack may read %s, but git ignores it and nothing names it, so it may hold secrets. To send such files, list them in watch in %s.",
		s.Tree.Name(unsent[0].Path), source.SettingsName)}
}
