package inventory

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	cueerrors "cuelang.org/go/cue/errors"

	"github.com/terrace/terrace/internal/diag"
)

const maxErrors = 20

// The YAML decoder gives the place only in its text.
var placeInText = regexp.MustCompile(`^/([^:]+)(?::(\d+))?: `)

func (r reader) explain(err error) diag.List {
	var own diag.Diagnostic
	if errors.As(err, &own) {
		if own.File == "" {
			own.File = r.name
		}
		return diag.List{own}
	}
	var diags diag.List
	for _, e := range cueerrors.Errors(err) {
		text := strings.Replace(cueerrors.String(e), " for file "+strconv.Quote("/"+r.tree.Rooted(r.name)), "", 1)
		var places []diag.Pos
		if m := placeInText.FindStringSubmatch(text); m != nil {
			line, _ := strconv.Atoi(m[2])
			text, places = text[len(m[0]):], []diag.Pos{{File: r.tree.Name(m[1]), Line: line}}
		}
		for _, p := range cueerrors.Positions(e) {
			if pos := r.pos(p); !slices.Contains(places, pos) {
				places = append(places, pos)
			}
		}
		// Prefer a position in the inventory to one in a schema.
		pos := diag.Pos{File: r.name}
		if len(places) > 0 {
			i := max(slices.IndexFunc(places, func(p diag.Pos) bool { return p.File == r.name }), 0)
			pos, places = places[i], slices.Delete(slices.Clone(places), i, i+1)
		}
		text = strings.TrimRight(text, ".:") + "."
		for _, p := range places[:min(len(places), 3)] {
			text += " See " + p.String() + "."
		}
		diags = append(diags, diag.Errorf("Invalid inventory", "%s", text).At(pos))
	}
	diags = diags.Unique()
	return diags[:min(len(diags), maxErrors)]
}
