package cloud

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
)

// stateUpload is what a link for the upload of a state is for.
type stateUpload struct {
	Workspace service.WorkspaceRef `json:"workspace"`
	Write     service.StateWrite   `json:"write"`
}

// uploadTime is how long a client has to begin an upload.
const uploadTime = 15 * time.Minute

var (
	stateLinks     = links[stateUpload]{"state", uploadTime}
	jsonStateLinks = links[struct{}]{"json-state", uploadTime}
)

func currentVersion(c *call, w *service.Workspace) error {
	return answerVersion(c, w, 0, http.StatusOK)
}

func answerVersion(c *call, w *service.Workspace, number, status int) error {
	v, err := c.s.WorkspaceVersion(c.ctx(), w, number)
	if err != nil {
		return err
	}
	id := versionID.within(w, strconv.Itoa(v.Version))
	return answer(c, status, &tfe.StateVersion{
		ID: id, CreatedAt: v.At, Serial: int64(v.Serial), Status: tfe.StateVersionFinalized, ResourcesProcessed: true,
		DownloadURL: c.s.URL() + Prefix + "state-versions/" + id + "/download",
	})
}

// version reads the ID of a state version in the path.
func (c *call) version() (*service.Workspace, int, error) {
	id := c.r.PathValue("version")
	w, more, err := versionID.find(c, id, 1)
	if err != nil {
		return nil, 0, err
	}
	number, err := strconv.Atoi(more[0])
	if err != nil || number < 1 {
		return nil, 0, catalog.NotFound("state version", id)
	}
	return w, number, nil
}

func readVersion(c *call) error {
	w, number, err := c.version()
	if err != nil {
		return err
	}
	return answerVersion(c, w, number, http.StatusOK)
}

func downloadState(c *call) error {
	w, number, err := c.version()
	if err != nil {
		return err
	}
	content, err := c.s.WorkspaceState(c.ctx(), w, number)
	if err != nil {
		return err
	}
	return c.sendFile("application/json", content)
}

// createVersion takes the announcement of a state. An older client sends the state with it.
func createVersion(c *call, w *service.Workspace) error {
	if err := w.Allows(c.ctx(), service.ChangingState()...); err != nil { // before a large body is read
		return err
	}
	asked, err := read[struct {
		service.StateOffer
		State []byte
	}](c)
	if err != nil {
		return err
	}
	if asked.Attributes.MD5 == "" {
		return diag.Errorf("The state's checksum is missing", "Send md5, in hex.")
	}
	write, err := c.s.OfferState(c.ctx(), w, asked.Attributes.StateOffer)
	if err != nil {
		return err
	}
	if state := asked.Attributes.State; state != nil {
		if err := c.s.WriteState(c.ctx(), w, write, state); err != nil {
			return err
		}
		return answerVersion(c, w, 0, http.StatusCreated)
	}
	pending := &tfe.StateVersion{ID: versionID.within(w, strconv.Itoa(write.Version)), Serial: int64(write.Serial), Status: tfe.StateVersionPending}
	pending.UploadURL, err = stateLinks.make(c, stateUpload{w.Ref(), write})
	if err != nil {
		return err
	}
	pending.JSONUploadURL, err = jsonStateLinks.make(c, struct{}{})
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, pending)
}

func uploadState(c *call, upload stateUpload) error {
	w, err := c.s.WorkspaceAt(c.ctx(), upload.Workspace)
	if err != nil {
		return err
	}
	content, err := c.content(service.MaxStateSize)
	if err != nil {
		return err
	}
	return c.s.WriteState(c.ctx(), w, upload.Write, content)
}

// dropJSONState takes the second form of a state that the clients upload. It says nothing that the state does not.
func dropJSONState(c *call, _ struct{}) error {
	_, _ = io.Copy(io.Discard, c.r.Body)
	return nil
}
