package ensure

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/google/go-cmp/cmp"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/terrace/terrace/internal/records/ensure/azuretest"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

const bySecret = "ARM_CLIENT_SECRET=" + azuretest.Secret

func TestContainer(t *testing.T) {
	testenv.Long(t)
	az := azuretest.Start(t, testenv.Tool(t, "azurite-blob"), "fresh", "theirs", "half", "race")
	backend := func(account, container string, env ...string) call {
		return call{
			kind: "azurerm", config: fmt.Sprintf(`resource_group_name = "rg-%s", storage_account_name = %[1]q, container_name = %q`, account, container),
			ensure: stack.Ensure{Location: "westeurope", SKU: "Standard_ZRS", Tags: map[string]string{"team": "platform"}},
			env: slices.Concat(az.Env, []string{
				"ARM_SUBSCRIPTION_ID=" + azuretest.Subscription, "ARM_TENANT_ID=" + azuretest.Tenant, "ARM_CLIENT_ID=" + azuretest.Client,
			}, env),
		}
	}
	wantContainer := func(t *testing.T, account, name string) {
		t.Helper()
		if got, err := az.Container(account, name).GetProperties(t.Context(), nil); err != nil || got.BlobPublicAccess != nil {
			t.Errorf("the container is missing or public: %v", err)
		}
	}
	wantSetUp := func(t *testing.T, name string) {
		t.Helper()
		wantContainer(t, name, "state")
		path := "rg-" + name + "/" + name
		got := az.Resource(path)
		if d := cmp.Diff(&azuretest.Resource{
			ID: got.ID, Name: name, Location: "westeurope", Kind: "StorageV2", SKU: map[string]string{"name": "Standard_ZRS"}, Tags: map[string]string{"team": "platform"},
			Properties: map[string]any{
				"provisioningState": "Succeeded", "accessTier": "Hot", "supportsHttpsTrafficOnly": true, "minimumTlsVersion": "TLS1_2", "allowBlobPublicAccess": false,
				"primaryEndpoints": got.Properties["primaryEndpoints"],
			},
		}, got); d != "" {
			t.Error(d)
		}
		if service := az.Resource(path + "/blobservices/default"); service == nil || service.Properties["isVersioningEnabled"] != true {
			t.Error("versioning is off")
		}
	}

	t.Run("is created once, with its group and account", func(t *testing.T) {
		backend("fresh", "state", bySecret).succeeds(t, 3)
		wantSetUp(t, "fresh")
		az.Requests()
		backend("fresh", "state", bySecret).succeeds(t, 0)
		if got := az.Requests(); len(got) != 1 || !strings.HasPrefix(got[0], "GET") {
			t.Error(got)
		}
	})
	t.Run("leaves another's account as it is", func(t *testing.T) {
		az.Add("rg-theirs", "theirs")
		backend("theirs", "state", bySecret).succeeds(t, 1)
		for _, request := range az.Requests() {
			if !strings.HasPrefix(request, "GET") && !strings.Contains(request, "/containers/") {
				t.Error(request)
			}
		}
	})
	t.Run("finishes an account that Terrace left half made", func(t *testing.T) {
		az.Refuse(func(request string) bool { return strings.HasSuffix(request, "blobservices/default") })
		backend("half", "state", bySecret).fails(t, "Contributor role")
		az.Refuse(nil)
		backend("half", "state", bySecret).succeeds(t, 1)
		wantSetUp(t, "half")
	})
	t.Run("is created by several at once", func(t *testing.T) {
		backend("race", "state", bySecret).succeedsAtOnce(t)
		wantSetUp(t, "race")
	})
	t.Run("needs only the backend's own rights", func(t *testing.T) {
		defer az.Refuse(nil)
		az.Refuse(func(request string) bool { return !strings.HasSuffix(request, "listkeys") })
		backend("fresh", "state", bySecret).succeeds(t, 0)
		az.Refuse(func(string) bool { return true })
		backend("fresh", "state", bySecret, "ARM_USE_AZUREAD=true").succeeds(t, 0)
		backend("fresh", "by-role", bySecret, "ARM_USE_AZUREAD=true").succeeds(t, 1)
		backend("fresh", "state", bySecret).fails(t, "list its keys")
	})
	t.Run("alone with a key or a signature", func(t *testing.T) {
		key, err := azblob.NewSharedKeyCredential("fresh", azuretest.Key)
		must(t, err)
		signature, err := sas.AccountSignatureValues{ExpiryTime: time.Now().UTC().Add(time.Hour), Permissions: "rwlc", ResourceTypes: "co"}.SignWithSharedKey(key)
		must(t, err)
		az.Requests()
		for name, entry := range map[string]string{"by-key": "ARM_ACCESS_KEY=" + azuretest.Key, "by-sas": "ARM_SAS_TOKEN=?" + signature.Encode()} {
			backend("fresh", name, entry).succeeds(t, 1)
			backend("fresh", name, entry).succeeds(t, 0)
			wantContainer(t, "fresh", name)
		}
		if got := az.Requests(); got != nil {
			t.Error(got)
		}
	})
	t.Run("says what is wrong, and no secret", func(t *testing.T) {
		text := backend("absent", "state", "ARM_SAS_TOKEN=sv=1&sig=hush").fails(t, "not an access key or SAS token") +
			backend("fresh", "state", "ARM_CLIENT_SECRET=hush").fails(t, "AADSTS7000215")
		if strings.Contains(text, "hush") {
			t.Error(text)
		}
		backend("fresh", "state").fails(t, "No credentials for Azure")
		backend("Fresh", "state", bySecret).fails(t, "Invalid storage_account_name")
		backend("fresh", "a--b", bySecret).fails(t, "Invalid container_name")
		c := backend("fresh", "state", bySecret)
		c.config = strings.Replace(c.config, "rg-fresh", "rg-race", 1)
		c.fails(t, "is taken")
		c = backend("nowhere", "state", bySecret)
		c.ensure.Location = ""
		c.fails(t, "ensure has no location")
	})

	const oidc, service = "ARM_USE_OIDC=true", "https://ci." + azuretest.Domain
	cli := save(t, "az", fmt.Sprintf("#!/bin/sh\ncase $2 in show) echo %s;; *) echo '{\"accessToken\": %q, \"expires_on\": 4102444800}';; esac\n",
		azuretest.Subscription, azuretest.Token("management")))
	for name, env := range map[string][]string{
		"a secret's file":  {"ARM_CLIENT_SECRET_FILE_PATH=" + save(t, "secret", azuretest.Secret+"\n")},
		"a certificate":    {"ARM_CLIENT_CERTIFICATE=" + clientCertificate(t, "word"), "ARM_CLIENT_CERTIFICATE_PASSWORD=word"},
		"an OIDC token":    {oidc, "ARM_OIDC_TOKEN=" + azuretest.Assertion},
		"GitHub Actions":   {oidc, "ACTIONS_ID_TOKEN_REQUEST_URL=" + service + "/oidc?job=1", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + azuretest.RequestToken},
		"Azure Pipelines":  {oidc, "SYSTEM_OIDCREQUESTURI=" + service + "/oidc", "SYSTEM_ACCESSTOKEN=" + azuretest.RequestToken, "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=1"},
		"Kubernetes":       {"ARM_USE_AKS_WORKLOAD_IDENTITY=true", "AZURE_FEDERATED_TOKEN_FILE=" + save(t, "token", azuretest.Assertion)},
		"managed identity": {"ARM_USE_MSI=true", "ARM_MSI_ENDPOINT=" + service + "/identity"},
		"the Azure CLI":    {"ARM_USE_CLI=", "ARM_SUBSCRIPTION_ID=", "PATH=" + filepath.Dir(cli)},
	} {
		t.Run("signs in by "+name, func(t *testing.T) {
			az.Requests()
			backend("fresh", "state", env...).succeeds(t, 0)
			if got := az.Requests(); len(got) != 1 {
				t.Error(got)
			}
		})
	}
}

func clientCertificate(t *testing.T, password string) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	pfx, err := pkcs12.Modern2023.Encode(key, certificate, nil, password)
	must(t, err)
	return base64.StdEncoding.EncodeToString(pfx)
}
