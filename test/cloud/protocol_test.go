package cloud

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/test/rig"
)

// caller sends the stock CLIs' requests about the workspace web, with their own library, but in any order.
type caller struct {
	*tfe.Client
	t         testing.TB
	workspace *tfe.Workspace
}

var web = &http.Client{Transport: rig.Transport()}

func connect(t testing.TB, s *rig.Server, token string) caller {
	t.Helper()
	client, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: token, HTTPClient: web})
	rig.Must(t, err)
	workspace, err := client.Workspaces.Read(t.Context(), "any", "web")
	rig.Must(t, err)
	return caller{client, t, workspace}
}

func (c caller) lock() {
	c.t.Helper()
	_, err := c.Workspaces.Lock(c.t.Context(), c.workspace.ID, tfe.WorkspaceLockOptions{})
	rig.Must(c.t, err)
}

func (c caller) unlock() {
	c.t.Helper()
	_, err := c.Workspaces.Unlock(c.t.Context(), c.workspace.ID)
	rig.Must(c.t, err)
}

// file is a state, with what a client says of it.
type file struct {
	lineage string
	serial  int64
	text    []byte
}

func stateFile(lineage string, serial int64, id string) file {
	return file{lineage, serial, fmt.Appendf(nil, `{"version": 4, "terraform_version": "1.5.0", "serial": %d, "lineage": %q,
		"outputs": {"password": {"value": "hunter2", "type": "string", "sensitive": true}},
		"resources": [{"mode": "managed", "type": "terraform_data", "name": "a", "provider": "provider[\"terraform.io/builtin/terraform\"]",
		"instances": [{"attributes": {"id": %q}}]}]}`, serial, lineage, id)}
}

func (f file) options() tfe.StateVersionCreateOptions {
	return tfe.StateVersionCreateOptions{Lineage: &f.lineage, Serial: &f.serial, MD5: new(fmt.Sprintf("%x", md5.Sum(f.text)))}
}

func (c caller) push(f file) error {
	_, err := c.StateVersions.Upload(c.t.Context(), c.workspace.ID, tfe.StateVersionUploadOptions{StateVersionCreateOptions: f.options(), RawState: f.text})
	return err
}

// announce returns the link for a state's upload.
func (c caller) announce(f file) string {
	c.t.Helper()
	pending, err := c.StateVersions.Create(c.t.Context(), c.workspace.ID, f.options())
	rig.Must(c.t, err)
	return pending.UploadURL
}

func (c caller) pull() []byte {
	c.t.Helper()
	current, err := c.StateVersions.ReadCurrent(c.t.Context(), c.workspace.ID)
	rig.Must(c.t, err)
	text, err := c.StateVersions.Download(c.t.Context(), current.DownloadURL)
	rig.Must(c.t, err)
	return text
}

// send makes a request, and returns its status and answer. The status is 0 if there is no answer.
func send(t testing.TB, method, url, token string, body io.Reader, length int64) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	rig.Must(t, err)
	request.ContentLength = length
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Expect", "100-continue")
	transport := rig.Transport()
	transport.ExpectContinueTimeout, transport.DisableKeepAlives = time.Minute, true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(answer)
}

func put(t testing.TB, link string, text []byte) int {
	t.Helper()
	status, _ := send(t, http.MethodPut, link, "", bytes.NewReader(text), int64(len(text)))
	return status
}

