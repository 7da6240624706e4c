// Package term writes for people at a terminal: colours, text that is safe to print, and the diff.
// Nothing depends on colour alone, so the same output reads well in a pipe or a CI log.
package term

// Style colours text. The zero Style leaves it plain.
type Style struct{ Color bool }

// Bold is for headings and names.
func (st Style) Bold(s string) string { return st.wrap("1", s, "22") }

// Dim is for what a reader may skip.
func (st Style) Dim(s string) string { return st.wrap("2", s, "22") }

// Red is for what is lost or has failed.
func (st Style) Red(s string) string { return st.wrap("31", s, "39") }

// Green is for what is new or has passed.
func (st Style) Green(s string) string { return st.wrap("32", s, "39") }

// Yellow is for what changes or needs attention.
func (st Style) Yellow(s string) string { return st.wrap("33", s, "39") }

// Cyan is for commands, and for what is only informative.
func (st Style) Cyan(s string) string { return st.wrap("36", s, "39") }

// wrap ends only what it began, so that a colour and a weight can nest.
func (st Style) wrap(on, s, off string) string {
	if !st.Color || s == "" {
		return s
	}
	return "\x1b[" + on + "m" + s + "\x1b[" + off + "m"
}
