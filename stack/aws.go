package stack

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stackrun/stackrun/stack/internal/amazon"
)

// AWSConfig returns the settings with which get_aws_account_id and its like reach AWS,
// where env is [Request.Env]. A profile, unless it is "", wins over keys in variables.
func AWSConfig(ctx context.Context, env map[string]string, profile string) (aws.Config, error) {
	return amazon.Env(env).Config(ctx, profile)
}
