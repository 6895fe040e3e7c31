package engine

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"

	"github.com/stackrun/stackrun/runner/internal/secrets"
)

var exitOne = exec.Command("false").Run()

// failureOf is the error of an engine that printed text and exited 1.
func failureOf(text string, stream *applyStream) *Error {
	out := &transcript{stream: stream}
	lines := NewLineWriter(out.line)
	_, _ = lines.Write([]byte(text))
	lines.Flush()
	failure, _ := errors.AsType[*Error](out.failure(&Engine{Tofu: true, Version: version.Must(version.NewVersion("1.2.3"))}, exitOne))
	return failure
}

func TestFailuresAreToldApart(t *testing.T) {
	kinds := map[string]func(*Error) bool{
		"expired": (*Error).ExpiredCredentials, "transient": (*Error).Transient, "bucket": (*Error).MissingBucket,
		"stale": (*Error).StalePlan, "crash": (*Error).Crashed,
		"instances": func(e *Error) bool { return e.All(Diagnostic.UnknownInstances) },
	}
	for text, want := range map[string]string{
		"Error: reading\n\nThe security token included in the request is\nexpired":                "expired",
		"Error: Failed to query\n\nnet/http: TLS handshake timeout":                               "transient",
		"Error: listing\n\napi error NoSuchBucket":                                                "bucket",
		"Error: Saved plan is stale":                                                              "stale",
		"panic: oops\n\ngoroutine 1:":                                                             "crash",
		"Error: Invalid count argument\n\nattributes that cannot be determined\nuntil apply":      "instances",
		"Error: Invalid count argument\n\nThe given \"count\" argument value is unsuitable":       "",
		"Error: Invalid count argument\n\ncannot be determined until apply\n\nError: Other fault": "",
		"Error: the certificate has expired":                                                      "",
	} {
		for kind, is := range kinds {
			if got := is(failureOf(text, nil)); got != (kind == want) {
				t.Errorf("%q is %s: %v", text, kind, got)
			}
		}
	}
}

func TestACrashIsToldByItsCause(t *testing.T) {
	notice := func(name string) string {
		banner := "\n!!!!!!!! " + name + " CRASH !!!!!!!!\n\n"
		return banner + "It crashed.\n" + banner
	}
	const trace = "\ngoroutine 1 [running]:\nmain.main()\n"
	for text, want := range map[string]string{
		notice("OPENTOFU") + "runtime error: nil pointer" + trace:                                                     "runtime error: nil pointer",
		notice("TERRAFORM") + "panic: no such key" + trace:                                                            "panic: no such key",
		"Error: Plugin did not respond\n\nStack trace from the terraform-provider-x plugin:\n\npanic: oops\n" + trace: "panic: oops",
		"Error: External Program Execution Failed\n\nError Message: starting\npanic: the user's own\n" + trace:        "",
		"Error: local-exec provisioner error\n\nOutput: starting\npanic: the user's own\n" + trace:                    "",
	} {
		if got := failureOf(text, nil).Panic; got != want {
			t.Errorf("got %q from\n%s", got, text)
		}
	}
}

func TestTheLastOfManyErrorsCounts(t *testing.T) {
	failure := failureOf(strings.Repeat("Error: Invalid count argument\n\ncannot be determined until apply\n\n", 1000)+"Error: Other fault", nil)
	if failure.All(Diagnostic.UnknownInstances) || len(failure.Diagnostics()) != 1001 {
		t.Errorf("it has %d messages", len(failure.Diagnostics()))
	}
}

func TestALongLineStaysOne(t *testing.T) {
	var lengths []int
	lines := NewLineWriter(func(line string) { lengths = append(lengths, len(line)) })
	for range 20 {
		_, _ = lines.Write(make([]byte, 1<<20))
	}
	if lines.Flush(); len(lengths) != 1 || lengths[0] != 20<<20 {
		t.Errorf("got lines of %v bytes", lengths)
	}
}

func FuzzOutput(f *testing.F) {
	f.Add(`{"type":"apply_start","hook":{"resource":{"addr":"a.b"},"action":"create"}}` + "\n" +
		`{"type":"apply_complete","hook":{"resource":{"addr":"a.b"},"action":"create"}}` + "\n" +
		`{"type":"outputs","outputs":{"o":{"type":["list","string"],"value":["x"]}}}` + "\n" +
		`{"type":"diagnostic","diagnostic":{"severity":"error","summary":"s","range":{"filename":"m.tf","start":{"line":2}},"snippet":{"code":"x"}}}`)
	f.Add("a.b: Refreshing state... [id=1]\nOpenTofu used the selected providers\nOpenTofu will perform the following actions:\n\n  # a.b will be created\n" +
		"Error: Error acquiring the state lock\n\n  on m.tf line 1\nLock Info:\n  ID: 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		var set secrets.Set
		set.Add("secret")
		watched := 0
		s := Session{Secrets: &set, Watch: func(Line) { watched++ }}
		out := &transcript{}
		lines := s.begin(out)
		_, _ = lines.Write([]byte(text + "\n"))
		if out.screen.flush(); out.state == nil && watched != strings.Count(text, "\n")+1 {
			t.Fatalf("%d lines were watched", watched)
		}
		failure := failureOf(text, &applyStream{})
		failure.Diagnostics()
		failure.Lock()
		if failure.Error() == "" || len(planProper(text)) > len(text) {
			t.Fatalf("%q", failure.Error())
		}
	})
}

func FuzzState(f *testing.F) {
	f.Add(`{"version":4,"serial":2,"lineage":"l","outputs":{"o":{"type":["object",{"a":"number"}],"value":{"a":1}}},"resources":[{}]}`)
	f.Add(`{"version":4,"outputs":{"o":{"type":["object",{"a":"string"},["b"]],"value":{}}}}`)
	f.Add(`{"version":4,"outputs":{"o":{"type":["list","dynamic"],"value":[{"type":"bool","value":true},{"type":"number","value":1}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if state, err := ParseState(strings.NewReader(text)); (state == nil) == (err == nil) {
			t.Fatalf("got %v and %v", state, err)
		}
	})
}

func TestAWarningAfterAStateIsIgnored(t *testing.T) {
	state, err := ParseState(strings.NewReader(`{"version":4,"serial":2,"lineage":"l","outputs":{"n":{"type":"number","value":9007199254740993}}}` + "\nWarning: deprecated\n"))
	if err != nil || state.Stamp() != "l/2" || state.Outputs["n"].Value.AsBigFloat().Text('f', 0) != "9007199254740993" {
		t.Errorf("got %+v, %v", state, err)
	}
}
