package change

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// maxPaths is how many attributes a reason names.
const maxPaths = 5

// Uncovered returns why an approval of shown does not carry to now, or nothing if it does.
// Each reason names an address and attribute paths, never a value.
// A nil shown stands for a deferred unit, whose approval covers only creates, reads and outputs.
func Uncovered(shown, now *Plan) []string {
	deferred := shown == nil
	if deferred {
		shown = &Plan{}
	}
	if now == nil {
		return []string{"there is no plan to compare with the approved one"}
	}
	j := judge{censor: sync.OnceValue(func() censor { return newCensor(nil, shown, now) })}
	var reasons []string
	report := func(name, why string) {
		if why != "" {
			reasons = append(reasons, j.censor().address(name)+": "+why)
		}
	}
	approved := byName(shown.resources)
	for _, i := range now.resources {
		switch {
		case !i.changes():
		case !deferred:
			report(i.name(), j.anyOf(approved[i.name()], i))
		case i.importing != nil || i.previous != "" || i.action != Create && i.action != readAction:
			report(i.name(), "would "+i.fate()+", and the approval of a deferred unit covers only creates")
		}
	}
	drifted := byName(shown.drift)
	for _, i := range now.drift {
		if was := drifted[i.name()]; len(was) == 0 || was[0].action != i.action || was[0].previous != i.previous {
			report(i.name(), "has drifted in a way that the approved plan did not show")
		} else {
			report(i.name(), j.differences("", was[0].after, i.after))
		}
	}
	if !deferred {
		for _, name := range now.changedOutputs() {
			report("output."+name, j.output(shown.outputs[name], now.outputs[name]))
		}
	}
	return reasons
}

// byName keeps a list for each name, because an action can be invoked more than once.
func byName(list []*instance) map[string][]*instance {
	index := make(map[string][]*instance, len(list))
	for _, i := range list {
		index[i.name()] = append(index[i.name()], i)
	}
	return index
}

// fate completes "it would ...".
func (i *instance) fate() string {
	if !i.changes() {
		return "stay as it is"
	}
	return map[Action]string{
		Create: "be created", Update: "be updated", Replace: "be replaced", Delete: "be destroyed",
		Forget: "be forgotten", Import: "be imported", Move: "be moved", readAction: "be read during the apply",
		Invoke:  "be invoked",
		Unknown: "undergo an action that Terrace does not know",
	}[i.summary().Action]
}

// judge words the reasons. Its methods return "" for what is covered.
type judge struct{ censor func() censor }

func (j judge) anyOf(approved []*instance, now *instance) string {
	why := "would " + now.fate() + ", which the approved plan did not show"
	for _, shown := range approved {
		if !shown.changes() {
			continue
		}
		why = j.instance(shown, now)
		if why == "" {
			break
		}
	}
	return why
}

func (j judge) instance(shown, now *instance) string {
	milder := shown.action == Replace && now.action == Update
	switch {
	case shown.action != now.action && now.action != noAction && !milder:
		return fmt.Sprintf("would %s, but was approved to %s", now.fate(), shown.fate())
	case !equal(shown.importing, now.importing):
		return "its import differs from the approved plan"
	case shown.previous != now.previous:
		return "its move differs from the approved plan"
	case milder:
		return j.differences("", keepingZeros(shown.after, now), now.after)
	case shown.action != now.action:
		return ""
	case now.action == Replace && shown.forgets() != now.forgets():
		return "would be replaced with another fate for the old object than was approved"
	case shown.verbs != now.verbs && now.action == Replace:
		return "would be replaced in the other order than was approved"
	case shown.verbs != now.verbs:
		return "would " + now.fate() + ", and not the one that was approved"
	}
	if now.action.Destroys() && now.action != noAction && now.action != readAction {
		if paths := j.paths("", shown.before, now.before); len(paths) > 0 {
			return fmt.Sprintf("would %s, but has changed since the approved plan%s", now.fate(), listPaths(paths))
		}
	}
	return j.differences("", shown.after, now.after)
}

// keepingZeros allows for providers that plan null for an unset attribute of a new object, but store it
// as empty. An update that leaves such an attribute alone does nothing that the replace did not show.
func keepingZeros(shown *value, now *instance) *value {
	if !shown.is(objectKind) {
		return shown
	}
	out := *shown
	out.fields = make(map[string]*value, len(shown.fields))
	for key, v := range shown.fields {
		if kept := now.after.field(key); v.isNull() && kept != nil && kept.isZero() && equal(now.before.field(key), kept) {
			v = kept
		}
		out.fields[key] = v
	}
	return &out
}

func (j judge) output(shown, now *output) string {
	switch {
	case shown == nil:
		return "would change, which the approved plan did not show"
	case (shown.action == Delete) != (now.action == Delete):
		return "would change in another way than was approved"
	}
	return j.differences("value", shown.after, now.after)
}

func (j judge) differences(path string, shown, now *value) string {
	if paths := j.paths(path, shown, now); len(paths) > 0 {
		return "differs from the approved plan" + listPaths(paths)
	}
	return ""
}

// paths returns the places where shown does not cover now. It does not look into a sensitive value,
// whose keys are secret too.
func (j judge) paths(path string, shown, now *value) []string {
	if covers(shown, now) {
		return nil
	}
	var paths []string
	switch {
	case now.is(unknownKind) && shown != nil:
		return []string{cmp.Or(path, "its value") + " (no longer known)"}
	case shown.isMarked() || now.isMarked():
	case shown.is(objectKind) && now.is(objectKind):
		for _, key := range keysOf(shown, now) {
			paths = append(paths, j.paths(j.censor().path(path, key), shown.fields[key], now.fields[key])...)
		}
		return paths
	case shown.is(listKind) && now.is(listKind) && now.order != unordered && len(shown.items) == len(now.items):
		for i := range shown.items {
			paths = append(paths, j.paths(path+"["+strconv.Itoa(i)+"]", shown.items[i], now.items[i])...)
		}
		return paths
	}
	return []string{path}
}

func listPaths(paths []string) string {
	switch {
	case paths[0] == "":
		return ""
	case len(paths) > maxPaths:
		return fmt.Sprintf(" at %s and %d more", strings.Join(paths[:maxPaths], ", "), len(paths)-maxPaths)
	}
	return " at " + strings.Join(paths, ", ")
}
