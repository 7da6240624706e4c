package generate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate/ufw"
)

const ledgerTitle = "\n# Rule numbers, from which the next terrace generate tells what an edit renumbers:\n"

var ledgerLine = regexp.MustCompile(`(?m)^# (".*" (?:in|e)gress) \d+ (\w+)$`)

func ledgerKey(grp *group, list ruleList) string {
	return strconv.Quote(grp.node.Key) + " " + string(list.Direction)
}

// ledger returns the comment that ends a generated file, which lists each rule number with its rule. A template may write
// numbers in any form, so the next run cannot read them from the rest of the file.
func (w firewall) ledger() string {
	var out strings.Builder
	for _, grp := range w {
		for _, list := range grp.lists {
			for i, id := range list.Slots {
				fmt.Fprintf(&out, "# %s %d %s\n", ledgerKey(grp, list), ufw.FirstNumber+i, id)
			}
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return ledgerTitle + out.String()
}

// compare warns about numbers that differ from those in the ledger of the existing file.
func (w firewall) compare(current string) diag.List {
	_, ledger, _ := strings.Cut(current, ledgerTitle)
	before := map[string][]string{}
	for _, m := range ledgerLine.FindAllStringSubmatch(ledger, -1) {
		before[m[1]] = append(before[m[1]], m[2])
	}
	var diags diag.List
	for _, grp := range w {
		for _, list := range grp.lists {
			diags = append(diags, list.Compare(before[ledgerKey(grp, list)])...)
		}
	}
	return diags
}
