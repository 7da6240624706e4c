package azuretest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// Resource is a resource group, a storage account or its blob service, as it was sent.
type Resource struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Location   string            `json:"location"`
	Kind       string            `json:"kind"`
	SKU        map[string]string `json:"sku"`
	Tags       map[string]string `json:"tags"`
	Properties map[string]any    `json:"properties"`
}

const (
	subscriptionPath = "/subscriptions/" + Subscription + "/resourcegroups/"
	accountsPath     = "/providers/microsoft.storage/storageaccounts/"
)

// Resource returns what is at a path such as GROUP, GROUP/ACCOUNT or GROUP/ACCOUNT/blobservices/default, or nil.
func (a *Azure) Resource(path string) *Resource {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.resources[path]
}

// Add makes a storage account, and its group, that Terrace did not make.
func (a *Azure) Add(group, account string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.resources[group] = &Resource{Location: "northeurope"}
	a.resources[group+"/"+account] = &Resource{Location: "northeurope", Properties: map[string]any{"provisioningState": "Succeeded"}}
}

// Requests returns, and forgets, the management requests so far, each as its method and path.
func (a *Azure) Requests() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	requests := a.requests
	a.requests = nil
	return requests
}

// Refuse takes away the right to make some requests; nil gives all back.
func (a *Azure) Refuse(refuse func(request string) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refuse = refuse
}

func (a *Azure) hasAccount(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.groupOf(name) != ""
}

func (a *Azure) groupOf(account string) string {
	for path := range a.resources {
		if group, rest, _ := strings.Cut(path, "/"); rest == account {
			return group
		}
	}
	return ""
}

func (a *Azure) manage(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	path, ours := strings.CutPrefix(strings.ToLower(r.URL.Path), subscriptionPath)
	path = strings.Replace(path, accountsPath, "/", 1)
	parts, request := strings.Split(path, "/"), r.Method+" "+path
	a.requests = append(a.requests, request)
	sent := &Resource{ID: r.URL.Path, Name: parts[len(parts)-1], Properties: map[string]any{}}
	writes := r.Method == http.MethodPut || r.Method == http.MethodPatch
	switch {
	case !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ey"):
		fail(w, http.StatusUnauthorized, "AuthenticationFailed")
	case r.URL.Query().Get("api-version") == "" || writes && json.NewDecoder(r.Body).Decode(sent) != nil:
		fail(w, http.StatusBadRequest, "InvalidRequestContent")
	case !ours:
		fail(w, http.StatusNotFound, "SubscriptionNotFound")
	case a.refuse != nil && a.refuse(request):
		fail(w, http.StatusForbidden, "AuthorizationFailed")
	case len(parts) == 1 && r.Method == http.MethodPut && sent.Location != "":
		a.resources[path] = sent
		answer(w, http.StatusCreated, sent)
	case a.resources[parts[0]] == nil:
		fail(w, http.StatusNotFound, "ResourceGroupNotFound")
	case len(parts) == 1:
		answer(w, http.StatusOK, a.resources[path])
	case len(parts) == 2 && r.Method == http.MethodPut:
		a.putAccount(w, r, parts[0], sent)
	default:
		a.inAccount(w, r, parts, sent)
	}
}

// putAccount starts an operation that ends when its caller asks after it.
func (a *Azure) putAccount(w http.ResponseWriter, r *http.Request, group string, sent *Resource) {
	old := a.resources[group+"/"+sent.Name]
	switch {
	case sent.Location == "" || sent.Kind == "" || sent.SKU["name"] == "":
		fail(w, http.StatusBadRequest, "InvalidRequestContent")
	case !slices.Contains([]string{"", group}, a.groupOf(sent.Name)):
		fail(w, http.StatusConflict, "StorageAccountAlreadyTaken")
	case old != nil && old.Properties["provisioningState"] == "Creating":
		fail(w, http.StatusConflict, "StorageAccountOperationInProgress")
	default:
		sent.Properties["provisioningState"] = "Creating"
		sent.Properties["primaryEndpoints"] = map[string]string{"blob": "https://" + sent.Name + blobSuffix + "/"}
		a.resources[group+"/"+sent.Name] = sent
		w.Header().Set("Location", managementURL+r.URL.Path+"/operation?"+r.URL.RawQuery)
		w.WriteHeader(http.StatusAccepted)
	}
}

func (a *Azure) inAccount(w http.ResponseWriter, r *http.Request, parts []string, sent *Resource) {
	account := a.resources[parts[0]+"/"+parts[1]]
	switch request := r.Method + " " + strings.Join(parts[2:], "/"); {
	case account == nil:
		fail(w, http.StatusNotFound, "ResourceNotFound")
	case request == "GET operation":
		account.Properties["provisioningState"] = "Succeeded"
		answer(w, http.StatusOK, account)
	case request == "GET ":
		answer(w, http.StatusOK, account)
	case account.Properties["provisioningState"] == "Creating":
		fail(w, http.StatusConflict, "StorageAccountIsNotProvisioned")
	case request == "PATCH ":
		if sent.Tags != nil {
			account.Tags = sent.Tags
		}
		answer(w, http.StatusOK, account)
	case request == "POST listkeys":
		answer(w, http.StatusOK, map[string][]map[string]string{"keys": {{"keyName": "key1", "value": Key, "permissions": "Full"}}})
	case request == "PUT blobservices/default":
		a.resources[strings.Join(parts, "/")] = sent
		answer(w, http.StatusOK, sent)
	case strings.HasPrefix(request, "PUT blobservices/default/containers/"):
		_, _ = a.Container(parts[1], sent.Name).Create(r.Context(), nil) // it may exist
		fallthrough
	case strings.HasPrefix(request, "GET blobservices/default/containers/"):
		if _, err := a.Container(parts[1], sent.Name).GetProperties(r.Context(), nil); err != nil {
			fail(w, http.StatusNotFound, "ContainerNotFound")
			return
		}
		answer(w, http.StatusOK, sent)
	default:
		fail(w, http.StatusBadRequest, "UnknownRequest")
	}
}
