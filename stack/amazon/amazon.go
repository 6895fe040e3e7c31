// Package amazon sets up the AWS SDK for one unit, whose credentials and
// settings may differ from those of the process.
package amazon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	transport "github.com/aws/smithy-go/transport/http"
)

// Env holds variables that stand before those of the process.
type Env map[string]string

func (e Env) get(name string) string {
	if value, ok := e[name]; ok {
		return value
	}
	return os.Getenv(name)
}

// Config returns what the SDK would find in a process that had these variables, since
// it reads only the real ones. A profile, unless it is "", wins over keys in variables.
func (e Env) Config(ctx context.Context, profile string) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), // it would write through the live view
		config.WithDefaultRegion("us-east-1"),
		config.WithRegion(cmp.Or(e.get("AWS_REGION"), e.get("AWS_DEFAULT_REGION"))),
		config.WithSharedConfigProfile(cmp.Or(profile, e["AWS_PROFILE"])),
		config.WithBaseEndpoint(e["AWS_ENDPOINT_URL"]),
	}
	if file := e["AWS_CONFIG_FILE"]; file != "" {
		options = append(options, config.WithSharedConfigFiles([]string{file}))
	}
	if file := e["AWS_SHARED_CREDENTIALS_FILE"]; file != "" {
		options = append(options, config.WithSharedCredentialsFiles([]string{file}))
	}
	if file := e["AWS_CA_BUNDLE"]; file != "" {
		bundle, err := os.ReadFile(file)
		if err != nil {
			return aws.Config{}, err
		}
		options = append(options, config.WithCustomCABundle(bytes.NewReader(bundle)))
	}
	if e["AWS_EC2_METADATA_DISABLED"] == "true" {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	id, secret := e.get("AWS_ACCESS_KEY_ID"), e.get("AWS_SECRET_ACCESS_KEY")
	hasKeys := profile == "" && id != "" && secret != ""
	if hasKeys {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, e.get("AWS_SESSION_TOKEN"))))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, fmt.Errorf("the AWS settings cannot be read: %w", err)
	}
	if file := e.get("AWS_WEB_IDENTITY_TOKEN_FILE"); file != "" && profile == "" && !hasKeys {
		named := func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = e.get("AWS_ROLE_SESSION_NAME") }
		provider := stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(cfg), e.get("AWS_ROLE_ARN"), stscreds.IdentityTokenFile(file), named)
		cfg.Credentials = aws.NewCredentialsCache(provider)
	}
	return cfg, nil
}

// HasCredentialProcess reports whether any profile gets its credentials from a program.
func (e Env) HasCredentialProcess() bool {
	for name, usual := range map[string]string{"AWS_CONFIG_FILE": config.DefaultSharedConfigFilename(), "AWS_SHARED_CREDENTIALS_FILE": config.DefaultSharedCredentialsFilename()} {
		if text, _ := os.ReadFile(cmp.Or(e.get(name), usual)); bytes.Contains(text, []byte("credential_process")) {
			return true
		}
	}
	return false
}

// BucketRegion returns the region to which an error of S3 refers the caller, or "".
func BucketRegion(err error) string {
	refused, ok := errors.AsType[*transport.ResponseError](err)
	if !ok || refused.HTTPStatusCode() != http.StatusMovedPermanently && refused.HTTPStatusCode() != http.StatusBadRequest {
		return ""
	}
	return refused.Response.Header.Get("X-Amz-Bucket-Region")
}
