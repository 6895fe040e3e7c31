package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestS3Addresses(t *testing.T) {
	for remote, want := range map[string]s3Location{
		"s3::https://s3-eu-west-1.amazonaws.com/b/a/m.zip": {"b", "a/m.zip", "eu-west-1", ""},
		"b.s3.us-east-2.amazonaws.com/m.zip?version=7":     {"b", "m.zip", "us-east-2", ""},
		"s3::https://b.s3.amazonaws.com/m.zip":             {"b", "m.zip", "", ""},
		"s3::http://127.0.0.1:9000/b/m.zip?region=r":       {"b", "m.zip", "r", "http://127.0.0.1:9000"},
		"s3://b/modules/vpc":                               {"b", "modules/vpc", "", ""},
	} {
		if a, err := parse(remote); err != nil || locateS3(a) != want {
			t.Errorf("%s: got %+v, %v", remote, locateS3(a), err)
		}
	}
}

func TestS3Downloads(t *testing.T) {
	listings := map[string][]string{"vpc/": {"vpc/", "vpc/v", "vpc/sub/v"}, "climbs/": {"climbs/../../v"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature := r.Header.Get("Authorization")
		switch key := strings.TrimPrefix(r.URL.Path, "/b/"); {
		case r.URL.Query().Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range listings[r.URL.Query().Get("prefix")] {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case key == "private.zip" && !strings.Contains(signature, "=owner/"):
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>"+r.Header.Get("X-Amz-Security-Token")+"</Message></Error>", http.StatusForbidden)
		case key == "far.zip" && !strings.Contains(signature, "/eu-north-1/"):
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			http.Error(w, "<Error><Code>PermanentRedirect</Code></Error>", http.StatusMovedPermanently)
		case strings.HasSuffix(key, ".zip"):
			fmt.Fprint(w, zipped(t, file("v", "1"+r.URL.Query().Get("versionId"))))
		default:
			fmt.Fprint(w, key)
		}
	}))
	defer server.Close()
	f := newFetcher(t)
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": server.URL, "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "ambient", "AWS_SECRET_ACCESS_KEY": "ambient", "PATH": ""} {
		t.Setenv(name, value)
	}
	wantFiles(t, f, "s3://b/m.zip?version=7", files{"v": "17"})
	wantFiles(t, f, "s3://b/far.zip", files{"v": "1"})
	wantFiles(t, f, "s3::"+server.URL+"/b/private.zip?aws_access_key_id=owner&aws_access_key_secret=k", files{"v": "1"})
	wantFiles(t, f, "s3://b/vpc", files{"v": "vpc/v", "sub/v": "vpc/sub/v"})
	wantRefusal(t, f, "s3://b/private.zip?aws_access_key_id=other&aws_access_key_secret=other&aws_access_token="+secret, "AccessDenied")
	wantRefusal(t, f, "s3://b/empty", "no object")
	wantRefusal(t, f, "s3://b/climbs", "outside the download")
	f.maxBytes = 3
	wantRefusal(t, f, "s3://b/large.zip", "larger than the limit")
}
