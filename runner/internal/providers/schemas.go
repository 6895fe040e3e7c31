package providers

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stackrun/stackrun/runner/internal/cachedir"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
	"github.com/stackrun/stackrun/runner/internal/semaphore"
)

// schemaFolder, in stackrun's cache, carries the version of the format. It has
// a folder for each package hash, with
//
//	CONTENT.schema   a schema, named by its own digest, which shows any damage
//	SETTING.setting  the CONTENT that the provider gave in that setting
const schemaFolder = "schemas-v1"

// The variants of one package's schema, by the setting in which the provider gave them.
type variants struct {
	// dir is empty if there is no cache.
	dir string
	// turn is held while the rest is used, so that each schema is built once.
	turn      semaphore.Semaphore
	byContent map[string]*schema
	bySetting map[string]string
}

func newVariants(hash string) *variants {
	v := &variants{turn: semaphore.New(1), byContent: map[string]*schema{}, bySetting: map[string]string{}}
	if cache, err := cachedir.Join(schemaFolder); err == nil {
		v.dir = filepath.Join(cache, digest([]byte(hash)))
	}
	return v
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// get returns the schema that the provider gives in a setting. describe asks the provider.
func (v *variants) get(ctx context.Context, setting string, describe func() (proxy.Description, error)) (*schema, error) {
	if err := v.turn.Acquire(ctx); err != nil {
		return nil, err
	}
	defer v.turn.Release()
	if s := v.load(v.contentIn(setting)); s != nil {
		return s, nil
	}
	d, err := describe()
	if err != nil {
		return nil, err
	}
	s, err := parseSchema(d)
	if err != nil {
		return nil, err
	}
	encoded := encodeDescription(s.whole())
	content := digest(encoded)
	if v.byContent[content] == nil {
		v.byContent[content] = s
	}
	v.bySetting[setting] = content
	v.save(content+".schema", encoded)
	v.save(setting+".setting", []byte(content))
	return v.byContent[content], nil
}

func (v *variants) contentIn(setting string) string {
	if content, known := v.bySetting[setting]; known {
		return content
	}
	return string(v.read(setting + ".setting"))
}

// likeliest returns the schema that the provider has given in the most settings, and those.
// It never starts the provider: if it knows of none, the schema is empty.
func (v *variants) likeliest(ctx context.Context) (_ *schema, settings []string, err error) {
	if err := v.turn.Acquire(ctx); err != nil {
		return nil, nil, err
	}
	defer v.turn.Release()
	entries, _ := os.ReadDir(v.dir)
	for _, entry := range entries {
		if setting, ok := strings.CutSuffix(entry.Name(), ".setting"); ok {
			v.bySetting[setting] = v.contentIn(setting)
		}
	}
	byContent, likeliest := map[string][]string{}, ""
	for _, setting := range slices.Sorted(maps.Keys(v.bySetting)) {
		content := v.bySetting[setting]
		if byContent[content] = append(byContent[content], setting); len(byContent[content]) > len(byContent[likeliest]) {
			likeliest = content
		}
	}
	if s := v.load(likeliest); s != nil {
		return s, byContent[likeliest], nil
	}
	return &schema{protocol: 5}, nil, nil
}

// load returns nil for a schema that is missing or damaged.
func (v *variants) load(content string) *schema {
	if s := v.byContent[content]; s != nil {
		return s
	}
	encoded := v.read(content + ".schema")
	if digest(encoded) != content {
		return nil
	}
	d, err := decodeDescription(encoded)
	if err != nil {
		return nil
	}
	s, err := parseSchema(d)
	if err != nil {
		return nil
	}
	v.byContent[content] = s
	return s
}

func (v *variants) read(name string) []byte {
	if v.dir == "" {
		return nil
	}
	data, _ := os.ReadFile(filepath.Join(v.dir, name))
	return data
}

// save ignores faults: a lost schema is asked for again.
func (v *variants) save(name string, data []byte) {
	if v.dir != "" && os.MkdirAll(v.dir, 0o700) == nil {
		_ = renameio.WriteFile(filepath.Join(v.dir, name), data, 0o600, renameio.WithTempDir(v.dir))
	}
}

// A schema file is a protobuf message with these fields.
const (
	storedProtocol protowire.Number = iota + 1
	storedSchema
	storedIdentities
)

func encodeDescription(d proxy.Description) []byte {
	encoded := appendField(appendField(nil, storedProtocol, []byte{byte(d.Protocol)}), storedSchema, d.Schema)
	if d.HasIdentities {
		encoded = appendField(encoded, storedIdentities, d.Identities)
	}
	return encoded
}

func decodeDescription(encoded []byte) (proxy.Description, error) {
	protocol, identities := proxy.Value(encoded, storedProtocol), proxy.Value(encoded, storedIdentities)
	if len(protocol) != 1 {
		return proxy.Description{}, errors.New("no protocol")
	}
	return proxy.Description{Protocol: int(protocol[0]), Schema: proxy.Value(encoded, storedSchema), Identities: identities, HasIdentities: identities != nil}, nil
}
