package funcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/testenv"
)

func sampleFiles(t *testing.T) enginetest.Files {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	secret, err := rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("secret")) //nolint:staticcheck // The function is defined with this padding.
	if err != nil {
		t.Fatal(err)
	}
	return enginetest.Files{
		"crlf.txt": "\uFEFFé\r\nb\r\n", "latin1.txt": "caf\xe9",
		"dir/a.yml": "", "dir/.hidden": "", "dir/sub/b.yaml": "",
		"list.tftpl":  "%{for i in items ~}\n- ${upper(i)}\n%{endfor ~}\n",
		"outer.tftpl": `${templatefile("list.tftpl", {items = [file("crlf.txt")]})}`,
		"whole.tftpl": "${v}",
		"key.pem":     string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"secret.b64":  base64.StdEncoding.EncodeToString(secret),
	}
}

func calls(t *testing.T) []string {
	text, err := os.ReadFile("testdata/calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
}

func TestCallsAgreeWithOpenTofu(t *testing.T) {
	testenv.NeedsTools(t)
	tofu := enginetest.New(t, "tofu", sampleFiles(t))
	// A tuple's equality with itself as a list or a set tells the three apart, which JSON does not.
	const probe = `try([for v in [%s] : jsonencode([v, try(v == tolist(v), 0), try(v == toset(v), 0), try(v == tomap(v), 0)])][0], "fails")`
	var probes []string
	for _, call := range calls(t) {
		probes = append(probes, fmt.Sprintf(probe, call))
	}
	enginetest.WriteIn(t, tofu.Dir, enginetest.Files{"main.tf": "locals {\nall = [\n" + strings.Join(probes, ",\n") + "]\n}"})
	stdout, stderr, _ := tofu.Try("nonsensitive(base64encode(jsonencode(local.all)))", "console", "-no-color")
	var answers []string
	raw, _ := base64.StdEncoding.DecodeString(strings.Trim(stdout, "\"\n"))
	if err := json.Unmarshal(raw, &answers); err != nil {
		t.Fatal(stdout, stderr)
	}
	for i, call := range calls(t) {
		got, _ := mustEvaluate(t, FileScope{Dir: tofu.Dir}, probes[i]).Unmark()
		if got.AsString() != answers[i] {
			t.Errorf("%s\n got %s\nwant %s", call, got.AsString(), answers[i])
		}
	}
}

func TestNoBuiltInIsMissingOrUntried(t *testing.T) {
	enginetest.Each(t, nil, func(t *testing.T, e *enginetest.Engine) {
		var metadata struct {
			Functions map[string]any `json:"function_signatures"`
		}
		if err := json.Unmarshal([]byte(e.Run("metadata", "functions", "-json")), &metadata); err != nil || len(metadata.Functions) < 100 {
			t.Fatalf("%d functions: %v", len(metadata.Functions), err)
		}
		all, tried := FileScope{}.callable(), strings.Join(calls(t), "\n")
		for name := range metadata.Functions {
			if _, ok := all[name]; !ok {
				t.Errorf("%s is missing", name)
			}
			// OpenTofu has no convert, and its console no time of the plan.
			name = strings.TrimPrefix(name, corePrefix)
			if !strings.Contains(tried, name+"(") && name != "convert" && name != "plantimestamp" {
				t.Errorf("%s is not in calls.txt", name)
			}
		}
	})
}
