package ensure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"golang.org/x/net/http/httpproxy"

	"github.com/terrace/terrace/internal/diag"
)

// awsConfig finds the region and credentials as the s3 backend does.
func awsConfig(ctx context.Context, s settings) (aws.Config, error) {
	bundle, err := s.file("custom_ca_bundle")
	if err != nil {
		return aws.Config{}, err
	}
	// The SDK uses this for roles named by a profile or the environment only if it is set here.
	if endpoint := awsEndpoint(s, "sts", "sts_endpoint", "AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"); endpoint != nil {
		if err := os.Setenv("AWS_ENDPOINT_URL_STS", *endpoint); err != nil {
			return aws.Config{}, err
		}
	}
	cfg, err := config.LoadDefaultConfig(ctx, func(o *config.LoadOptions) error {
		o.Region, o.SharedConfigProfile = s.text("region"), s.text("profile")
		o.SharedConfigFiles = awsFiles(s, "shared_config_files", "shared_config_file", "AWS_SHARED_CONFIG_FILE")
		o.SharedCredentialsFiles = awsFiles(s, "shared_credentials_files", "shared_credentials_file")
		if key := s.text("access_key"); key != "" {
			o.Credentials = credentials.NewStaticCredentialsProvider(key, s.secret("secret_key"), s.secret("token"))
		}
		if s.flag("skip_metadata_api_check") {
			o.EC2IMDSClientEnableState = imds.ClientDisabled
		}
		o.EC2IMDSEndpoint = s.text("ec2_metadata_service_endpoint")
		if s.flag("use_fips_endpoint") {
			o.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
		if s.flag("use_dualstack_endpoint") {
			o.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
		}
		if bundle != nil {
			o.CustomCABundle = bytes.NewReader(bundle)
		}
		o.RetryMaxAttempts, _ = strconv.Atoi(s.text("max_retries"))
		o.HTTPClient = awsHTTP(s)
		return nil
	})
	if err != nil {
		return cfg, diag.Errorf("Cannot read the AWS settings", "%v.", err)
	}
	if cfg.Region == "" {
		return cfg, missingSetting("region", "Nor is AWS_REGION set.")
	}
	if web := s.object("assume_role_with_web_identity"); s.has("assume_role_with_web_identity") {
		cfg.Credentials = aws.NewCredentialsCache(webIdentity(stsClient(cfg, s), web))
	}
	// Older configurations have role_arn and its companions at the top.
	for _, role := range []settings{s.object("assume_role"), s} {
		if role.text("role_arn") != "" {
			cfg.Credentials = aws.NewCredentialsCache(assumedRole(stsClient(cfg, s), role))
			break
		}
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return cfg, diag.Errorf("Cannot sign in to AWS", "%v. Give the credentials that the s3 backend needs, in its config or the deployment's env.", err)
	}
	return cfg, nil
}

func stsClient(cfg aws.Config, s settings) *sts.Client {
	return sts.NewFromConfig(cfg, func(o *sts.Options) { o.Region = cmp.Or(s.text("sts_region"), o.Region) })
}

func awsFiles(s settings, many, one string, variables ...string) []string {
	files := s.list(many)
	if file := s.text(one, variables...); files == nil && file != "" {
		files = []string{file}
	}
	for i, file := range files {
		files[i] = expandHome(file)
	}
	return files
}

// awsEndpoint returns nil if the SDK should choose the endpoint.
func awsEndpoint(s settings, service, older string, variables ...string) *string {
	endpoint := cmp.Or(s.object("endpoints").text(service), s.text(older, variables...))
	if endpoint == "" {
		return nil
	}
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" {
		endpoint = "https://" + endpoint
	}
	return &endpoint
}

func awsHTTP(s settings) *awshttp.BuildableClient {
	proxies := httpproxy.FromEnvironment()
	proxies.HTTPProxy = cmp.Or(s.text("http_proxy"), proxies.HTTPProxy)
	proxies.HTTPSProxy = cmp.Or(s.text("https_proxy"), proxies.HTTPSProxy)
	proxies.NoProxy = cmp.Or(s.text("no_proxy"), proxies.NoProxy)
	proxy := proxies.ProxyFunc()
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
		if s.flag("insecure") {
			t.TLSClientConfig = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // the backend's own setting
		}
	})
}

type identityToken func() ([]byte, error)

func (t identityToken) GetIdentityToken() ([]byte, error) { return t() }

func webIdentity(client *sts.Client, s settings) aws.CredentialsProvider {
	token := identityToken(func() ([]byte, error) {
		if token := s.secret("web_identity_token"); token != "" {
			return []byte(token), nil
		}
		token, err := s.file("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE")
		return []byte(s.hide(string(bytes.TrimSpace(token)))), err
	})
	return stscreds.NewWebIdentityRoleProvider(client, s.text("role_arn", "AWS_ROLE_ARN"), token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = s.text("session_name", "AWS_ROLE_SESSION_NAME")
		o.Duration, _ = time.ParseDuration(s.text("duration"))
		o.Policy, o.PolicyARNs = optional(s.text("policy")), policies(s.list("policy_arns"))
	})
}

func assumedRole(client *sts.Client, s settings) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, s.text("role_arn"), func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = s.text("session_name")
		o.Duration, _ = time.ParseDuration(s.text("duration"))
		o.ExternalID, o.SourceIdentity = optional(s.text("external_id")), optional(s.text("source_identity"))
		o.Policy = optional(cmp.Or(s.text("policy"), s.text("assume_role_policy")))
		o.PolicyARNs = policies(append(s.list("policy_arns"), s.list("assume_role_policy_arns")...))
		o.TransitiveTagKeys = append(s.list("transitive_tag_keys"), s.list("assume_role_transitive_tag_keys")...)
		for _, key := range []string{"tags", "assume_role_tags"} {
			for name, value := range s.pairs(key) {
				o.Tags = append(o.Tags, ststypes.Tag{Key: &name, Value: &value})
			}
		}
	})
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func policies(arns []string) []ststypes.PolicyDescriptorType {
	var list []ststypes.PolicyDescriptorType
	for _, arn := range arns {
		list = append(list, ststypes.PolicyDescriptorType{Arn: &arn})
	}
	return list
}

// checkAccount keeps a bucket out of an account that the backend would refuse to use.
func checkAccount(ctx context.Context, cfg aws.Config, s settings) error {
	allowed, forbidden := s.list("allowed_account_ids"), s.list("forbidden_account_ids")
	if allowed == nil && forbidden == nil {
		return nil
	}
	caller, err := stsClient(cfg, s).GetCallerIdentity(ctx, nil)
	if err != nil {
		return diag.Errorf("Cannot identify the AWS account", "%v.", err)
	}
	if id := aws.ToString(caller.Account); slices.Contains(forbidden, id) || allowed != nil && !slices.Contains(allowed, id) {
		return diag.Errorf("Wrong AWS account", "The credentials are for account %s, which the backend's config does not allow. No bucket was created.", id)
	}
	return nil
}
