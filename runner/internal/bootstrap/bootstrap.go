// Package bootstrap makes the buckets and lock tables that S3 backends name, as
// Terragrunt makes them. It never changes one that exists.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// An Item is a bucket or a table that a backend needs.
type Item struct {
	// ID is equal for items that are one and the same.
	ID string
	// Name says what and where it is, and Traits what it will be like.
	Name   string
	Traits []string
	// Warning is what is amiss with one that exists.
	Warning string
	// Make is nil if it exists.
	Make func(ctx context.Context) error
}

// Settings are a backend's, with Terragrunt's own keys.
type Settings map[string]cty.Value

// text returns the first of the named settings that is set.
func (s Settings) text(names ...string) string {
	for _, name := range names {
		if value, set := s[name]; set {
			text, err := convert.Convert(value, cty.String)
			if err == nil && text.IsKnown() && !text.IsNull() && text.AsString() != "" {
				return text.AsString()
			}
		}
	}
	return ""
}

func (s Settings) flag(names ...string) bool { return s.text(names...) == "true" }

// members returns a nested object, or a list by its indexes.
func (s Settings) members(name string) Settings {
	members := Settings{}
	if value, set := s[name]; set && value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		for key, member := range value.Elements() {
			members[Settings{"": key}.text("")] = member
		}
	}
	return members
}

func (s Settings) texts(name string) map[string]string {
	members, texts := s.members(name), map[string]string{}
	for key := range members {
		texts[key] = members.text(key)
	}
	return texts
}

// Survey lists what an S3 backend needs, in the order in which to make it. env holds the unit's credentials.
func Survey(ctx context.Context, s Settings, env map[string]string) ([]Item, error) {
	if s.text("bucket") == "" {
		return nil, errors.New("the backend names no bucket. Set bucket in its config")
	}
	a, err := connect(ctx, s, env)
	if err != nil {
		return nil, err
	}
	buckets := []bucket{stateBucket(s)}
	if name := s.text("accesslogging_bucket_name"); name != "" && name != s.text("bucket") {
		buckets = []bucket{logBucket(s), stateBucket(s)}
	}
	var items []Item
	for _, b := range buckets {
		item, err := a.bucketItem(ctx, b)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if last := items[len(items)-1]; last.Make == nil {
		items = []Item{last} // it would not be told to log, so it needs no bucket for that
	}
	if s.text("dynamodb_table") == "" {
		return items, nil
	}
	table, err := a.tableItem(ctx, s)
	return append(items, table), err
}

// Advice says what to create by hand for a backend other than S3; "" if it needs nothing.
func Advice(kind string, s Settings) string {
	switch kind {
	case "", "local":
		return ""
	case "gcs":
		command := "gcloud storage buckets create gs://" + s.text("bucket") + " --uniform-bucket-level-access --public-access-prevention"
		for _, option := range []string{"project", "location"} {
			if value := s.text(option); value != "" {
				command += " --" + option + "=" + value
			}
		}
		return fmt.Sprintf("the Cloud Storage bucket %s, with versioning:\n  %s\n  gcloud storage buckets update gs://%[1]s --versioning", s.text("bucket"), command)
	case "azurerm":
		return fmt.Sprintf("the Azure storage account %s, with blob versioning, and in it the private container %s", s.text("storage_account_name"), s.text("container_name"))
	case "pg":
		return "the PostgreSQL database that conn_str names; the engine makes its schema and table"
	case "kubernetes":
		return strings.TrimSpace("the Kubernetes namespace " + s.text("namespace"))
	}
	if name := s.text("bucket"); name != "" {
		return fmt.Sprintf("the %s bucket %s, private and with versioning", kind, name)
	}
	return fmt.Sprintf("whatever the server of the %s backend needs to accept a new state", kind)
}
