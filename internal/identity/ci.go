package identity

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
)

// GitLabPrefix starts the name of each id_tokens entry that Terrace may use.
const GitLabPrefix = "TERRACE_ID_TOKEN"

// CI is a job's environment, through which its CI offers OpenID Connect tokens of its own.
type CI map[string]string

// ErrNoCI says what each CI needs before it offers a token.
var ErrNoCI = errors.New("no CI offers a token here: GitHub Actions needs the permission id-token: write, " +
	"Azure Pipelines needs SYSTEM_ACCESSTOKEN in the step's env, and GitLab needs an id_tokens entry named " + GitLabPrefix)

// Token returns a token of the CI's for all of an audience, or ErrNoCI. It is a secret, and must not be stored.
func (env CI) Token(ctx context.Context, audience []string) (token string, err error) {
	switch {
	case env["ACTIONS_ID_TOKEN_REQUEST_URL"] != "" && env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] != "":
		token, err = env.fromGitHub(ctx, audience)
	case env["SYSTEM_OIDCREQUESTURI"] != "" && env["SYSTEM_ACCESSTOKEN"] != "":
		token, err = env.fromAzure(ctx)
	default:
		return env.fromGitLab(audience)
	}
	if err != nil {
		return "", err
	}
	if has := audienceOf(token); !covers(has, audience) {
		return "", fmt.Errorf("the CI's token is for the audience %q, not %q; change the identity_token block to match", has, audience)
	}
	return token, nil
}

func (env CI) fromGitHub(ctx context.Context, audience []string) (string, error) {
	if len(audience) != 1 {
		return "", errors.New("a token from GitHub Actions has one audience; give each audience an identity_token block of its own")
	}
	reply, err := ask(ctx, http.MethodGet, env["ACTIONS_ID_TOKEN_REQUEST_URL"], env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"], url.Values{"audience": audience})
	if err != nil {
		return "", fmt.Errorf("asking GitHub Actions for a token: %w", err)
	}
	return reply.Value, nil
}

func (env CI) fromAzure(ctx context.Context) (string, error) {
	query := url.Values{"api-version": {"7.1"}}
	if id := cmp.Or(env["ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID"], env["AZURESUBSCRIPTION_SERVICE_CONNECTION_ID"]); id != "" {
		query.Set("serviceConnectionId", id)
	}
	reply, err := ask(ctx, http.MethodPost, env["SYSTEM_OIDCREQUESTURI"], env["SYSTEM_ACCESSTOKEN"], query)
	if err != nil {
		return "", fmt.Errorf("asking Azure Pipelines for a token: %w; a service connection must be named by a task of this job", err)
	}
	return reply.OIDCToken, nil
}

func (env CI) fromGitLab(audience []string) (string, error) {
	err := ErrNoCI
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !strings.HasPrefix(name, GitLabPrefix) || env[name] == "" {
			continue
		}
		if covers(audienceOf(env[name]), audience) {
			return env[name], nil
		}
		err = fmt.Errorf("the job has no token for the audience %q; add one to its id_tokens, with a name that starts with %s", audience, GitLabPrefix)
	}
	return "", err
}

type tokenReply struct {
	Value     string `json:"value"`
	OIDCToken string `json:"oidcToken"`
}

// ask quotes neither the URL nor the answer in an error, since either may hold a secret.
func ask(ctx context.Context, method, endpoint, bearer string, query url.Values) (reply tokenReply, err error) {
	separator := "?"
	if strings.Contains(endpoint, "?") {
		separator = "&"
	}
	request, err := http.NewRequestWithContext(ctx, method, endpoint+separator+query.Encode(), nil)
	if err != nil {
		return reply, errors.New("its address is not a URL")
	}
	request.Header.Set("Authorization", "Bearer "+bearer)
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return reply, errors.Unwrap(err) // always a *url.Error
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) != nil || reply == (tokenReply{}) {
		return tokenReply{}, errors.New("its answer holds no token")
	}
	return reply, nil
}

// audienceOf reads a token without verifying it, which is the cloud's job.
func audienceOf(token string) jwt.Audience {
	var claims jwt.Claims
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // what is not a token has no audience
	}
	return claims.Audience
}

// Entra's token exchange has two names as an audience: a URI, and in the tokens that Entra itself issues, an application ID.
const (
	azureExchange   = "api://AzureADTokenExchange"
	azureExchangeID = "fb60f99c-7a34-4190-8149-302f77469936"
)

func covers(has jwt.Audience, wanted []string) bool {
	if has.Contains(azureExchangeID) {
		has = append(slices.Clone(has), azureExchange)
	}
	return len(has) > 0 && !slices.ContainsFunc(wanted, func(a string) bool { return !has.Contains(a) })
}
