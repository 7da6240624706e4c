package ensure

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/terrace/terrace/internal/diag"
)

// azureLogin is the azurerm backend's settings for signing in.
type azureLogin struct {
	settings
	options        azcore.ClientOptions
	customCloud    bool
	tenant, client string
	subscription   string // "" if it is not known
}

// signIn uses the first method that is configured, in the same order as the backend. It returns the subscription too.
func signIn(ctx context.Context, s settings, c azureCloud) (azcore.TokenCredential, string, error) {
	l := &azureLogin{
		settings: s, options: azcore.ClientOptions{Cloud: c.configuration()}, customCloud: c.custom,
		tenant: s.text("tenant_id", "ARM_TENANT_ID"), subscription: s.text("subscription_id", "ARM_SUBSCRIPTION_ID"),
	}
	client, err := s.file("client_id_file_path", "ARM_CLIENT_ID_FILE_PATH")
	if err != nil {
		return nil, "", err
	}
	l.client = cmp.Or(s.text("client_id", "ARM_CLIENT_ID"), strings.TrimSpace(string(client)))
	if l.inKubernetes() {
		l.client, l.tenant = cmp.Or(l.client, os.Getenv("AZURE_CLIENT_ID")), cmp.Or(l.tenant, os.Getenv("AZURE_TENANT_ID"))
	}
	ways := []func(context.Context) (azcore.TokenCredential, error){l.managedIdentity, l.cli}
	if l.tenant != "" && l.client != "" {
		ways = append([]func(context.Context) (azcore.TokenCredential, error){l.certificate, l.clientSecret, l.oidc}, ways...)
	}
	for _, way := range ways {
		if credential, err := way(ctx); err != nil {
			return nil, "", diag.Errorf("Cannot sign in to Azure", "%v.", err)
		} else if credential != nil {
			return credential, l.subscription, nil
		}
	}
	return nil, "", diag.Errorf("No credentials for Azure", "Set ARM_TENANT_ID and ARM_CLIENT_ID with ARM_CLIENT_SECRET, a certificate or ARM_USE_OIDC; "+
		"set ARM_USE_MSI; or sign in with az login.")
}

func (l *azureLogin) inKubernetes() bool {
	return l.flag("use_aks_workload_identity", "ARM_USE_AKS_WORKLOAD_IDENTITY")
}

func (l *azureLogin) certificate(context.Context) (azcore.TokenCredential, error) {
	data, err := l.file("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH")
	if encoded := l.secret("client_certificate", "ARM_CLIENT_CERTIFICATE"); encoded != "" {
		data, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || data == nil {
		return nil, err
	}
	certificates, key, err := parseCertificate(data, l.secret("client_certificate_password", "ARM_CLIENT_CERTIFICATE_PASSWORD"))
	if err != nil {
		return nil, err
	}
	return azidentity.NewClientCertificateCredential(l.tenant, l.client, certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: l.options, DisableInstanceDiscovery: l.customCloud})
}

func (l *azureLogin) clientSecret(context.Context) (azcore.TokenCredential, error) {
	saved, err := l.file("client_secret_file_path", "ARM_CLIENT_SECRET_FILE_PATH")
	secret := l.hide(cmp.Or(l.text("client_secret", "ARM_CLIENT_SECRET"), strings.TrimSpace(string(saved))))
	if err != nil || secret == "" {
		return nil, err
	}
	return azidentity.NewClientSecretCredential(l.tenant, l.client, secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: l.options, DisableInstanceDiscovery: l.customCloud})
}

