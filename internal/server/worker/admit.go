package worker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/store"
)

// admit reports whether the stack's current settings and credentials let a deployment of a run continue. If not, it fails the deployment.
func (w *Worker) admit(k *catalog.Stack, p *pipeline.Pipeline, job jobs.Drive) (bool, error) {
	_, r, err := w.catalog.Run(job.Run)
	if err != nil {
		return false, err
	}
	if !k.Runs(job.Deployment) {
		return false, failQueued(k, job, compose.NotListed(k.Name, job.Deployment, k.Only))
	}
	if fromFormerSource(k, r) {
		return false, failQueued(k, job, diag.Errorf("The stack's code now comes from elsewhere",
			"It has been switched between a repository and CLI-driven since this run was started. Start a new run."))
	}
	stray, err := strayLabelFor(k, p, r, job.Deployment)
	if err != nil {
		return false, err
	}
	if stray != "" {
		return false, failQueued(k, job, unclearWorkers(k, job.Deployment, stray))
	}
	host, err := lostCredentialHost(k, p, r, r.Deployment(job.Deployment))
	if err != nil || host == "" {
		return err == nil, err
	}
	return false, failQueued(k, job, diag.Errorf("The credential for "+host+" was withdrawn",
		"This run has files that were fetched with it. Start a new run, which fetches them with the credentials that %s has now.", k.Name))
}

// fromFormerSource reports whether a run could apply an upload to a stack that follows a branch, or a branch to one that does not.
func fromFormerSource(k *catalog.Stack, r *run.Run) bool {
	if k.CLIDriven {
		return r.Trigger.Branch != ""
	}
	return r.Trigger.Kind == run.ByUpload && r.Request.Kind.CanApply()
}

// failQueued fails a deployment, unless another worker has already taken it.
func failQueued(k *catalog.Stack, job jobs.Drive, why diag.Diagnostic) error {
	_, err := k.Store.UpdateRun(job.Run, func(tx *store.Stack, r *run.Run) error {
		drives, err := tx.Drives(r.ID)
		if !slices.ContainsFunc(drives, func(v store.Drive) bool { return v.Deployment == job.Deployment && v.Lease == "" }) {
			return err
		}
		d := r.Deployment(job.Deployment)
		d.Diagnostics = append(d.Diagnostics, why)
		r.End(d, run.Failed, "", run.Actor{At: time.Now().UTC()})
		return nil
	})
	return err
}

// strayLabelFor returns a worker label that is set for a deployment name which the stack does not have, if it may be
// a misspelling of this deployment's name; otherwise "". See catalog.Connection.StrayLabels.
func strayLabelFor(k *catalog.Stack, p *pipeline.Pipeline, r *run.Run, name string) (string, error) {
	if k.Labels[name] != "" || !k.HasNamedLabels() {
		return "", nil
	}
	known, _, err := catalog.LabelsChecked.Get(k.Store, "")
	if err != nil || slices.Contains(known, name) {
		return "", err
	}
	var deployments []string
	if src, err := p.Loader.SourceOf(r); err == nil {
		deployments = src.Stack.DeploymentNames()
	} else if !launch.ForUser(err) {
		return "", err
	}
	if !slices.Contains(deployments, name) { // its state was renamed, or it is no longer in the configuration
		deployments, err = k.DeploymentsWithState()
		if err != nil {
			return "", err
		}
	}
	return cmp.Or(k.StrayLabels(deployments)...), nil
}

func unclearWorkers(k *catalog.Stack, name, stray string) diag.Diagnostic {
	return diag.Errorf("It is not clear which workers may run "+name,
		"It has no label, and the label %[1]s is for %[2]s, which the stack does not have. An administrator can correct that, "+
			"or give %[3]s a label of its own, with: terrace stack set %[4]s --label %[3]s=LABEL", k.Labels[stray], stray, name, k.Name)
}

// lostCredentialHost returns a host that the run has stored files from, and for which the stack no longer has a credential; or "".
// Files that are only cached need no such check, since caches are keyed by credential.
func lostCredentialHost(k *catalog.Stack, p *pipeline.Pipeline, r *run.Run, d *run.Deployment) (string, error) {
	granted, err := k.CredentialHosts()
	lost := slices.DeleteFunc(slices.Clone(r.Granted), func(host string) bool { return slices.Contains(granted, host) })
	if err != nil || len(lost) == 0 {
		return "", err
	}
	addresses, err := p.Loader.RemoteSources(r, d)
	if err != nil {
		return "", err
	}
	for _, address := range append(addresses, k.Repo) {
		opens := func(host string) bool { return isAt(host, address) }
		if i := slices.IndexFunc(lost, opens); i >= 0 && !slices.ContainsFunc(granted, opens) {
			return lost[i], nil
		}
	}
	return "", nil
}

// isAt reports whether a repository's URL or a module's source, in any of their spellings, is at a credential's host and path.
func isAt(host, address string) bool {
	parts := strings.NewReplacer(".git", "/", ":", "/", "@", "/", "?", "/", " ", "/")
	plain := func(text string) string { return "/" + strings.Trim(parts.Replace(strings.ToLower(text)), "/") + "/" }
	return forge.Under(host, address) || strings.Contains(plain(address), plain(catalog.BareHost(host)))
}
