package ufw

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

const (
	// FirstNumber is the number of a list's first slot.
	FirstNumber = 100
	// Deleted fills a slot that has no rule, so that later rules keep their numbers.
	Deleted = "deleted"
)

// Line is one entry of a list, as written.
type Line struct {
	Text string
	Pos  diag.Pos
}

// List is the rules of one direction, in order.
type List struct {
	Direction Direction
	Rules     []Rule
	Slots     []string // by position: a rule's id, or Deleted
}

// ParseList numbers the rules, and reports invalid, repeated and shadowed ones.
func ParseList(lines []Line, direction Direction) (List, diag.List) {
	type effect struct {
		Match
		Action
	}
	var (
		list     = List{Direction: direction, Slots: slices.Repeat([]string{Deleted}, len(lines))}
		diags    diag.List
		byEffect = map[effect]*Rule{}
		byID     = map[string]*Rule{}
		earlier  = newCoverage()
	)
	for i, line := range lines {
		if strings.TrimSpace(line.Text) == Deleted {
			continue
		}
		r, err := Parse(line.Text, direction)
		if err != nil {
			diags = append(diags, diag.From(err)[0].At(line.Pos))
			continue
		}
		r.Number, r.Pos = FirstNumber+i, line.Pos
		if twin := byEffect[effect{r.Match, r.Action}]; twin != nil {
			diags = append(diags, diag.Errorf("Duplicate rule", `%q says the same as rule %d at %s. Replace it with "deleted".`, r.Text, twin.Number, twin.Pos).At(r.Pos))
			continue
		}
		if twin := byID[r.ID]; twin != nil {
			diags = append(diags, diag.Errorf("Two rules have the same id", "%q hashes to %s, as does the rule at %s. Add a comment to it.", r.Text, r.ID, twin.Pos).At(r.Pos))
			continue
		}
		if cover := earlier.find(r.Match); cover != nil {
			diags = append(diags, shadowed(&r, cover))
		}
		earlier.add(&r)
		byEffect[effect{r.Match, r.Action}], byID[r.ID] = &r, &r
		list.Rules, list.Slots[i] = append(list.Rules, r), r.ID
	}
	return list, append(diags, list.leaks()...)
}

func shadowed(r, cover *Rule) diag.Diagnostic {
	outcome := `It is redundant; replace it with "deleted".`
	if r.Action != cover.Action {
		outcome = "That traffic is " + map[Action]string{Allow: "allowed", Deny: "denied"}[cover.Action] + "; put the narrower rule first."
	}
	return diag.Warnf("Rule is shadowed", "%q never matches, because rule %d at %s, %q, takes all of its traffic. %s", r.Text, cover.Number, cover.Pos, cover.Text, outcome).At(r.Pos)
}

// leaks finds denials that ufw would apply to IPv6 as well, ahead of a rule that lets IPv6 through.
func (l List) leaks() diag.List {
	var (
		diags diag.List
		later *Rule
	)
	for i, r := range slices.Backward(l.Rules) {
		switch {
		case r.Action == Allow && r.IsIPv6():
			later = &l.Rules[i]
		case r.Action == Deny && r.noAddress && !r.IsIPv6() && later != nil:
			diags = append(diags, diag.Errorf("Rule would deny IPv4 only",
				`%q names no address, and rule %d at %s allows IPv6 after it. Write 0.0.0.0/0 in place of "any", and a second rule with ::/0 to deny IPv6 too.`,
				r.Text, later.Number, later.Pos).At(r.Pos))
		}
	}
	slices.Reverse(diags)
	return diags
}

// Compare warns about an edit that moves rules to other numbers, or gives a number to another rule.
// Before has the Slots of the list as it was.
func (l List) Compare(before []string) diag.List {
	was := make(map[string]int, len(before))
	for i, id := range before {
		was[id] = FirstNumber + i
	}
	var moved []Rule
	var diags diag.List
	for _, r := range l.Rules {
		old, known := was[r.ID]
		switch slot := r.Number - FirstNumber; {
		case known && old != r.Number:
			moved = append(moved, r)
		case known || slot >= len(before):
		case before[slot] == Deleted:
			diags = append(diags, diag.Warnf("Rule number is reused",
				`%q takes number %d from a deleted rule. Creating it can fail wherever that deletion has not been applied yet. To be safe, keep "deleted" and append the rule.`, r.Text, r.Number).At(r.Pos))
		default:
			diags = append(diags, diag.Warnf("Rule number is reused",
				`%q takes number %d from rule %s. Creating it fails if that rule is still there. Put "deleted" in place of a rule that you remove, and append the new one.`, r.Text, r.Number, before[slot]).At(r.Pos))
		}
	}
	if len(moved) > 0 {
		r := moved[0]
		diags = append(diags, diag.Warnf("Rules are renumbered",
			`%q moves from number %d to %d (%s rules that move: %d). Each is changed or replaced, which can interrupt traffic. Put "deleted" in place of a rule that you remove, and append new ones.`,
			r.Text, was[r.ID], r.Number, l.Direction, len(moved)).At(r.Pos))
	}
	return diags
}