func (l *azureLogin) oidc(ctx context.Context) (azcore.TokenCredential, error) {
	files := []string{"ARM_OIDC_TOKEN_FILE_PATH"}
	if l.inKubernetes() {
		files = append(files, "AZURE_FEDERATED_TOKEN_FILE")
	} else if !l.flag("use_oidc", "ARM_USE_OIDC") {
		return nil, nil
	}
	saved, err := l.file("oidc_token_file_path", files...)
	if err != nil {
		return nil, err
	}
	var (
		token      = cmp.Or(l.text("oidc_token", "ARM_OIDC_TOKEN"), strings.TrimSpace(string(saved)))
		address    = l.text("oidc_request_url", "ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI")
		bearer     = l.secret("oidc_request_token", "ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN")
		connection = l.text("ado_pipeline_service_connection_id",
			"ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID")
	)
	switch {
	case token != "":
	case address == "" || bearer == "":
		return nil, nil
	case connection != "":
		if err := os.Setenv("SYSTEM_OIDCREQUESTURI", address); err != nil { // the SDK takes it from nowhere else
			return nil, err
		}
		return azidentity.NewAzurePipelinesCredential(l.tenant, l.client, connection, bearer,
			&azidentity.AzurePipelinesCredentialOptions{ClientOptions: l.options, DisableInstanceDiscovery: l.customCloud})
	default:
		var answer struct{ Value string }
		address = withDefaults(address, map[string]string{"audience": "api://AzureADTokenExchange"})
		if err := getJSON(ctx, address, http.Header{"Authorization": {"Bearer " + bearer}}, &answer); err != nil {
			return nil, err
		}
		token = answer.Value
	}
	l.hide(token)
	return azidentity.NewClientAssertionCredential(l.tenant, l.client, func(context.Context) (string, error) { return token, nil },
		&azidentity.ClientAssertionCredentialOptions{ClientOptions: l.options, DisableInstanceDiscovery: l.customCloud})
}

func (l *azureLogin) managedIdentity(context.Context) (azcore.TokenCredential, error) {
	if !l.flag("use_msi", "ARM_USE_MSI") {
		return nil, nil
	}
	if address := l.text("msi_endpoint", "ARM_MSI_ENDPOINT"); address != "" {
		return identityEndpoint{address, l.client}, nil
	}
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: l.options}
	if l.client != "" {
		options.ID = azidentity.ClientID(l.client)
	}
	return azidentity.NewManagedIdentityCredential(options)
}

func (l *azureLogin) cli(ctx context.Context) (azcore.TokenCredential, error) {
	refused := l.text("use_cli", "ARM_USE_CLI") != "" && !l.flag("use_cli", "ARM_USE_CLI")
	if az, _ := exec.LookPath("az"); az == "" || refused {
		return nil, nil
	}
	if l.subscription == "" {
		// If nobody is signed in, asking for a token says so.
		id, _ := exec.CommandContext(ctx, "az", "account", "show", "--query", "id", "--output", "tsv").Output()
		l.subscription = strings.TrimSpace(string(id))
	}
	options := &azidentity.AzureCLICredentialOptions{TenantID: l.tenant}
	if l.tenant == "" { // az takes only one of the two
		options.Subscription = l.subscription
	}
	return azidentity.NewAzureCLICredential(options)
}

// identityEndpoint is a managed identity at an address of the user's choice, which the SDK does not offer.
type identityEndpoint struct{ address, client string }

func (e identityEndpoint) GetToken(ctx context.Context, o policy.TokenRequestOptions) (azcore.AccessToken, error) {
	var answer struct {
		Token string `json:"access_token"`
	}
	query := map[string]string{"api-version": "2018-02-01", "resource": strings.TrimSuffix(o.Scopes[0], "/.default"), "client_id": e.client}
	err := getJSON(ctx, withDefaults(e.address, query), http.Header{"Metadata": {"true"}}, &answer)
	return azcore.AccessToken{Token: answer.Token, ExpiresOn: time.Now().Add(timeLimit)}, err
}

// withDefaults adds the parameters that a URL lacks.
func withDefaults(address string, parameters map[string]string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	query := u.Query()
	for name, value := range parameters {
		if value != "" && !query.Has(name) {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}
