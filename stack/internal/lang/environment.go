package lang

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// environment is what Terragrunt's variables ask for.
type environment struct {
	features    map[string]string
	unitFiles   []string
	engine      string
	downloadDir string
	source      string
	sourceMap   map[string]string
	role        Role
	noRetry     bool
}

func switchedOff(name string) bool {
	return terragrunt.Variable(name) != "" && !terragrunt.SwitchedOn(name)
}

func readEnvironment(dir string, features map[string]string) (environment, error) {
	if err := terragrunt.RefuseVariables(); err != nil {
		return environment{}, err
	}
	e := environment{
		unitFiles: terragrunt.UnitFileNames(),
		engine:    terragrunt.Variable("TG_TF_PATH", "TERRAGRUNT_TFPATH"),
		source:    terragrunt.Variable("TG_SOURCE", "TERRAGRUNT_SOURCE"),
		noRetry:   terragrunt.SwitchedOn("TG_NO_AUTO_RETRY", "TERRAGRUNT_NO_AUTO_RETRY") || switchedOff("TERRAGRUNT_AUTO_RETRY"),
		role: Role{
			ARN:              terragrunt.Variable("TG_IAM_ASSUME_ROLE", "TERRAGRUNT_IAM_ROLE"),
			SessionName:      terragrunt.Variable("TG_IAM_ASSUME_ROLE_SESSION_NAME", "TERRAGRUNT_IAM_ASSUME_ROLE_SESSION_NAME"),
			WebIdentityToken: terragrunt.Variable("TG_IAM_ASSUME_ROLE_WEB_IDENTITY_TOKEN", "TERRAGRUNT_IAM_ASSUME_ROLE_WEB_IDENTITY_TOKEN", "TERRAGRUNT_IAM_WEB_IDENTITY_TOKEN"),
		},
	}
	if strings.Contains(e.engine, "/") {
		e.engine = disk.Abs(dir, e.engine)
	}
	if downloadDir := terragrunt.Variable("TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD"); downloadDir != "" {
		e.downloadDir = disk.Abs(dir, downloadDir)
	}
	if config := terragrunt.Variable("TG_CONFIG", "TERRAGRUNT_CONFIG"); config != "" {
		if filepath.Dir(disk.Abs(dir, config)) != dir {
			return e, fmt.Errorf("TG_CONFIG=%s is not supported: it may only be a file name. Name the folder with -C", config)
		}
		e.unitFiles = slices.Insert(e.unitFiles, 0, filepath.Base(config))
	}
	duration := cmp.Or(terragrunt.Variable("TG_IAM_ASSUME_ROLE_DURATION", "TERRAGRUNT_IAM_ASSUME_ROLE_DURATION"), "0")
	seconds, err := strconv.ParseUint(duration, 10, 31)
	if err != nil {
		return e, fmt.Errorf("TG_IAM_ASSUME_ROLE_DURATION must be a number of seconds, not %q", duration)
	}
	e.role.Duration = time.Duration(seconds) * time.Second
	if e.sourceMap, err = pairs("TG_SOURCE_MAP", "TERRAGRUNT_SOURCE_MAP"); err != nil {
		return e, err
	}
	if e.features, err = pairs("TG_FEATURE", "TERRAGRUNT_FEATURE"); err != nil {
		return e, err
	}
	maps.Copy(e.features, features)
	return e, nil
}

// pairs reads a variable of the form a=1,b=2.
func pairs(names ...string) (map[string]string, error) {
	found := map[string]string{}
	for pair := range strings.FieldsFuncSeq(terragrunt.Variable(names...), func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%s must hold NAME=VALUE pairs with commas between them, not %q", names[0], pair)
		}
		found[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return found, nil
}
