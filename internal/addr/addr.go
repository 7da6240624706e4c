// Package addr has the typed names of what Terrace deploys.
// Each kind of name prints itself the way users write it.
package addr

import (
	"regexp"
	"unicode/utf8"
)

// Component is a component block or one instance of it: main, db, db["eu"],
// or, inside a nested stack, stack.net["a"].component.vpc.
type Component string

// Main is a root module's only component.
const Main Component = "main"

// Keyed returns the instance of c with a for_each key.
func (c Component) Keyed(key string) Component { return c + Component(StringKey(key)) }

// Block returns the block that c is an instance of.
func (c Component) Block() Component { return Component(WithoutKeys(string(c))) }

// Unit is one component instance in one deployment.
type Unit struct {
	Deployment string    `json:"deployment"`
	Component  Component `json:"component"`
}

func (u Unit) String() string { return u.Deployment + "/" + string(u.Component) }

var name = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// ValidName reports whether s can name a stack or a deployment.
func ValidName(s string) bool { return name.MatchString(s) && utf8.RuneCountInString(s) <= 128 }
