package inventory

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

var trailingZero = regexp.MustCompile(`^\d+\.\d*0$`)

// keepZeros turns numbers into strings where they would lose a zero: an AWS account ID, which YAML reads as octal, or
// version 1.10.
func keepZeros(file *ast.File, text []byte) {
	unsigned := func(n ast.Node) bool { _, signed := n.(*ast.UnaryExpr); return !signed }
	ast.Walk(file, unsigned, func(n ast.Node) {
		lit, ok := n.(*ast.BasicLit)
		if !ok {
			return
		}
		// The decoder has spelled 0644 as 0o644, so only the file tells the two apart.
		switch digits, octal := strings.CutPrefix(lit.Value, "0o"); {
		case lit.Kind == token.INT && octal && !bytes.Contains(text, []byte(lit.Value)):
			lit.Kind, lit.Value = token.STRING, strconv.Quote("0"+digits)
		case lit.Kind == token.FLOAT && trailingZero.MatchString(lit.Value):
			lit.Kind, lit.Value = token.STRING, strconv.Quote(lit.Value)
		}
	})
}
