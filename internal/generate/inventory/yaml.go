package inventory

import (
	"bytes"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
)

// keepLeadingZeros makes text of digits such as an AWS account's, which YAML would read as an octal number.
func keepLeadingZeros(file *ast.File, text []byte) {
	ast.Walk(file, nil, func(n ast.Node) {
		lit, ok := n.(*ast.BasicLit)
		if !ok || lit.Kind != token.INT {
			return
		}
		// The decoder has spelled 0644 as 0o644, so only the file tells the two apart.
		if digits, octal := strings.CutPrefix(lit.Value, "0o"); octal && !bytes.Contains(text, []byte(lit.Value)) {
			lit.Kind, lit.Value = token.STRING, strconv.Quote("0"+digits)
		}
	})
}
