package cloud

import (
	"net/http"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

// archiveLinks are for a configuration version, by its ID.
var archiveLinks = links[string]{"configuration", uploadTime}

func createConfiguration(c *call, w *service.Workspace) error {
	asked, err := read[struct {
		Speculative bool
		AutoQueue   *bool `json:"auto-queue-runs"`
	}](c)
	if err != nil {
		return err
	}
	if queue := asked.Attributes.AutoQueue; queue == nil || *queue {
		return diag.Errorf("An upload starts no run by itself on this server", "Set auto-queue-runs to false, and create the run after the upload.")
	}
	made, err := c.s.AddConfiguration(c.ctx(), w, asked.Attributes.Speculative)
	if err != nil {
		return err
	}
	described := describeConfiguration(w, made)
	described.UploadURL, err = archiveLinks.make(c, described.ID)
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, described)
}

func describeConfiguration(w *service.Workspace, files service.Configuration) *tfe.ConfigurationVersion {
	described := &tfe.ConfigurationVersion{ID: uploadID.within(w, files.ID), Speculative: files.Speculative, Status: tfe.ConfigurationUploaded}
	if files.Archive == "" && files.Run == "" {
		described.Status = tfe.ConfigurationPending
	}
	return described
}

func (c *call) configuration(id string) (*service.Workspace, service.Configuration, error) {
	w, more, err := uploadID.find(c, id, 1)
	if err != nil {
		return nil, service.Configuration{}, err
	}
	files, err := c.s.Configuration(c.ctx(), w, more[0])
	return w, files, err
}

func readConfiguration(c *call) error {
	w, files, err := c.configuration(c.r.PathValue("configuration"))
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, describeConfiguration(w, files))
}

func uploadArchive(c *call, id string) error {
	w, files, err := c.configuration(id)
	if err != nil {
		return err
	}
	archive, err := c.content(source.MaxArchiveSize)
	if err != nil {
		return err
	}
	return c.s.UploadConfiguration(c.ctx(), w, files.ID, archive)
}

// runAttributes is what a client can ask of a run.
type runAttributes struct {
	Message      string
	PlanOnly     bool `json:"plan-only"`
	SavePlan     bool `json:"save-plan"`
	AutoApply    bool `json:"auto-apply"`
	IsDestroy    bool `json:"is-destroy"`
	Refresh      *bool
	RefreshOnly  bool     `json:"refresh-only"`
	TargetAddrs  []string `json:"target-addrs"`
	ReplaceAddrs []string `json:"replace-addrs"`
	Variables    []tfe.RunVariable

	GenerateConfig bool     `json:"allow-config-generation"`
	Invoke         []string `json:"invoke-action-addrs"`
	PolicyPaths    []string `json:"policy-paths"`
	EngineVersion  string   `json:"terraform-version"`
}

// options refuses what a run cannot do, since leaving it out would make another plan than the one asked for.
func (a runAttributes) options() (service.RemoteOptions, error) {
	o := service.RemoteOptions{
		PlanOnly: a.PlanOnly, SavePlan: a.SavePlan, AutoApprove: a.AutoApply, Destroy: a.IsDestroy, RefreshOnly: a.RefreshOnly,
		NoRefresh: a.Refresh != nil && !*a.Refresh, Targets: a.TargetAddrs, Replace: a.ReplaceAddrs, Comment: a.Message, Variables: map[string]string{},
	}
	for _, v := range a.Variables {
		o.Variables[v.Key] = v.Value
	}
	const unsupported = "A remote run on this server does not take "
	switch {
	case a.GenerateConfig:
		return o, diag.Errorf(unsupported+"-generate-config-out", "Run that plan on your own machine, by setting TF_FORCE_LOCAL_BACKEND=1.")
	case len(a.Invoke) > 0:
		return o, diag.Errorf(unsupported+"-invoke", "Trigger the action from a resource's lifecycle block.")
	case len(a.PolicyPaths) > 0:
		return o, diag.Errorf(unsupported+"paths of policies", "Name the policies in terrace.hcl.")
	case a.EngineVersion != "":
		return o, diag.Errorf(unsupported+"a version of the engine", "Set it in the engine block of terrace.hcl.")
	}
	return o, nil
}

func createRun(c *call) error {
	asked, err := read[runAttributes](c)
	if err != nil {
		return err
	}
	configuration := asked.Relationships.Configuration.Data.ID
	if configuration == "" {
		return diag.Errorf("A run needs a configuration version", "Upload the files first. To run a stack's branch, use: terrace apply")
	}
	w, files, err := c.configuration(configuration)
	if err != nil {
		return err
	}
	if asked.Relationships.Workspace.Data.ID != workspaceID.within(w) {
		return diag.Errorf("The configuration version is another workspace's", "Name the workspace that it was uploaded to.")
	}
	options, err := asked.Attributes.options()
	if err != nil {
		return err
	}
	id, err := c.s.StartRemoteRun(c.ctx(), w, files.ID, options)
	if err != nil {
		return err
	}
	r, err := c.s.RemoteRun(c.ctx(), id)
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.describeRun(r, w))
}
