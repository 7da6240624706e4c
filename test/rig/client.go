package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"
)

// Client calls a server's API as one user, the way a script would: it shares no code with the product.
type Client struct {
	T          testing.TB
	URL, Token string
}

var patient = &http.Client{Timeout: patience, Transport: Transport()}

// Try makes a request to a path below /api/v1. The status is 0 if there is no answer.
func (c *Client) Try(method, path string, in any) (status int, answer []byte) {
	c.T.Helper()
	var body []byte
	if in != nil {
		var err error
		body, err = json.Marshal(in)
		Must(c.T, err)
	}
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+"/api/v1"+path, bytes.NewReader(body))
	Must(c.T, err)
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := patient.Do(request)
	if os.IsTimeout(err) {
		c.T.Fatalf("%s %s hangs: %v", method, path, err)
	}
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	if err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, answer
}

// Call is Try for a request that must succeed. in and out may be nil.
func (c *Client) Call(method, path string, in, out any) {
	c.T.Helper()
	status, answer := c.Try(method, path, in)
	if status/100 != 2 {
		c.T.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	if out != nil {
		Must(c.T, json.Unmarshal(answer, out))
	}
}

// Object is a JSON object to send.
type Object = map[string]any

// Run is the part of a run's JSON that tests read.
type Run struct {
	ID, Status, Commit, Command string
	Diagnostics                 []struct{ Summary, Detail string }
	Deployments                 []Deployment
}

// Deployment is a deployment's part of a Run.
type Deployment struct {
	Name, Status, Digest, Reason string
	Changes                      map[string]int
	Gate                         struct {
		Decision  string
		Reasons   []string
		Approvals []struct{ By, Rule, Comment string }
	}
	Findings   []struct{ Source, ID, Level, Message string }
	Components []struct {
		Address, Status string
		Resources       []struct{ Address, Action, Outcome string }
	}
}

// Deployment returns the named deployment; a zero one if there is none.
func (r Run) Deployment(name string) Deployment {
	if i := slices.IndexFunc(r.Deployments, func(d Deployment) bool { return d.Name == name }); i >= 0 {
		return r.Deployments[i]
	}
	return Deployment{}
}

// Run returns a run as it stands.
func (c *Client) Run(id string) (r Run) {
	c.T.Helper()
	c.Call(http.MethodGet, "/runs/"+id, nil, &r)
	return r
}

// Runs returns a stack's newest runs first.
func (c *Client) Runs(stack string) []Run {
	c.T.Helper()
	var list struct{ Runs []Run }
	c.Call(http.MethodGet, "/stacks/"+stack+"/runs?limit=100", nil, &list)
	return list.Runs
}

// RunOf waits for a stack to have a run of a commit, and returns the newest.
func (c *Client) RunOf(stack, commit string) (r Run) {
	c.T.Helper()
	Await(c.T, "a run of "+commit, func() bool {
		runs := c.Runs(stack)
		i := slices.IndexFunc(runs, func(r Run) bool { return r.Commit == commit })
		if i >= 0 {
			r = runs[i]
		}
		return i >= 0
	})
	return r
}

// Settle waits until a run can go no further by itself, and ends the test unless its status is then the one wanted.
func (c *Client) Settle(id, want string) (r Run) {
	c.T.Helper()
	Await(c.T, "run "+id+" to settle", func() bool {
		r = c.Run(id)
		// An approved deployment that waits for an earlier one goes on by itself, once that has applied.
		freed := want != "waiting" && r.Status == "waiting" && !slices.ContainsFunc(r.Deployments, func(d Deployment) bool { return d.Gate.Decision == "waiting" })
		return r.Status != "queued" && r.Status != "running" && !freed
	})
	if r.Status != want {
		c.T.Fatalf("run %s is %s, want %s: %+v", id, r.Status, want, r)
	}
	return r
}

// Approve approves what waits for a deployment.
func (c *Client) Approve(id, deployment string) {
	c.T.Helper()
	c.Call(http.MethodPost, "/runs/"+id+"/approve", Object{"deployment": deployment, "digest": c.Run(id).Deployment(deployment).Digest}, nil)
}

// Account makes a service account that has one grant, and returns a client that acts as it.
func (c *Client) Account(name string, grant Object) *Client {
	c.T.Helper()
	c.Call(http.MethodPost, "/service-accounts", Object{"name": name, "grants": []Object{grant}}, nil)
	var made struct{ Token string }
	c.Call(http.MethodPost, "/tokens", Object{"name": "tests", "user": name}, &made)
	return &Client{T: c.T, URL: c.URL, Token: made.Token}
}
