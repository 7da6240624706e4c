// Package registry speaks modules.v1, the protocol by which terraform and tofu find and download modules.
// It makes no decisions: it calls the service, which checks permissions.
package registry

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
)

// archivePath, followed by a ticket, is where a version's files are. The request log hides the ticket.
const archivePath = auth.SignedPath + "modules/"

type registry struct{ service *service.Service }

// Register adds the protocol's routes. Authenticate identifies the user of a request that has no run's token.
func Register(mux *http.ServeMux, s *service.Service, authenticate func(http.Handler) http.Handler) {
	reg := registry{s}
	read := func(path string, h http.HandlerFunc) {
		asUser := authenticate(h)
		mux.HandleFunc("GET "+catalog.RegistryPath+"{namespace}/{name}/{system}/"+path, func(w http.ResponseWriter, r *http.Request) {
			if ctx, ok := s.AsModuleReader(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); ok {
				h(w, r.WithContext(ctx))
				return
			}
			asUser.ServeHTTP(w, r)
		})
	}
	read("versions", reg.versions)
	read("{version}/download", reg.download)
	mux.HandleFunc("GET "+archivePath+"{ticket}/module.tar.gz", reg.archive)
}

func addressOf(r *http.Request) string {
	return r.PathValue("namespace") + "/" + r.PathValue("name") + "/" + r.PathValue("system")
}

type version struct {
	Version string `json:"version"`
}

type module struct {
	Source   string    `json:"source"`
	Versions []version `json:"versions"`
}

func (reg registry) versions(w http.ResponseWriter, r *http.Request) {
	m, err := reg.service.Module(r.Context(), addressOf(r))
	if err != nil {
		reg.fail(w, err)
		return
	}
	offered := module{m.Address, []version{}}
	for _, v := range m.Versions {
		if !v.Withdrawn {
			offered.Versions = append(offered.Versions, version{v.Version})
		}
	}
	writeJSON(w, http.StatusOK, map[string][]module{"modules": {offered}})
}

func (reg registry) download(w http.ResponseWriter, r *http.Request) {
	ticket, folder, err := reg.service.ModuleTicket(r.Context(), addressOf(r), r.PathValue("version"))
	if err != nil {
		reg.fail(w, err)
		return
	}
	// The engines unpack by the name's ending, and take what follows // as it is.
	location := reg.service.URL() + archivePath + ticket + "/module.tar.gz"
	if folder != "." {
		location += "//" + folder
	}
	w.Header().Set("X-Terraform-Get", location)
	w.WriteHeader(http.StatusNoContent)
}

func (reg registry) archive(w http.ResponseWriter, r *http.Request) {
	content, err := reg.service.ModuleArchive(r.Context(), r.PathValue("ticket"))
	if err != nil {
		reg.fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/gzip")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content)
}

func (reg registry) fail(w http.ResponseWriter, err error) {
	status, problems := reg.service.Explain(err)
	var texts []string
	for _, p := range problems {
		texts = append(texts, p.Error())
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, map[string][]string{"errors": texts})
}

func writeJSON[T any](w http.ResponseWriter, status int, doc T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(doc)
}
