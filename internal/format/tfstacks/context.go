package tfstacks

import (
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

func deploymentIdentity(name string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"deployment_name": cty.StringVal(name)})
}

// contextValue builds the object that rules read as context.
func contextValue(deployment string, c stack.RuleContext) cty.Value {
	var all stack.Tally
	byKey := map[string]cty.Value{}
	for component, t := range c.Changes {
		all = stack.Tally{
			Add: all.Add + t.Add, Change: all.Change + t.Change, Import: all.Import + t.Import, Remove: all.Remove + t.Remove,
			Move: all.Move + t.Move, Forget: all.Forget + t.Forget, Defer: all.Defer + t.Defer,
		}
		key := string(component)
		if !strings.HasPrefix(key, "stack.") {
			key = "component." + key
		}
		byKey[key] = tallyValue(t)
	}
	components := cty.MapValEmpty(tallyValue(all).Type())
	if len(byKey) > 0 {
		components = cty.MapVal(byKey)
	}
	return cty.ObjectVal(map[string]cty.Value{
		"operation": cty.StringVal(string(c.Operation)),
		"success":   cty.BoolVal(c.Success),
		"errors":    messagesValue(c.Diagnostics.Only(diag.Error)),
		"warnings":  messagesValue(c.Diagnostics.Only(diag.Warning)),
		"plan": cty.ObjectVal(map[string]cty.Value{
			"mode":              cty.StringVal(string(c.Mode)),
			"applyable":         cty.BoolVal(c.Applyable),
			"changes":           tallyValue(all),
			"component_changes": components,
			"replans":           cty.NumberIntVal(int64(c.Replans)),
			"deployment":        deploymentIdentity(deployment),
		}),
	})
}

func tallyValue(t stack.Tally) cty.Value {
	counts := map[string]cty.Value{}
	for name, n := range map[string]int{
		"add": t.Add, "change": t.Change, "import": t.Import, "remove": t.Remove, "move": t.Move, "forget": t.Forget, "defer": t.Defer,
		"total": t.Add + t.Change + t.Import + t.Remove + t.Move + t.Defer, // Remove includes Forget
	} {
		counts[name] = cty.NumberIntVal(int64(n))
	}
	return cty.ObjectVal(counts)
}

func messagesValue(diags diag.List) cty.Value {
	if len(diags) == 0 {
		return cty.SetValEmpty(cty.Object(map[string]cty.Type{"summary": cty.String, "detail": cty.String}))
	}
	messages := make([]cty.Value, len(diags))
	for i, d := range diags {
		messages[i] = cty.ObjectVal(map[string]cty.Value{"summary": cty.StringVal(d.Summary), "detail": cty.StringVal(d.Detail)})
	}
	return cty.SetVal(messages)
}
