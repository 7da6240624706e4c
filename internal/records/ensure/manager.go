package ensure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/terrace/terrace/internal/diag"
)

const (
	groupAPI   = "?api-version=2021-04-01"
	storageAPI = "?api-version=2023-05-01"
	defaultSKU = "Standard_LRS"
)

var (
	errCannotReadContainers = errors.New("the identity may not read containers through the management API")
	errCreating             = errors.New("it is still being created")
)

// manager speaks to Azure Resource Manager. Its few requests go through the SDK's core, without the generated clients.
type manager struct {
	azureStorage
	pipeline                                       runtime.Pipeline
	groupURL, accountURL, serviceURL, containerURL string
}

// resource has the fields that are read or written of a group, an account, its blob service or a container.
type resource struct {
	Location   string            `json:"location,omitempty"`
	Tags       map[string]string `json:"tags,omitzero"`
	Kind       string            `json:"kind,omitempty"`
	SKU        sku               `json:"sku,omitzero"`
	Properties properties        `json:"properties,omitzero"`
	Keys       []accountKey      `json:"keys,omitempty"`
}

type sku struct {
	Name string `json:"name"`
}

type accountKey struct {
	Value string `json:"value"`
}

type properties struct {
	State       string `json:"provisioningState,omitempty"`
	AccessTier  string `json:"accessTier,omitempty"`
	HTTPSOnly   bool   `json:"supportsHttpsTrafficOnly,omitempty"`
	MinimumTLS  string `json:"minimumTlsVersion,omitempty"`
	PublicBlobs *bool  `json:"allowBlobPublicAccess,omitempty"`
	Versioning  bool   `json:"isVersioningEnabled,omitempty"`
	Access      string `json:"publicAccess,omitempty"`
}

func newManager(z azureStorage, credential azcore.TokenCredential, subscription string) (*manager, error) {
	client, err := arm.NewClient("terrace", "v1.0.0", credential, &arm.ClientOptions{ClientOptions: azcore.ClientOptions{Cloud: z.cloud.configuration()}})
	if err != nil {
		return nil, err
	}
	group := runtime.JoinPaths(client.Endpoint(), "subscriptions", url.PathEscape(subscription), "resourceGroups", url.PathEscape(z.group))
	account := group + "/providers/Microsoft.Storage/storageAccounts/" + z.account
	service := account + "/blobServices/default"
	return &manager{z, client.Pipeline(), group + groupAPI, account + storageAPI, service + storageAPI, service + "/containers/" + z.container + storageAPI}, nil
}

// call sends a request, with a body unless that is nil, and waits for the operation that it starts.
func (m *manager) call(ctx context.Context, method, address string, body *resource) (answer resource, err error) {
	req, err := runtime.NewRequest(ctx, method, address)
	if err == nil && body != nil {
		err = runtime.MarshalAsJSON(req, body)
	}
	if err != nil {
		return answer, err
	}
	resp, err := m.pipeline.Do(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK, http.StatusCreated:
		err = runtime.UnmarshalAsJSON(resp, &answer)
		return answer, err
	case http.StatusAccepted:
		poller, err := runtime.NewPoller[resource](resp, m.pipeline, nil)
		if err != nil {
			return answer, err
		}
		return poller.PollUntilDone(ctx, &runtime.PollUntilDoneOptions{Frequency: time.Second})
	}
	return answer, runtime.NewResponseError(resp)
}

// ensure makes the container last, so that its existence shows that everything else exists.
func (m *manager) ensure(ctx context.Context) error {
	var doing string
	err := retryWhileBusy(ctx, azureBusy, func() error {
		doing = "look for the container " + m.container
		_, err := m.call(ctx, http.MethodGet, m.containerURL, nil)
		switch status := azureStatus(err); {
		case status == http.StatusForbidden:
			return errCannotReadContainers
		case status != http.StatusNotFound || azureCode(err, "SubscriptionNotFound"):
			return err
		}
		doing = "create the storage account " + m.account
		if err := m.ensureAccount(ctx); err != nil {
			return err
		}
		doing = "create the container " + m.container
		_, err = m.call(ctx, http.MethodPut, m.containerURL, &resource{Properties: properties{Access: "None"}})
		if err == nil {
			m.notify("Created the container %s in %s.", m.container, m.account)
		}
		return err
	})
	var explained diag.Diagnostic
	switch {
	case err == nil, errors.Is(err, errCannotReadContainers), errors.As(err, &explained):
		return err
	case azureCode(err, "StorageAccountAlreadyTaken", "StorageAccountAlreadyExists", "StorageAccountInAnotherResourceGroup"):
		return diag.Errorf("The storage account name "+m.account+" is taken", "Account names are shared by all of Azure. "+
			"If it is yours, check resource_group_name and subscription_id; if not, choose another.")
	case azureStatus(err) == http.StatusForbidden:
		return diag.Errorf("Cannot "+doing, "%s. This needs the Contributor role on the resource group, or on the subscription if the group is missing.", azureMessage(err))
	}
	return diag.Errorf("Cannot "+doing, "%s.", azureMessage(err))
}

