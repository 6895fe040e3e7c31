package amazon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Identity returns the Account, Arn and UserId of the caller.
func (e Env) Identity(ctx context.Context) (map[string]string, error) {
	cfg, err := e.Config(ctx, "")
	if err != nil {
		return nil, err
	}
	who, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("AWS does not say who is calling; check the credentials: %w", err)
	}
	return map[string]string{"Account": aws.ToString(who.Account), "Arn": aws.ToString(who.Arn), "UserId": aws.ToString(who.UserId)}, nil
}

// AccountAlias returns the account's alias, or "" if it has none. It makes the
// request itself: the SDK's IAM client would slow every start of the program.
func (e Env) AccountAlias(ctx context.Context) (string, error) {
	const query = "Action=ListAccountAliases&Version=2010-05-08"
	cfg, err := e.Config(ctx, "")
	if err != nil {
		return "", err
	}
	keys, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return "", fmt.Errorf("there are no AWS credentials: %w", err)
	}
	endpoint, region := iamEndpoint(cfg.Region)
	endpoint = cmp.Or(e.get("AWS_ENDPOINT_URL_IAM"), aws.ToString(cfg.BaseEndpoint), endpoint)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(query))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if err := signer.NewSigner().SignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256([]byte(query))), "iam", region, time.Now()); err != nil {
		return "", err
	}
	response, err := cmp.Or[aws.HTTPClient](cfg.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Alias   string `xml:"ListAccountAliasesResult>AccountAliases>member"`
		Message string `xml:"Error>Message"`
	}
	err = xml.NewDecoder(response.Body).Decode(&answer)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("iam:ListAccountAliases: %s %s", response.Status, answer.Message)
	}
	return answer.Alias, err
}

// iamEndpoint returns the one endpoint of a region's partition, and the region to sign for.
func iamEndpoint(region string) (endpoint, signingRegion string) {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "https://iam.cn-north-1.amazonaws.com.cn/", "cn-north-1"
	case strings.HasPrefix(region, "us-gov-"):
		return "https://iam.us-gov.amazonaws.com/", "us-gov-west-1"
	}
	return "https://iam.amazonaws.com/", "us-east-1"
}
