package backend

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// DefaultWorkspace is the one that an engine uses unless it is told otherwise.
const DefaultWorkspace = "default"

// ErroredFile is where an engine leaves a state that its backend has refused.
const ErroredFile = "errored.tfstate"

// Where a local backend keeps its states unless it is told otherwise.
const (
	defaultFile         = "terraform.tfstate"
	defaultWorkspaceDir = "terraform.tfstate.d"
)

// backends gives, for each kind, the location in the default workspace and the pattern for the others.
var backends = map[string]func(*reader) Location{
	"local": local, "s3": s3, "gcs": gcs, "azurerm": azurerm, "remote": remote, "http": http,
	"consul": consul, "kubernetes": kubernetes, "pg": postgres, "oss": oss, "cos": cos, "oci": oci,
}

// namingSettings tell one state from the others in its store.
var namingSettings = map[string][]string{
	"local": {"path"}, "s3": {"key"}, "gcs": {"prefix"}, "azurerm": {"key"}, "http": {"address", "lock_address", "unlock_address"},
	"consul": {"path"}, "kubernetes": {"secret_suffix"}, "pg": {"schema_name", "table_name"}, "oss": {"prefix", "key"}, "cos": {"prefix", "key"}, "oci": {"key"},
}

// name returns the values of the settings that name the state, as one text; "" if none is set.
func (c Config) name() string {
	var name string
	for _, setting := range namingSettings[c.Kind] {
		name += settingText(c.Settings, setting)
	}
	return name
}

// Locate says where the state is kept. It returns the zero Location for a backend that it does not know.
func (c Config) Locate() Location {
	kind := cmp.Or(c.Kind, "local")
	if kind == "cloud" {
		kind = "remote"
	}
	locate := backends[kind]
	if locate == nil {
		return Location{}
	}
	l := locate(&reader{c})
	l.Kind, l.scheme = kind, cmp.Or(l.scheme, kind+":")
	if strings.Contains(l.Key, unknown) {
		l.Key = ""
		if cmp.Or(c.Workspace, DefaultWorkspace) == DefaultWorkspace { // a local pattern says nothing of the default workspace's path
			l.Pattern = ""
		}
	}
	if strings.Contains(string(l.Pattern), unknown) {
		l.Pattern = ""
	}
	for i, part := range l.store {
		if part == unknown {
			l.store[i] = ""
		}
	}
	switch {
	case l.Pattern != "" && !strings.Contains(string(l.Pattern), workspaceGap): // it has one workspace
	case c.AnyWorkspace:
		l.Key = ""
	case c.Workspace != "" && c.Workspace != DefaultWorkspace:
		l.Key = strings.Replace(string(l.Pattern), workspaceGap, c.Workspace, 1)
	}
	return l
}

func local(r *reader) Location {
	absolute := func(file string) string {
		if r.Dir == "" && !path.IsAbs(file) {
			return unknown
		}
		return disk.Abs(r.Dir, file)
	}
	return Location{
		Key:     absolute(r.optional("path", defaultFile)),
		Pattern: Pattern(absolute(path.Join(r.optional("workspace_dir", defaultWorkspaceDir), workspaceGap, defaultFile))),
	}
}

// inBucket is the layout that puts the workspace between a prefix and the key.
func inBucket(key, defaultPrefix, workspacePrefix string, store ...string) Location {
	return Location{store: store, Key: path.Join(defaultPrefix, key), Pattern: Pattern(path.Join(workspacePrefix, workspaceGap, key))}
}

func s3(r *reader) Location {
	prefix := r.optional("workspace_key_prefix", "env:")
	if r.isEmpty("workspace_key_prefix") {
		prefix = ""
	}
	l := inBucket(r.required("key"), "", prefix, r.required("bucket"))
	l.scheme = "s3://"
	l.server = []coordinate{address(cmp.Or(r.text("endpoints.s3"), r.text("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL")))}
	return l
}

func oss(r *reader) Location {
	prefix := r.optional("prefix", "env:")
	return inBucket(r.optional("key", "terraform.tfstate"), prefix, prefix, r.required("bucket"))
}

func cos(r *reader) Location {
	prefix := r.text("prefix")
	return inBucket(r.optional("key", "terraform.tfstate"), prefix, prefix, r.required("bucket"))
}

