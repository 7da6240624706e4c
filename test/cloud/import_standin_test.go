package cloud

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace/terrace/test/rig"
)

// The stand-in answers as HCP Terraform's API documentation says. It builds its JSON by hand, and shares no type with the client.

const hcpToken = "a-token-of-the-source"

type hcpVar struct {
	key, value          string
	env, hcl, sensitive bool
}

type hcpState struct {
	id, status string
	created    time.Time
	content    []byte
}

type hcpWorkspace struct {
	name, project     string
	repo, branch, dir string
	attributes        rig.Object // in place of the defaults
	vars              []hcpVar
	states            []hcpState // oldest first
	code              rig.Files  // its current configuration version
	upstreams         []string
	consumers         []string
	hidden            []string // the ends of the paths that answer 404
	lockedFor         *string
}

type hcpSet struct {
	name, owner          string // the owner is a project, or "" for the organization
	global, priority     bool
	workspaces, projects []string
	vars                 []hcpVar
}

// hcpStandIn serves the organization acme. IDs are names with a prefix.
type hcpStandIn struct {
	t *testing.T
	// mu guards all else. A test needs it only while a command may be running.
	mu         sync.Mutex
	workspaces []*hcpWorkspace
	sets       []hcpSet
	// lists has the organization's other lists, and a workspace's, by path.
	lists    map[string][]rig.Object
	included []rig.Object // with the policy sets
	policies map[string]string
	// onDownload may break a state's download, by returning false.
	onDownload func(id string) bool

	log       []string // of every request but those that got 429
	throttled int
	// pageLimit, unless 0, makes every page smaller.
	pageLimit int
	requests  int

	api, blobs *httptest.Server
}

func newHCPStandIn(t *testing.T) *hcpStandIn {
	h := &hcpStandIn{t: t, lists: map[string][]rig.Object{}}
	h.api, h.blobs = httptest.NewTLSServer(h.guard(h.routes())), httptest.NewTLSServer(http.HandlerFunc(h.blob))
	t.Cleanup(h.api.Close)
	t.Cleanup(h.blobs.Close)
	return h
}

func (h *hcpStandIn) host() string { return strings.TrimPrefix(h.api.URL, "https://") }

// env has a token for the stand-in, and trusts it.
func (h *hcpStandIn) env() []string {
	file := filepath.Join(h.t.TempDir(), "source.pem")
	rig.Must(h.t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.api.Certificate().Raw}), 0o644))
	return []string{"SSL_CERT_FILE=" + file, "TFE_TOKEN=" + hcpToken}
}

// change calls edit while no request is being answered.
func (h *hcpStandIn) change(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit()
}

// seen returns the requests that start with some text.
func (h *hcpStandIn) seen(start string) (lines []string) {
	h.change(func() {
		lines = slices.DeleteFunc(slices.Clone(h.log), func(line string) bool { return !strings.HasPrefix(line, start) })
	})
	return lines
}

func (h *hcpStandIn) writes() []string {
	return slices.DeleteFunc(h.seen(""), func(line string) bool { return strings.HasPrefix(line, "GET ") })
}

func hcpRefuse(w http.ResponseWriter, status int, title string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors": [{"status": "%d", "title": %q}]}`, status, title)
}

