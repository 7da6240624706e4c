package workdir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// text is a generated file. It records which position in the user's files each line comes from.
type text struct {
	content bytes.Buffer
	origins []diag.Pos
}

func (t *text) linef(origin diag.Pos, format string, args ...any) {
	line := fmt.Sprintf(format, args...) + "\n"
	t.content.WriteString(line)
	for range strings.Count(line, "\n") {
		t.origins = append(t.origins, origin)
	}
}

// emit adds a generated file, unless it is empty.
func (l *layout) emit(p string, t *text, it item) {
	if t.content.Len() == 0 {
		return
	}
	it.role, it.content, it.perm = generated, t.content.Bytes(), 0o644
	if it.private {
		it.perm = 0o600
	} else if l.ejected != nil {
		it.content = hclwrite.Format(it.content)
	}
	l.put(p, it)
	l.origins[p] = t.origins
}

// quote returns a string as an HCL literal.
func quote(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

func jsonString(s string) string {
	encoded, _ := json.Marshal(s) // a string always encodes
	return string(encoded)
}
