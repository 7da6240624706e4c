package server

import (
	"encoding/json"
	"net/http"

	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/cloud"
)

// discoveryPath is where the stock CLIs ask what a host serves.
const discoveryPath = "/.well-known/terraform.json"

// services is the answer. Each value is a path on this server, or an object that has some.
func services() map[string]any {
	const api = cloud.Prefix
	return map[string]any{
		"tfe.v2":   api, // the cloud block
		"tfe.v2.1": api, // the remote backend
		"state.v2": api,
		"tfe.v2.2": api, // the tfe provider

		"modules.v1": catalog.RegistryPath,
		"login.v1":   loginService(),
	}
}

func serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(services())
}