// guard checks the token, and throttles one request in 47. It claims a higher limit than the real 30, so that tests end sooner.
func (h *hcpStandIn) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		w.Header().Set("Content-Type", "application/vnd.api+json")
		w.Header().Set("X-RateLimit-Limit", "3000")
		w.Header().Set("X-RateLimit-Reset", "0.05")
		h.requests++
		if h.requests%47 == 0 {
			h.throttled++
			w.Header().Set("X-RateLimit-Remaining", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			_, _ = fmt.Fprint(w, `{"errors": [{"detail": "You have exceeded the API's rate limit.", "status": 429, "title": "Too many requests"}]}`)
			return
		}
		h.log = append(h.log, r.Method+" "+r.URL.Path)
		if r.Header.Get("Authorization") != "Bearer "+hcpToken {
			hcpRefuse(w, http.StatusUnauthorized, "unauthorized")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hcpResource(kind, id string, attributes, relationships rig.Object) rig.Object {
	resource := rig.Object{"type": kind, "id": id, "attributes": attributes}
	if relationships != nil {
		resource["relationships"] = relationships
	}
	return resource
}

func hcpOne(kind, id string) rig.Object {
	return rig.Object{"data": rig.Object{"type": kind, "id": id}}
}

func hcpMany(kind, prefix string, names []string) rig.Object {
	data := []rig.Object{}
	for _, name := range names {
		data = append(data, rig.Object{"type": kind, "id": prefix + name})
	}
	return rig.Object{"data": data}
}

// page answers with one page: of 20 unless asked, and of 100 at most.
func (h *hcpStandIn) page(w http.ResponseWriter, r *http.Request, all, included []rig.Object) {
	size, number := 20, 1
	if asked, err := strconv.Atoi(r.FormValue("page[size]")); err == nil {
		size = min(asked, 100)
	}
	if h.pageLimit > 0 {
		size = min(size, h.pageLimit)
	}
	if asked, err := strconv.Atoi(r.FormValue("page[number]")); err == nil {
		number = asked
	}
	pagination := rig.Object{
		"current-page": number, "page-size": size, "prev-page": nil, "next-page": nil, "total-pages": max(1, (len(all)+size-1)/size), "total-count": len(all),
	}
	if number*size < len(all) {
		pagination["next-page"] = number + 1
	}
	doc := rig.Object{"data": append([]rig.Object{}, all[min((number-1)*size, len(all)):min(number*size, len(all))]...), "meta": rig.Object{"pagination": pagination}}
	if len(included) > 0 {
		doc["included"] = included
	}
	_ = json.NewEncoder(w).Encode(doc)
}

func (h *hcpStandIn) named(name string) *hcpWorkspace {
	i := slices.IndexFunc(h.workspaces, func(w *hcpWorkspace) bool { return w.name == name })
	if i < 0 {
		return nil
	}
	return h.workspaces[i]
}

// kept returns the versions that have content.
func (k *hcpWorkspace) kept() []hcpState {
	return slices.DeleteFunc(slices.Clone(k.states), func(s hcpState) bool { return s.status != "finalized" })
}

func (k *hcpWorkspace) resource() rig.Object {
	attributes := rig.Object{
		"name": k.name, "allow-destroy-plan": true, "auto-apply": false, "auto-apply-run-trigger": false, "auto-destroy-at": nil, "auto-destroy-activity-duration": nil,
		"created-at": "2020-12-05T20:57:13.829Z", "description": nil, "execution-mode": "remote", "file-triggers-enabled": true, "global-remote-state": false,
		"locked": k.lockedFor != nil, "locked-reason": k.lockedFor, "resource-count": 0, "speculative-enabled": true, "tag-names": []string{},
		"terraform-version": "latest", "trigger-patterns": []string{}, "trigger-prefixes": []string{}, "vcs-repo": nil, "working-directory": k.dir,
		"apply-duration-average": nil, "permissions": rig.Object{"can-update": true}, "actions": rig.Object{"is-destroyable": true},
	}
	if k.repo != "" {
		attributes["vcs-repo"] = rig.Object{"branch": k.branch, "identifier": "acme/infra", "repository-http-url": k.repo, "ingress-submodules": false, "tags-regex": nil}
	}
	for name, value := range k.attributes {
		attributes[name] = value
	}
	none := rig.Object{"data": nil}
	relationships := rig.Object{
		"organization": hcpOne("organizations", "acme"), "project": hcpOne("projects", "prj-"+k.project),
		"current-run": none, "agent-pool": none, "current-state-version": none, "current-configuration-version": none,
		"remote-state-consumers": rig.Object{"links": rig.Object{"related": "/api/v2/workspaces/ws-" + k.name + "/relationships/remote-state-consumers"}},
	}
	if kept := k.kept(); len(kept) > 0 {
		relationships["current-state-version"] = hcpOne("state-versions", kept[len(kept)-1].id)
	}
	if k.code != nil {
		relationships["current-configuration-version"] = hcpOne("configuration-versions", "cv-"+k.name)
	}
	return hcpResource("workspaces", "ws-"+k.name, attributes, relationships)
}

func hcpVariables(owner string, vars []hcpVar) []rig.Object {
	all := []rig.Object{}
	for i, v := range vars {
		attributes := rig.Object{"key": v.key, "value": v.value, "description": nil, "category": "terraform", "hcl": v.hcl, "sensitive": v.sensitive}
		if v.env {
			attributes["category"] = "env"
		}
		if v.sensitive {
			attributes["value"] = nil
		}
		all = append(all, hcpResource("vars", fmt.Sprintf("var-%s-%d", owner, i), attributes, nil))
	}
	return all
}

// setsOf lists the sets that apply to a workspace, or for nil, all. They come in no useful order.
func (h *hcpStandIn) setsOf(k *hcpWorkspace) (all []rig.Object) {
	for i, set := range slices.Backward(h.sets) {
		if k != nil && !set.global && !slices.Contains(set.workspaces, k.name) && !slices.Contains(set.projects, k.project) {
			continue
		}
		parent := hcpOne("organizations", "acme")
		if set.owner != "" {
			parent = hcpOne("projects", "prj-"+set.owner)
		}
		all = append(all, hcpResource("varsets", fmt.Sprint("varset-", i), rig.Object{"name": set.name, "global": set.global, "priority": set.priority}, rig.Object{
			"organization": hcpOne("organizations", "acme"), "parent": parent,
			"workspaces": hcpMany("workspaces", "ws-", set.workspaces), "projects": hcpMany("projects", "prj-", set.projects),
		}))
	}
	return all
}

func (h *hcpStandIn) version(s hcpState) rig.Object {
	attributes := rig.Object{
		"created-at": s.created.Format("2006-01-02T15:04:05.000Z"), "status": s.status, "size": len(s.content), "intermediate": false,
		"hosted-state-download-url": nil, "hosted-state-upload-url": nil, "modules": rig.Object{"root": rig.Object{"terraform-data": 1}},
	}
	if s.status == "finalized" {
		attributes["hosted-state-download-url"] = h.blobs.URL + "/v1/object/" + s.id
	}
	return hcpResource("state-versions", s.id, attributes, nil)
}

func (h *hcpStandIn) projects() (all []rig.Object) {
	var names []string
	for _, k := range h.workspaces {
		if !slices.Contains(names, k.project) {
			names, all = append(names, k.project), append(all, hcpResource("projects", "prj-"+k.project, rig.Object{"name": k.project}, nil))
		}
	}
	return all
}

func (h *hcpStandIn) routes() http.Handler {
	mux := http.NewServeMux()
	get := func(path string, handle http.HandlerFunc) { mux.HandleFunc("GET /api/v2/"+path, handle) }
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { hcpRefuse(w, http.StatusNotFound, "not found") })
	get("ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	get("organizations/acme/workspaces", func(w http.ResponseWriter, r *http.Request) {
		var all, included []rig.Object
		for _, k := range h.workspaces {
			all = append(all, k.resource())
		}
		if slices.Contains(strings.Split(r.FormValue("include"), ","), "project") {
			included = h.projects()
		}
		h.page(w, r, all, included)
	})
	get("organizations/acme/varsets", func(w http.ResponseWriter, r *http.Request) { h.page(w, r, h.setsOf(nil), nil) })
	get("organizations/acme/policy-sets", func(w http.ResponseWriter, r *http.Request) { h.page(w, r, h.lists["policy-sets"], h.included) })
	get("organizations/acme/{list}", func(w http.ResponseWriter, r *http.Request) { h.page(w, r, h.lists[r.PathValue("list")], nil) })
	get("policies/{id}/download", func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, h.policies[r.PathValue("id")]) })
	get("team-workspaces", func(w http.ResponseWriter, r *http.Request) {
		h.page(w, r, h.lists[r.FormValue("filter[workspace][id]")+"/teams"], nil)
	})
	get("varsets/{id}/relationships/vars", func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(strings.TrimPrefix(r.PathValue("id"), "varset-"))
		h.page(w, r, hcpVariables(r.PathValue("id"), h.sets[i].vars), nil)
	})
	get("state-versions", func(w http.ResponseWriter, r *http.Request) {
		k := h.named(r.FormValue("filter[workspace][name]"))
		if k == nil || r.FormValue("filter[organization][name]") != "acme" {
			hcpRefuse(w, http.StatusNotFound, "not found")
			return
		}
		var all []rig.Object
		for _, s := range slices.Backward(k.states) {
			all = append(all, h.version(s))
		}
		h.page(w, r, all, nil)
	})
	get("configuration-versions/{id}/download", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, h.blobs.URL+"/v1/object/"+r.PathValue("id"), http.StatusFound)
	})
	mux.HandleFunc("/api/v2/workspaces/{id}", h.workspace)
	mux.HandleFunc("/api/v2/workspaces/{id}/{part...}", h.workspace)
	return mux
}

