package bootstrap

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

// serve is an S3 with no bucket at first, which refuses the requests that contain refused. It notes all requests.
func serve(t *testing.T, refused string) (Settings, *strings.Builder) {
	return serveWith(t, httptest.NewTLSServer, refused)
}

func serveWith(t *testing.T, start func(http.Handler) *httptest.Server, refused string) (Settings, *strings.Builder) {
	var log strings.Builder
	made := false
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request := fmt.Sprintf("%s %s %s\n", r.Method, r.URL.RequestURI(), body)
		log.WriteString(request)
		switch {
		case strings.Contains(request, refused):
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<R><GetCallerIdentityResult><Account>42</Account><Arn>arn:aws-cn:iam::42:root</Arn></GetCallerIdentityResult></R>")
		case r.Method == http.MethodHead && !made:
			w.WriteHeader(http.StatusNotFound)
		case r.Method == http.MethodPut:
			made = true
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	if certificate := server.Certificate(); certificate != nil {
		bundle := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("AWS_CA_BUNDLE", bundle)
	}
	text := cty.StringVal
	return Settings{"bucket": text("b"), "region": text("cn-north-1"), "access_key": text("id"), "secret_key": text("k"), "use_path_style": cty.True,
		"endpoints": cty.ObjectVal(map[string]cty.Value{"s3": text(server.URL), "sts": text(server.URL)})}, &log
}

func TestADefaultBucket(t *testing.T) {
	settings, log := serve(t, "nothing")
	items, err := Survey(t.Context(), settings, nil)
	if err != nil || len(items) != 1 || strings.Contains(log.String(), "PUT") {
		t.Fatalf("got %v, %v after\n%s", items, err, log)
	}
	if err := items[0].Make(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"arn:aws-cn:kms:cn-north-1:42:alias/aws/s3", `"aws:SecureTransport":"false"`, "arn:aws-cn:s3:::b/*", "<Status>Enabled", "<BlockPublicAcls>true"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no request has %s:\n%s", want, log)
		}
	}
}

func makeBucket(t *testing.T, settings Settings) Item {
	t.Helper()
	items, err := Survey(t.Context(), settings, nil)
	if err == nil {
		err = items[0].Make(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return items[0]
}

func TestAPlainEndpointIsNotShutOut(t *testing.T) {
	settings, log := serveWith(t, httptest.NewServer, "nothing")
	item := makeBucket(t, settings)
	if strings.Contains(log.String(), "SecureTransport") || !strings.Contains(fmt.Sprint(item.Traits), "not TLS-only") {
		t.Errorf("got %v after\n%s", item.Traits, log)
	}
}

func TestTagsComeWithTheBucketIfTheStoreTakesThem(t *testing.T) {
	const tagged, untagged = "</Tags></CreateBucketConfiguration>", "</LocationConstraint></CreateBucketConfiguration>"
	for _, refused := range []string{tagged, untagged} {
		settings, log := serve(t, refused)
		settings["s3_bucket_tags"] = cty.ObjectVal(map[string]cty.Value{"owner": cty.StringVal("platform")})
		makeBucket(t, settings)
		if got := log.String(); !strings.Contains(got, tagged) || strings.Contains(got, untagged) != (refused == tagged) || !strings.Contains(got, "PUT /b?tagging") {
			t.Errorf("refusing %s:\n%s", refused, got)
		}
	}
}

func TestNoUnfinishedBucketIsLeft(t *testing.T) {
	settings, log := serve(t, "PUT /b?versioning")
	items, err := Survey(t.Context(), settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := items[0].Make(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot be made versioned") || !strings.Contains(log.String(), "DELETE /b") {
		t.Errorf("got %v after\n%s", err, log)
	}
}

func TestRefusals(t *testing.T) {
	settings, _ := serve(t, "HEAD")
	if _, err := Survey(t.Context(), settings, nil); err == nil || !strings.Contains(err.Error(), "may not look at the bucket b") {
		t.Errorf("got %v", err)
	}
	settings["allowed_account_ids"] = cty.TupleVal([]cty.Value{cty.StringVal("7")})
	if _, err := Survey(t.Context(), settings, nil); err == nil || !strings.Contains(err.Error(), "the account 42") {
		t.Errorf("got %v", err)
	}
}
