// Bench times stackrun beside Terragrunt, each with its defaults and with
// OpenTofu, on trees that it writes. It prints a Markdown table.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

var (
	cases      = flag.String("cases", "aws,aws-large,warm,deep,null,s3,graph", "what to measure")
	runs       = flag.Int("runs", 1, "times that each case is run")
	awsUnits   = flag.Int("aws-units", 8, "units of aws; aws-large has half as many")
	units      = flag.Int("units", 40, "units of warm, null and s3")
	depth      = flag.Int("depth", 8, "units of deep")
	refresh    = flag.Duration("refresh", time.Second, "how long a refresh waits in deep")
	latency    = flag.Duration("latency", 50*time.Millisecond, "how far away the cloud is for the plans of aws-large")
	graphUnits = flag.Int("graph-units", 1000, "units of graph")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if min(*runs, *awsUnits, *units, *depth, *graphUnits) < 1 {
		log.Fatal("-runs, -aws-units, -units, -depth and -graph-units must be at least 1")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	box, err := sandbox.New()
	if err != nil {
		return err
	}
	defer box.Close()
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(*refresh)
		fmt.Fprint(w, `{"version": 4, "serial": 1, "lineage": "slow", "outputs": {}}`)
	}))
	defer slow.Close()

	known := map[string]benchmark{
		"aws":       {"AWS, 5 resources a unit", shape{units: *awsUnits, s3: true, awsResources: 5}, changingLife},
		"aws-large": {"AWS, 200 resources a unit", shape{units: (*awsUnits + 1) / 2, s3: true, awsResources: 200, oneChanges: true}, largeLife},
		"warm":      {"local state", shape{units: *units}, quietLife},
		"deep":      {fmt.Sprintf("chain, %v of refresh a unit", *refresh), shape{units: *depth, chain: true, slowURL: slow.URL}, quietLife},
		"null":      {"`null` provider", shape{units: *units, null: true}, quietLife},
		"s3":        {"S3 backend", shape{units: *units, s3: true}, quietLife},
		"graph":     {"no engine", shape{units: *graphUnits}, []stage{{name: "load and order", job: order, release: 1}}},
	}
	names := strings.Split(*cases, ",")
	for _, name := range names {
		if _, ok := known[name]; !ok {
			return fmt.Errorf("no case is named %q: there are %s", name, flag.Lookup("cases").DefValue)
		}
	}
	far, err := delayed(box.S3.URL, *latency)
	if err != nil {
		return err
	}
	defer far.Close()
	b := &bench{Sandbox: box, runs: *runs, farCloud: far.URL}
	if err := b.heading(); err != nil {
		return err
	}
	for _, name := range names {
		if err := b.report(known[name]); err != nil {
			return err
		}
	}
	return nil
}

// delayed passes each request on to a server, late.
func delayed(server string, by time.Duration) (*httptest.Server, error) {
	target, err := url.Parse(server)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(by)
		proxy.ServeHTTP(w, r)
	})), nil
}

func (b *bench) heading() error {
	for _, tool := range []string{"terragrunt", "tofu"} {
		out, err := b.Command(b.Dir, tool, "--version").Output()
		if err != nil {
			return fmt.Errorf("%s: %w", tool, err)
		}
		version, _, _ := strings.Cut(string(out), "\n")
		fmt.Print(version, ", ")
	}
	fmt.Printf("%d cores, %s/%s; runs of each case: %d\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, b.runs)
	fmt.Println("| case | units | Terragrunt | stackrun | speed | Terragrunt's memory | stackrun's |\n|---|--:|--:|--:|--:|--:|--:|")
	return nil
}
