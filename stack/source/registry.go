package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/stackrun/stackrun/stack/cliconfig"
)

// engineParameter, in a registry's address, has it looked up as that engine would, and not as Terragrunt does.
const engineParameter = "engine"

// OfCall gives the address of the [HOST/]NAMESPACE/NAME/SYSTEM and the version that a module block names: to show, and to fetch.
func OfCall(module, constraint string, tofu bool) (shown, remote string) {
	if strings.Count(module, "/") == 2 {
		module = "/" + module
	}
	shown, query := "tfr://"+module, url.Values{}
	if constraint != "" {
		query.Set("version", constraint)
		shown += "?" + query.Encode()
	}
	if query.Set(engineParameter, "terraform"); tofu {
		query.Set(engineParameter, "tofu")
	}
	return shown, "tfr://" + module + "?" + query.Encode()
}

// A registry is a host of modules.
type registry struct {
	host, token string
	// service is the address of its modules.v1, if the engine's configuration gives that in place of the host.
	service string
	// listsFirst takes any version for a constraint, as the engines do: 1.2 is 1.2.0, which may be published as v1.2.0.
	listsFirst bool
}

func (f *Fetcher) registryOf(a address) registry {
	engine := a.query.Get(engineParameter)
	if engine == "" {
		host := cmp.Or(a.url.Host, defaultRegistry(f.Engine))
		return registry{host: host, token: registryToken(host, a.env)}
	}
	r := registry{host: cmp.Or(a.url.Host, publicRegistry(engine)), listsFirst: true}
	r.service = cliconfig.Read(a.env.get, ".", engine == "tofu").ModuleService(r.host)
	if r.token = registryToken(r.host, a.env); a.url.Host == "" { // the token for all hosts is not meant for this one
		r.token = cliconfig.Token(r.host, a.env.list())
	}
	return r
}

// getModule downloads tfr://HOST/NAMESPACE/NAME/SYSTEM[?version=CONSTRAINT] through the module registry protocol.
func (f *Fetcher) getModule(ctx context.Context, a address, referrals int) (string, error) {
	module, release := strings.Trim(a.url.Path, "/"), a.query.Get("version")
	if strings.Count(module, "/") != 2 {
		return "", errors.New("a registry module is written tfr://[HOST]/NAMESPACE/NAME/SYSTEM?version=1.2.3")
	}
	if _, err := version.NewConstraint(release); err != nil && a.query.Has("version") {
		return "", errors.New("a registry module takes a version or a constraint: write ?version=1.2.3, or leave it out for the newest")
	}
	from := f.registryOf(a)
	location, err := f.locateModule(ctx, from, module, release)
	if status, ok := errors.AsType[statusError](err); ok {
		switch status.code {
		case http.StatusUnauthorized, http.StatusForbidden:
			err = fmt.Errorf("%w: set TG_TF_REGISTRY_TOKEN, or run `tofu login %s`", err, from.host)
		case http.StatusNotFound:
			err = fmt.Errorf("%w: check the module's name and version", err)
		}
	}
	if err != nil {
		return "", err
	}
	return f.follow(ctx, location, a.env, referrals)
}

func (f *Fetcher) locateModule(ctx context.Context, from registry, module, release string) (string, error) {
	host, token := from.host, from.token
	discovery := &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
	services := struct {
		Modules string `json:"modules.v1"`
	}{from.service}
	if services.Modules == "" {
		_, body, err := f.ask(ctx, discovery, token)
		if err != nil {
			return "", err
		}
		if json.Unmarshal(body, &services) != nil || services.Modules == "" {
			return "", fmt.Errorf("%s is not a module registry: %s names no modules.v1", host, discovery.Path)
		}
	}
	base, err := discovery.Parse(services.Modules)
	if err != nil {
		return "", fmt.Errorf("%s names an invalid modules.v1: %w", host, withoutURL(err))
	}
	if base.Scheme != "https" {
		token = ""
	}
	if _, inexact := version.NewVersion(release); inexact != nil || from.listsFirst {
		if release, err = f.newestRelease(ctx, base.JoinPath(module, "versions"), token, release); err != nil {
			return "", err
		}
	}
	endpoint := base.JoinPath(module, release, "download")
	header, body, err := f.ask(ctx, endpoint, token)
	if err != nil {
		return "", err
	}
	var answer struct{ Location string }
	if header == "" && (json.Unmarshal(body, &answer) != nil || answer.Location == "") {
		return "", fmt.Errorf("%s did not say where the module is", host)
	}
	return resolve(endpoint, cmp.Or(header, answer.Location)), nil
}

// newestRelease returns the highest of a module's versions that a constraint allows, which may be "". Only one that names a prerelease allows any.
func (f *Fetcher) newestRelease(ctx context.Context, endpoint *url.URL, token, constraint string) (string, error) {
	response, err := f.request(ctx, endpoint, token)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Modules []struct{ Versions []struct{ Version string } }
	}
	// Terraform's registry describes every version at length.
	if err := json.NewDecoder(io.LimitReader(response.Body, 64*maxAnswerBytes)).Decode(&answer); err != nil || len(answer.Modules) == 0 {
		return "", fmt.Errorf("%s did not list the module's versions: add ?version=1.2.3", endpoint.Host)
	}
	allowed, _ := version.NewConstraint(cmp.Or(constraint, ">= 0")) // getModule has checked it
	var releases []*version.Version
	for _, listed := range answer.Modules[0].Versions {
		if release, err := version.NewVersion(listed.Version); err == nil && allowed.Check(release) {
			releases = append(releases, release)
		}
	}
	if len(releases) == 0 && constraint != "" {
		return "", fmt.Errorf("no version of the module matches %q", constraint)
	}
	if len(releases) == 0 {
		return "", errors.New("the module has no version but prereleases: name one with ?version=")
	}
	return slices.MaxFunc(releases, (*version.Version).Compare).Original(), nil
}

// defaultRegistry is the one that tfr:/// stands for.
func defaultRegistry(engine string) string {
	return cmp.Or(os.Getenv("TG_TF_DEFAULT_REGISTRY_HOST"), publicRegistry(engine))
}

// publicRegistry is the engine's own registry. With none named, tofu is used if there is one.
func publicRegistry(engine string) string {
	name := filepath.Base(engine)
	_, noTofu := exec.LookPath("tofu")
	if strings.Contains(name, "tofu") || !strings.Contains(name, "terraform") && noTofu == nil {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

// registryToken prefers a token for this host, found where the engines look, to the one for all hosts.
func registryToken(host string, env environment) string {
	return cmp.Or(cliconfig.Token(host, env.list()), env.get("TG_TF_REGISTRY_TOKEN"))
}
