package ensure

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/terrace/terrace/internal/diag"
)

var (
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	containerName = regexp.MustCompile(`^[a-z0-9](-?[a-z0-9])+$`)
)

// azureStorage is the container that an azurerm backend names.
type azureStorage struct {
	*job
	cloud                     azureCloud
	group, account, container string
}

func ensureContainer(ctx context.Context, j *job) error {
	s := j.config
	z := azureStorage{job: j, group: s.text("resource_group_name"), account: s.text("storage_account_name"), container: s.text("container_name")}
	// Checked first, so that a bad name leaves no group or account behind.
	if !accountName.MatchString(z.account) {
		return diag.Errorf("Invalid storage_account_name", "Give config a storage_account_name of 3 to 24 lower-case letters and digits.")
	}
	if !containerName.MatchString(z.container) || len(z.container) < 3 || len(z.container) > 63 {
		return diag.Errorf("Invalid container_name", "Give config a container_name of 3 to 63 lower-case letters and digits, with single hyphens between them.")
	}
	var err error
	z.cloud, err = findCloud(ctx, s)
	if err != nil {
		return err
	}
	if key := s.secret("access_key", "ARM_ACCESS_KEY"); key != "" {
		return z.withKey(ctx, key)
	}
	if token := strings.TrimPrefix(s.secret("sas_token", "ARM_SAS_TOKEN"), "?"); token != "" {
		client, err := container.NewClientWithNoCredential(z.url()+"?"+token, z.options())
		if err != nil {
			return err
		}
		return z.containerAlone(ctx, client)
	}
	credential, subscription, err := signIn(ctx, s, z.cloud)
	if err != nil {
		return err
	}
	return z.withIdentity(ctx, credential, subscription)
}

// withIdentity asks the management API first: the resolver would cache a failed look-up of a host name that
// does not exist yet, and the engine would then fail too.
func (z azureStorage) withIdentity(ctx context.Context, credential azcore.TokenCredential, subscription string) error {
	byRole := z.config.flag("use_azuread_auth", "ARM_USE_AZUREAD")
	switch {
	case subscription != "" && z.group != "":
		m, err := newManager(z, credential, subscription)
		if err != nil {
			return err
		}
		err = m.ensure(ctx)
		if !errors.Is(err, errCannotReadContainers) {
			return err
		}
		if !byRole { // the backend signs in the same way
			key, err := m.accessKey(ctx)
			if err != nil {
				return err
			}
			return z.withKey(ctx, key)
		}
	case byRole:
	case z.group == "":
		return missingSetting("resource_group_name", "It is needed to find or create the storage account.")
	default:
		return missingSetting("subscription_id", "Nor is ARM_SUBSCRIPTION_ID set.")
	}
	client, err := container.NewClient(z.url(), credential, z.options())
	if err != nil {
		return err
	}
	return z.containerAlone(ctx, client)
}

func (z azureStorage) url() string {
	return "https://" + z.account + ".blob." + z.cloud.storageSuffix + "/" + z.container
}

func (z azureStorage) options() *container.ClientOptions {
	return &container.ClientOptions{ClientOptions: azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: 2}}}
}

func (z azureStorage) withKey(ctx context.Context, key string) error {
	credential, err := container.NewSharedKeyCredential(z.account, key)
	if err != nil {
		return diag.Errorf("Invalid access key", "It is not base64. Check access_key or ARM_ACCESS_KEY.")
	}
	client, err := container.NewClientWithSharedKeyCredential(z.url(), credential, z.options())
	if err != nil {
		return err
	}
	return z.containerAlone(ctx, client)
}

// containerAlone looks for the container by listing it, as the backend must be allowed to.
func (z azureStorage) containerAlone(ctx context.Context, client *container.Client) error {
	one := int32(1)
	_, err := client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{MaxResults: &one}).NextPage(ctx)
	switch {
	case err == nil, azureStatus(err) == http.StatusForbidden: // the engine reports missing permissions
		return nil
	case !bloberror.HasCode(err, bloberror.ContainerNotFound):
		return diag.Errorf("Cannot reach the storage account "+z.account, "%s. If it does not exist, creating it needs resource_group_name, "+
			"subscription_id and an identity with the Contributor role, not an access key or SAS token.", azureMessage(err))
	}
	_, err = client.Create(ctx, nil)
	switch {
	case err == nil:
		z.notify("Created the container %s in %s.", z.container, z.account)
	case !bloberror.HasCode(err, bloberror.ContainerAlreadyExists):
		return diag.Errorf("Cannot create the container "+z.container, "%s. This needs an access key, a SAS token for the account, or the Storage Blob Data Contributor role.", azureMessage(err))
	}
	return nil
}