func (h *hcpStandIn) workspace(w http.ResponseWriter, r *http.Request) {
	k, part := h.named(strings.TrimPrefix(r.PathValue("id"), "ws-")), r.PathValue("part")
	if k == nil || slices.Contains(k.hidden, part) || part == "current-state-version" && len(k.kept()) == 0 {
		hcpRefuse(w, http.StatusNotFound, "not found")
		return
	}
	var all []rig.Object
	switch r.Method + " " + part {
	case "POST actions/lock":
		if k.lockedFor != nil {
			hcpRefuse(w, http.StatusConflict, "conflict")
			return
		}
		var body struct{ Reason string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		k.lockedFor = &body.Reason
		fallthrough
	case "GET ":
		_ = json.NewEncoder(w).Encode(rig.Object{"data": k.resource()})
		return
	case "GET current-state-version":
		_ = json.NewEncoder(w).Encode(rig.Object{"data": h.version(k.kept()[len(k.kept())-1])})
		return
	case "GET vars": // it has no pages
		_ = json.NewEncoder(w).Encode(rig.Object{"data": hcpVariables(k.name, k.vars)})
		return
	case "GET varsets":
		all = h.setsOf(k)
	case "GET run-triggers":
		if r.FormValue("filter[run-trigger][type]") != "inbound" {
			hcpRefuse(w, http.StatusBadRequest, "bad request")
			return
		}
		for _, name := range k.upstreams {
			all = append(all, hcpResource("run-triggers", "rt-"+k.name+name, rig.Object{"workspace-name": k.name, "sourceable-name": name},
				rig.Object{"workspace": hcpOne("workspaces", "ws-"+k.name), "sourceable": hcpOne("workspaces", "ws-"+name)}))
		}
	case "GET relationships/remote-state-consumers":
		for _, name := range k.consumers {
			all = append(all, h.named(name).resource())
		}
	case "GET effective-tag-bindings", "GET notification-configurations", "GET tasks":
		all = h.lists["ws-"+k.name+"/"+part]
	default:
		hcpRefuse(w, http.StatusNotFound, "not found")
		return
	}
	h.page(w, r, all, nil)
}

// blob serves states and configuration versions. It stands for another host, which must never get the token.
func (h *hcpStandIn) blob(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := strings.TrimPrefix(r.URL.Path, "/v1/object/")
	h.log = append(h.log, r.Method+" "+r.URL.Path)
	if r.Header.Get("Authorization") != "" {
		h.t.Errorf("the download of %s came with the token", id)
	}
	for _, k := range h.workspaces {
		if id == "cv-"+k.name {
			zipped := gzip.NewWriter(w)
			archive := tar.NewWriter(zipped)
			for name, text := range k.code {
				_ = archive.WriteHeader(&tar.Header{Name: "./" + name, Mode: 0o644, Size: int64(len(text))})
				_, _ = archive.Write([]byte(text))
			}
			_, _ = archive.Close(), zipped.Close()
			return
		}
		for _, s := range k.states {
			if s.id != id {
				continue
			}
			content := s.content
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			if h.onDownload != nil && !h.onDownload(id) {
				content = content[:len(content)/2]
			}
			_, _ = w.Write(content)
			return
		}
	}
	http.NotFound(w, r)
}

// addState appends a version, an hour after the one before.
func (k *hcpWorkspace) addState(status string, content []byte) {
	n := len(k.states) + 1
	created := time.Date(2021, 6, 8, n, 22, 3, 794e6, time.UTC)
	k.states = append(k.states, hcpState{fmt.Sprintf("sv-%s-%d", k.name, n), status, created, content})
}

// hcpStateFile has spacing and escapes that no encoder would write again.
func hcpStateFile(lineage string, serial int) []byte {
	return fmt.Appendf(nil, "{ \"version\":4,\t\"terraform_version\": \"1.5.7\", \"serial\": %d, \"lineage\": %q,\r\n \"outputs\": {},"+
		` "resources": [{"mode": "managed", "type": "terraform_data", "name": "it", "provider": "provider[\"terraform.io/builtin/terraform\"]",`+
		` "instances": [{"schema_version": 0, "attributes": {"id": "\u00e9 é <%[1]d>", "input": null, "output": null, "triggers_replace": null}}]}]}`+"\n\n", serial, lineage)
}