func TestABadWriteLosesNothing(t *testing.T) {
	t.Parallel()
	s := cliDriven(t)
	c, other := connect(t, s, rig.AdminToken), s.Account("other", rig.Object{"role": "admin", "stack": "web", "state": true})
	first, second, third := stateFile("ours", 5, "first"), stateFile("ours", 6, "second"), stateFile("ours", 7, "third")
	refused := func(err error, why string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	answers := func(what string, got, want int) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %d, want %d", what, got, want)
		}
	}
	holds := func(f file, versions int) {
		t.Helper()
		var history struct{ Versions []struct{} }
		s.Call(http.MethodGet, "/stacks/web/states/history?deployment=default", nil, &history)
		if got := c.pull(); !bytes.Equal(got, f.text) || len(history.Versions) != versions {
			t.Fatalf("the state has %d versions, want %d, and is:\n%s", len(history.Versions), versions, got)
		}
	}

	refused(c.push(first), "You do not hold the lock")
	c.lock()
	rig.Must(t, errors.Join(c.push(first), c.push(first)))
	refused(connect(t, s, other.Token).push(second), "You do not hold the lock")
	refused(c.push(stateFile("ours", 4, "older")), "not newer")
	refused(c.push(stateFile("ours", 5, "the same serial")), "not newer")
	refused(c.push(stateFile("theirs", 9, "unrelated")), "its lineage differs")
	refused(c.push(file{"ours", 9, stateFile("theirs", 9, "disguised").text}), "422")
	refused(c.push(file{"ours", 6, second.text[:90]}), "422")
	link, rival := c.announce(second), c.announce(third)
	answers("a wrong checksum", put(t, link, third.text), 422)
	answers("an altered link", put(t, strings.Replace(link, ".ey", ".eY", 1), second.text), 401)
	answers("a link of another kind", put(t, strings.Replace(link, "/state/", "/configuration/", 1), second.text), 401)
	status, _ := send(t, http.MethodPut, link, "", bytes.NewReader(second.text), 1<<30)
	answers("too large", status, 413)
	send(t, http.MethodPut, link, "", io.MultiReader(bytes.NewReader(second.text[:90]), iotest.ErrReader(io.ErrUnexpectedEOF)), int64(len(second.text)))
	holds(first, 1)

	answers("the upload", put(t, link, second.text), 200)
	answers("the same again", put(t, link, second.text), 200)
	answers("one announced for the version before", put(t, rival, third.text), 409)
	late := c.announce(third)
	c.unlock()
	c.lock()
	answers("one announced under another lock", put(t, late, third.text), 409)
	holds(second, 2)

	inline := third.options()
	inline.State = new(base64.StdEncoding.EncodeToString(third.text))
	for range 2 {
		_, err := c.StateVersions.Create(t.Context(), c.workspace.ID, inline)
		rig.Must(t, err)
	}
	answers("an old upload, replayed", put(t, link, second.text), 409)
	holds(third, 3)

	theirs := connect(t, s, other.Token)
	_, err := theirs.Workspaces.Lock(t.Context(), c.workspace.ID, tfe.WorkspaceLockOptions{})
	refused(err, tfe.ErrWorkspaceLocked.Error())
	_, err = theirs.Workspaces.Unlock(t.Context(), c.workspace.ID)
	refused(err, tfe.ErrWorkspaceLockedByUser.Error())
	_, err = theirs.Workspaces.ForceUnlock(t.Context(), c.workspace.ID)
	rig.Must(t, err)
	theirs.lock()
	fourth := stateFile("ours", 8, "fourth")
	link = theirs.announce(fourth)
	s.Call(http.MethodPost, "/users/other/disable", nil, nil)
	answers("the link of a user who was disabled", put(t, link, fourth.text), 401)
	holds(third, 3)
	var shown struct {
		Locks []struct{ By string } `json:"state_locks"`
	}
	s.Call(http.MethodGet, "/stacks/web", nil, &shown)
	_, page := send(t, http.MethodGet, s.URL+"/stacks/web", rig.AdminToken, nil, 0)
	if len(shown.Locks) != 1 || shown.Locks[0].By != "other" || !strings.Contains(page, "is locked by other") {
		t.Errorf("the API shows the locks %v, and the page is:\n%s", shown, page)
	}
	s.Call(http.MethodPost, "/stacks/web/unlock", rig.Object{"deployment": "default"}, nil)
	c.lock()
	audited(t, s, "unlock by force, from admin", "unlock by force, from other")
	if strings.Contains(s.Log(), link[strings.LastIndex(link, "/"):]) {
		t.Error("the server's log has a signed link")
	}
}
