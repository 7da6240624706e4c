package run

import "github.com/terrace/terrace/internal/diag"

// Unchecked returns an error for a scan that should have run and did not, if the run has no error of its own for that.
func (d *Deployment) Unchecked() diag.List {
	switch {
	case d.Scan.Missing:
		return diag.List{diag.Errorf("Checkov did not run", "It is not installed. Install it, or set enable = false in the checkov block of terrace.hcl.")}
	case d.Scan.Status.Active() && (d.Status == Cancelled || d.Status == Interrupted):
		return diag.List{diag.Errorf("Checkov did not finish", "The run was stopped first. Plan again.")}
	}
	return nil
}
