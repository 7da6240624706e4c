package rootmodule

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/stack"
)

// foundRead is an instance of a terraform_remote_state, with those of its arguments that are text.
// Its Location is "" if no stack can own that state.
type foundRead struct {
	stack.RemoteState
	arguments map[argumentName]string
}

// argumentName is an argument of a terraform_remote_state, or a key in its config.
type argumentName struct{ argument, key string }

func setting(key string) argumentName { return argumentName{"config", key} }

func argumentsOf(kind, workspace string, settings map[string]cty.Value) map[argumentName]string {
	arguments := map[argumentName]string{{argument: "backend"}: kind, {argument: "workspace"}: workspace}
	for key, value := range settings {
		text, err := convert.Convert(value, cty.String)
		switch {
		case err != nil || text.IsNull():
		case text.IsKnown():
			arguments[setting(key)] = text.AsString()
		default:
			arguments[setting(key)] = unknownPart
		}
	}
	return arguments
}

func (r foundRead) sameBlock(other foundRead) bool {
	return r.Dir == other.Dir && r.Name == other.Name && r.Provider == other.Provider
}

func (r foundRead) equal(other foundRead) bool {
	return r.sameBlock(other) && r.Location == other.Location && maps.Equal(r.arguments, other.arguments)
}

// withConditions returns the reads of states that a stack may own. An argument becomes a condition only if it can differ
// between the instances of its block, since the engine may spell a value such as a path in another way than Terrace does.
func withConditions(found []foundRead) (reads []stack.RemoteState) {
	for _, read := range found {
		if read.Location == "" {
			continue
		}
		for name, text := range read.arguments {
			differs := slices.ContainsFunc(found, func(other foundRead) bool { return read.sameBlock(other) && other.arguments[name] != text })
			if text == unknownPart || !differs && !strings.Contains(text, unknownPart) {
				continue
			}
			pattern := strings.ReplaceAll(regexp.QuoteMeta(text), regexp.QuoteMeta(unknownPart), ".*")
			read.Conditions = append(read.Conditions, stack.Condition{Argument: name.argument, Key: name.key, Pattern: "(?s)^" + pattern + "$"})
		}
		slices.SortFunc(read.Conditions, func(a, b stack.Condition) int {
			return cmp.Or(cmp.Compare(a.Argument, b.Argument), cmp.Compare(a.Key, b.Key))
		})
		reads = append(reads, read.RemoteState)
	}
	return reads
}
