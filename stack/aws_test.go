package stack_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestAWSFunctionsAskWithTheUnitsCredentials(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="), "/")
		result := fmt.Sprintf("<Account>%s</Account><Arn>arn:%[1]s</Arn><UserId>id-%[1]s</UserId>", key)
		if key == "named" {
			result += "<AccountAliases><member>prod</member></AccountAliases>"
		}
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", r.FormValue("Action"), result)
	}))
	defer server.Close()
	tr := newTree(t, `u
-- keys --
[other]
aws_access_key_id = profiled
aws_secret_access_key = k
-- u/terragrunt.hcl --
iam_role = "arn:role"
iam_assume_role_duration = 900
inputs = { all = join(",", [get_aws_account_id(), get_aws_caller_identity_arn(), get_aws_caller_identity_user_id(), get_aws_account_alias()]) }`)
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": server.URL, "AWS_EC2_METADATA_DISABLED": "true", "HOME": t.TempDir(),
		"AWS_PROFILE": "", "AWS_ACCESS_KEY_ID": "ambient", "AWS_SECRET_ACCESS_KEY": "k"} {
		t.Setenv(name, value)
	}
	u := tr.only("u")
	role, err := u.Role(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, fmt.Sprintln(role.ARN, role.Duration), "arn:role 15m0s\n")
	for want, env := range map[string]map[string]string{
		"ambient,arn:ambient,id-ambient,":    nil,
		"named,arn:named,id-named,prod":      {"AWS_ACCESS_KEY_ID": "named"},
		"profiled,arn:profiled,id-profiled,": {"AWS_ACCESS_KEY_ID": "", "AWS_PROFILE": "other", "AWS_SHARED_CREDENTIALS_FILE": tr.path("keys")},
	} {
		config, err := u.Evaluate(t.Context(), stack.Request{Env: env})
		tr.must(err)
		equal(t, config.Inputs["all"].AsString(), want)
	}
}
