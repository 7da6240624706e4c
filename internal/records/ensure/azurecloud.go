package ensure

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/terrace/terrace/internal/diag"
)

// azureCloud is where one of Azure's clouds has its services.
type azureCloud struct {
	login, management, audience, storageSuffix string
	custom                                     bool
}

var azureClouds = map[string]azureCloud{
	"public":       {"https://login.microsoftonline.com/", "https://management.azure.com", "https://management.core.windows.net/", "core.windows.net", false},
	"usgovernment": {"https://login.microsoftonline.us/", "https://management.usgovcloudapi.net", "https://management.core.usgovcloudapi.net/", "core.usgovcloudapi.net", false},
	"china":        {"https://login.chinacloudapi.cn/", "https://management.chinacloudapi.cn", "https://management.core.chinacloudapi.cn/", "core.chinacloudapi.cn", false},
}

func (c azureCloud) configuration() cloud.Configuration {
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: c.login,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: c.management, Audience: c.audience}},
	}
}

func findCloud(ctx context.Context, s settings) (azureCloud, error) {
	if host := s.text("metadata_host", "ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"); host != "" {
		return describedCloud(ctx, host)
	}
	name := strings.ToLower(s.text("environment", "ARM_ENVIRONMENT"))
	switch name {
	case "", "global":
		name = "public"
	case "usgovernmentl4", "usgovernmentl5", "dod":
		name = "usgovernment"
	}
	c, known := azureClouds[name]
	if !known {
		return c, diag.Errorf("Unknown Azure environment "+name, "Set environment to public, usgovernment or china, or set metadata_host.")
	}
	return c, nil
}

func describedCloud(ctx context.Context, host string) (azureCloud, error) {
	var metadata struct {
		ResourceManager string
		Authentication  struct {
			LoginEndpoint string
			Audiences     []string
		}
		Suffixes struct{ Storage string }
	}
	if err := getJSON(ctx, "https://"+host+"/metadata/endpoints?api-version=2022-09-01", nil, &metadata); err != nil {
		return azureCloud{}, diag.Errorf("Cannot read the cloud's endpoints", "%v. Check metadata_host.", err)
	}
	if len(metadata.Authentication.Audiences) == 0 || metadata.Suffixes.Storage == "" || metadata.ResourceManager == "" {
		return azureCloud{}, diag.Errorf("Cannot read the cloud's endpoints", "%s names no audience, storage suffix or resource manager. Check metadata_host.", host)
	}
	return azureCloud{metadata.Authentication.LoginEndpoint, metadata.ResourceManager, metadata.Authentication.Audiences[0], metadata.Suffixes.Storage, true}, nil
}

func getJSON[T any](ctx context.Context, address string, header http.Header, into *T) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header = header
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", req.URL.Host, resp.Status)
	}
	return json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(into)
}