func oci(r *reader) Location {
	l := inBucket(r.optional("key", "terraform.tfstate"), "", r.optional("workspace_key_prefix", "tf-state-env"), r.required("namespace"), r.required("bucket"))
	l.server = []coordinate{exact(r.text("region"))}
	return l
}

func gcs(r *reader) Location {
	bucket, prefix := r.required("bucket"), r.text("prefix")
	if prefix == "" && bucket == unknown {
		prefix = unknown // what gives the bucket is likely to give it too
	}
	return Location{
		scheme: "gs://", store: []string{bucket},
		Key: path.Join(".", prefix, DefaultWorkspace+".tfstate"), Pattern: Pattern(path.Join(".", prefix, workspaceGap+".tfstate")),
		server: []coordinate{address(r.text("storage_custom_endpoint"))},
	}
}

func azurerm(r *reader) Location {
	key := r.required("key")
	return Location{
		store: []string{r.required("storage_account_name"), r.required("container_name")},
		Key:   key, Pattern: Pattern(key + "env:" + workspaceGap),
		server: []coordinate{exact(r.text("environment", "ARM_ENVIRONMENT"))},
	}
}

func remote(r *reader) Location {
	l := Location{
		store:  []string{r.required("organization", "TF_CLOUD_ORGANIZATION")},
		server: []coordinate{exact(r.text("hostname", "TF_CLOUD_HOSTNAME"))},
	}
	switch name, prefix := r.text("workspaces.name"), r.text("workspaces.prefix"); {
	case name != "":
		l.Key, l.Pattern = name, Pattern(name)
	case prefix != "" || r.Kind == "cloud":
		l.Pattern = Pattern(prefix + workspaceGap)
	}
	return l
}

func http(r *reader) Location {
	text, query, _ := strings.Cut(r.required("address", "TF_HTTP_ADDRESS"), "?")
	key, hasSlash := strings.CutSuffix("//"+withoutUser(text), "/")
	if hasSlash { // most servers make nothing of it
		query = "/" + query
	}
	return Location{Key: key, Pattern: Pattern(key), server: []coordinate{{value: query, loose: true}}}
}

func consul(r *reader) Location {
	key := r.required("path")
	return Location{Key: key, Pattern: Pattern(key + "-env:" + workspaceGap), server: []coordinate{
		address(r.text("address", "CONSUL_HTTP_ADDR")), exact(r.text("datacenter")), exact(r.text("namespace", "CONSUL_NAMESPACE")),
	}}
}

func kubernetes(r *reader) Location {
	namespace := exact(r.text("namespace", "KUBE_NAMESPACE"))
	if namespace == (coordinate{}) {
		namespace = coordinate{value: "default", loose: true}
	}
	file := r.text("config_path", "KUBE_CONFIG_PATH")
	if file != "" && file != unknown && !strings.HasPrefix(file, "~") {
		file = disk.Abs(r.Dir, file)
	}
	suffix := r.required("secret_suffix")
	return Location{Key: "tfstate-default-" + suffix, Pattern: Pattern("tfstate-" + workspaceGap + "-" + suffix), server: []coordinate{
		namespace, address(r.text("host", "KUBE_HOST")), exact(file), exact(r.text("config_paths", "KUBE_CONFIG_PATHS")),
		exact(r.text("config_context", "KUBE_CTX")), exact(r.text("config_context_cluster", "KUBE_CTX_CLUSTER")), exact(r.text("in_cluster_config")),
	}}
}

func postgres(r *reader) Location {
	database, schema := unknown, r.text("schema_name", "PG_SCHEMA_NAME")
	if u, err := url.Parse(r.text("conn_str", "PG_CONN_STR")); err == nil && u.Host != "" && len(u.Path) > 1 {
		database = strings.TrimSuffix(u.Host, ":5432") + u.Path
		schema = cmp.Or(schema, "terraform_remote_state")
	}
	table := cmp.Or(schema, unknown) + "." + cmp.Or(r.text("table_name", "PG_TABLE_NAME"), "states") + "/"
	return Location{store: []string{database}, Key: table + DefaultWorkspace, Pattern: Pattern(table + workspaceGap)}
}

func exact(text string) coordinate { return coordinate{value: text, unknown: text == unknown} }

func address(text string) coordinate {
	return coordinate{value: strings.TrimSuffix(withoutUser(text), "/"), unknown: text == unknown, loose: true}
}

// withoutUser drops an address's scheme and credentials.
func withoutUser(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	return address[strings.LastIndexByte(address, '@')+1:]
}
