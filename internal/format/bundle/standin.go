package bundle

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/google/uuid"

	"github.com/terrace/terrace/internal/stack"
)

func (in *Instance) standIn() *stack.StandIn {
	return &stack.StandIn{
		Service: "the Massdriver API",
		Handler: newAPI,
		Env: func(url string) map[string]string {
			return map[string]string{
				"MASSDRIVER_URL":             url,
				"MASSDRIVER_ORGANIZATION_ID": "terrace", // the provider refuses a UUID
				"MASSDRIVER_DEPLOYMENT_ID":   in.id(),
				"MASSDRIVER_TOKEN":           "stand-in",
				"MASSDRIVER_PACKAGE_NAME":    in.namePrefix(),
				"MASSDRIVER_INSTANCE_ID":     in.instance(),
				// Keep the provider away from the user's real account. Providers before 1.3 would publish to this topic.
				"MASSDRIVER_API_KEY": "", "MASSDRIVER_PROFILE": "", "MASSDRIVER_EVENT_TOPIC_ARN": "",
			}
		},
	}
}

// record is something that the provider created, with the fields that it reads back.
type record map[string]json.RawMessage

func raw(v any) json.RawMessage {
	text, _ := json.Marshal(v) // only what came from JSON gets here
	return text
}

// api serves Massdriver's provider during one step. It starts from the resources in the step's state, and keeps no payloads.
type api struct {
	mu      sync.Mutex
	records map[string]record // by id, for REST
	alarms  map[string]record // by id, for GraphQL
}

func newAPI(resources []stack.Resource) http.Handler {
	a := &api{records: map[string]record{}, alarms: map[string]record{}}
	for _, r := range resources {
		switch id, _ := r.Text("id"); r.Type {
		case "massdriver_artifact", "massdriver_resource":
			a.records[id] = record{"id": raw(id), "field": r.Attributes["field"], "name": r.Attributes["name"], "type": r.Attributes["resource_type"]}
		case "massdriver_package_alarm", "massdriver_instance_alarm":
			a.records[id], a.alarms[id] = alarmsFromState(r)
		}
	}
	mux := http.NewServeMux()
	for _, collection := range []string{"/v1/artifacts", "/v1/resources", "/v1/packages/{package}/alarms"} {
		mux.HandleFunc("POST "+collection, a.write)
		mux.HandleFunc("PUT "+collection+"/{id}", a.write)
		mux.HandleFunc("GET "+collection+"/{id}", a.read)
		mux.HandleFunc("DELETE "+collection+"/{id}", a.remove)
	}
	mux.HandleFunc("POST /api/", a.graphQL)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fail(w, http.StatusNotImplemented, unsupported) })
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		mux.ServeHTTP(w, r)
	}), MaxFileSize)
}

const unsupported = "Terrace stands in for the Massdriver API, and serves only artifacts, resources and alarms"

func answer(w http.ResponseWriter, status int, body record) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(raw(body))
}

func fail(w http.ResponseWriter, status int, message string) {
	answer(w, status, record{"errors": raw([]record{{"message": raw(message)}})})
}

func (a *api) write(w http.ResponseWriter, r *http.Request) {
	var body record
	if json.NewDecoder(r.Body).Decode(&body) != nil || body == nil {
		fail(w, http.StatusBadRequest, "the body is not a JSON object")
		return
	}
	id := r.PathValue("id")
	if id == "" {
		id = uuid.NewString()
	}
	for _, secret := range []string{"payload", "data", "specs"} {
		delete(body, secret)
	}
	body["id"], a.records[id] = raw(id), body
	answer(w, http.StatusOK, body)
}

func (a *api) read(w http.ResponseWriter, r *http.Request) {
	if found, ok := a.records[r.PathValue("id")]; ok {
		answer(w, http.StatusOK, found)
	} else {
		fail(w, http.StatusNotFound, "not found")
	}
}

func (a *api) remove(w http.ResponseWriter, r *http.Request) {
	delete(a.records, r.PathValue("id"))
	answer(w, http.StatusOK, record{})
}