func (m *manager) ensureAccount(ctx context.Context) error {
	account, err := m.call(ctx, http.MethodGet, m.accountURL, nil)
	if azureStatus(err) == http.StatusNotFound {
		err = m.createAccount(ctx)
		if err == nil {
			account, err = m.call(ctx, http.MethodGet, m.accountURL, nil)
		}
	}
	switch {
	case err != nil:
		return err
	case account.Properties.State == "Creating" || account.Properties.State == "ResolvingDNS":
		return errCreating
	case account.Tags[unfinished] == "":
		return nil
	}
	if _, err := m.call(ctx, http.MethodPut, m.serviceURL, &resource{Properties: properties{Versioning: true}}); err != nil {
		return err
	}
	delete(account.Tags, unfinished)
	_, err = m.call(ctx, http.MethodPatch, m.accountURL, &resource{Tags: account.Tags})
	return err
}

func (m *manager) createAccount(ctx context.Context) error {
	group, err := m.call(ctx, http.MethodGet, m.groupURL, nil)
	if azureStatus(err) == http.StatusNotFound {
		if m.Location == "" {
			return diag.Errorf("ensure has no location", `The resource group %s does not exist. Say where to create it, such as location = "westeurope".`, m.group)
		}
		group, err = m.call(ctx, http.MethodPut, m.groupURL, &resource{Location: m.Location, Tags: m.Tags})
		if err == nil {
			m.notify("Created the resource group %s in %s.", m.group, m.Location)
		}
	}
	if err != nil {
		return err
	}
	account := &resource{
		Location: cmp.Or(m.Location, group.Location), Kind: "StorageV2", SKU: sku{cmp.Or(m.SKU, defaultSKU)}, Tags: map[string]string{unfinished: "true"},
		Properties: properties{AccessTier: "Hot", HTTPSOnly: true, MinimumTLS: "TLS1_2", PublicBlobs: new(bool)},
	}
	maps.Copy(account.Tags, m.Tags)
	_, err = m.call(ctx, http.MethodPut, m.accountURL, account)
	if azureCode(err, "StorageAccountAlreadyExists") {
		if _, absent := m.call(ctx, http.MethodGet, m.accountURL, nil); absent == nil {
			return nil // another run was quicker
		}
	}
	if err == nil {
		m.notify("Created the storage account %s (%s) in %s.", m.account, account.SKU.Name, account.Location)
	}
	return err
}

func (m *manager) accessKey(ctx context.Context) (string, error) {
	answer, err := m.call(ctx, http.MethodPost, strings.Replace(m.accountURL, storageAPI, "/listKeys"+storageAPI, 1), nil)
	if err == nil && len(answer.Keys) == 0 {
		err = errors.New("it has no keys")
	}
	if err != nil {
		return "", diag.Errorf("Cannot use the storage account "+m.account, "%s. The backend must be allowed to list its keys, or have use_azuread_auth set. "+
			"Creating it takes the Contributor role.", azureMessage(err))
	}
	return m.config.hide(answer.Keys[0].Value), nil
}

func azureBusy(err error) bool {
	return errors.Is(err, errCreating) || azureCode(err, "StorageAccountOperationInProgress", "StorageAccountIsNotProvisioned",
		"AnotherOperationInProgress", "ContainerOperationFailure", "ContainerAlreadyExists")
}

func azureCode(err error, codes ...string) bool {
	var failure *azcore.ResponseError
	return errors.As(err, &failure) && slices.Contains(codes, failure.ErrorCode)
}

func azureStatus(err error) int {
	var failure *azcore.ResponseError
	if errors.As(err, &failure) {
		return failure.StatusCode
	}
	return 0
}

// azureMessage is an error on one line. The SDK's own text is a page of request and response.
func azureMessage(err error) string {
	var failure *azcore.ResponseError
	if !errors.As(err, &failure) {
		return strings.Join(strings.FieldsFunc(strings.ReplaceAll(err.Error(), strings.Repeat("-", 80), ""), func(r rune) bool { return r <= ' ' }), " ")
	}
	var answer struct{ Error struct{ Message string } }
	body, _ := runtime.Payload(failure.RawResponse)
	_ = json.Unmarshal(body, &answer)
	return cmp.Or(failure.ErrorCode, "Azure answered") + ": " + strings.TrimSuffix(cmp.Or(answer.Error.Message, failure.RawResponse.Status), ".")
}
