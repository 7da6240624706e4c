package tfstacks

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// awaits is a cty mark on the unknown value that replaces a token until it is minted. The marks on a result show which
// tokens it needs.
type awaits string

func tokenValue(jwt, file cty.Value) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"jwt": jwt.Mark(stack.Sensitive).Mark(stack.Ephemeral), "jwt_filename": file})
}

func (d *deployValues) token(name string) cty.Value {
	if v, ok := d.tokens[name]; ok {
		return v
	}
	d.unminted[name] = true
	standIn := cty.UnknownVal(cty.String).Mark(awaits(name))
	return tokenValue(standIn, standIn)
}

// deploymentInput returns one of a deployment's inputs. It evaluates first without tokens, so that an input from
// merge(local.common, ...) does not mint a token that only another input uses.
func (d *deployValues) deploymentInput(in *inputs, name string, ty cty.Type) (cty.Value, bool) {
	for {
		v, ok := d.input(in, name, d.cached)
		if !ok {
			return v, false
		}
		needed := d.neededTokens(v)
		if len(needed) == 0 {
			v = withoutTokenMarks(v)
			if v.HasMark(stack.Sensitive) {
				v = d.typedText(v, ty) // a variable set holds only text
			}
			return v, true
		}
		for _, token := range needed {
			d.mint(token)
		}
		clear(d.values)
	}
}

func (d *deployValues) neededTokens(v cty.Value) []string {
	if d.scope.Token == nil || len(d.unminted) == 0 || v.IsWhollyKnown() || d.diags.HasErrors() {
		return nil
	}
	needed := map[string]bool{}
	_, marks := v.UnmarkDeep()
	for mark := range marks {
		if name, ok := mark.(awaits); ok {
			needed[string(name)] = true
		}
	}
	if len(needed) == 0 { // can() and the like drop marks
		return keys(d.unminted)
	}
	return keys(needed)
}

func (d *deployValues) mint(name string) {
	x := d.deploy.tokens[name]
	audience := d.audience(x)
	delete(d.unminted, name)
	d.tokens[name] = tokenValue(cty.UnknownVal(cty.String), cty.UnknownVal(cty.String))
	if audience == nil {
		return
	}
	token, err := d.scope.Token(audience)
	if err != nil {
		d.errorf(x.pos, "Cannot issue identity token "+name, "%s", err)
		return
	}
	d.tokens[name] = tokenValue(cty.StringVal(token.JWT), cty.StringVal(token.File))
}

// audience returns nil if it is unknown or wrong.
func (d *deployValues) audience(x *expr) []string {
	v, _ := d.cached(x).UnmarkDeep()
	v, err := funcs.Convert(v, cty.Set(cty.String), nil)
	if err == nil && !v.IsWhollyKnown() {
		return nil
	}
	audience, _ := strs(v, err)
	if len(audience) == 0 {
		d.errorf(x.pos, "Invalid audience", `audience is a list of at least one string, such as ["aws.workload.identity"].`)
	}
	return audience
}

func withoutTokenMarks(v cty.Value) cty.Value {
	v, paths := v.UnmarkDeepWithPaths()
	for _, p := range paths {
		maps.DeleteFunc(p.Marks, func(mark any, _ struct{}) bool {
			_, ok := mark.(awaits)
			return ok
		})
	}
	return v.MarkWithPaths(paths)
}
