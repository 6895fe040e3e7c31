// Package proxy stands between engines and their providers. It answers requests
// for a schema that it was given, and passes all others to a real provider process.
//
// Each engine command is served by a process of its own, the host, which is this
// binary started with a marker in its environment. To the providers it stands in
// for the engine: it is their parent, leads their process group, and ends when the
// engine has ended. Programs rely on that, such as an SSH tunnel that closes when
// its provider's parent has gone. The host also outlives a kill -9 of stackrun, for
// as long as the engine needs its providers to save its state.
//
// stackrun talks to a host through a [Client]. In the host, an endpoint is the
// socket of one provider, and routes each call to a process that the launcher starts.
package proxy

import (
	"encoding/json"
	"os"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
)

// A Launch says how to start a real provider.
type Launch struct {
	Package plugincache.Package
	// Dir and Env are the engine's.
	Dir string
	Env []string
}

// A Description is what a provider answers about itself, as protobuf messages.
type Description struct {
	Protocol int
	Schema   []byte
	// Identities counts only with HasIdentities: older providers lack the call.
	Identities    []byte
	HasIdentities bool
}

// An Offer is one provider as an engine is to see it.
type Offer struct {
	Launch      Launch
	Description Description
	// AsksProvider passes the requests for a schema on. Description then has only the protocol.
	AsksProvider bool
	// Stubs are the types whose schemas were left out. A call about one is refused.
	Stubs []string
	// NeedsSchemaCall is set for a provider that only works once it has been asked for its schema.
	NeedsSchemaCall bool
	// Wrapped says that another program starts the engine, so that Launch.Env may not be the engine's.
	Wrapped bool
	// Settings are those in which the provider is known to give Description. A wrapped engine in another is served nothing.
	Settings []string
	// SettingPrefixes are as in [SettingOf].
	SettingPrefixes []string
	// StartNow starts a process before the engine asks for it.
	StartNow bool
	// RefreshOnly, if set, has the only objects that the provider is asked to read.
	RefreshOnly []engine.Object
}

// A Command is what one engine process is served.
type Command struct {
	Offers []Offer
	// Lock is the file that the engine's supervisor holds while the engine lives.
	Lock string
}

// A Report is what happened while a command was served.
type Report struct {
	// Connected says whether the engine reached the proxy.
	Connected bool
	// Env is the environment that the providers got.
	Env []string
	// Refusal is why a wrapped engine was served nothing.
	Refusal string
	// OtherSetting says that a wrapped engine was served nothing, as Env is in none of an offer's settings.
	OtherSetting bool
	// Unforeseen lists the stubs that the engine asked about.
	Unforeseen []string
	// NotRefreshed counts the reads that were answered from the state.
	NotRefreshed int
	// Faults says why providers could not be started.
	Faults  []string
	Crashes []Crash
}

// A Crash is a provider process that ended by itself.
type Crash struct {
	Program string
	// Status is how it ended, and Trace what it printed from its panic on, if anything.
	Status string
	Trace  []string
}

// ReattachVariable tells an engine of providers that are running already.
const ReattachVariable = "TF_REATTACH_PROVIDERS"

// LogVariables ask for the providers' logs, which only their own engine collects.
var LogVariables = []string{"TF_LOG", "TF_LOG_PROVIDER", "TF_LOG_SDK", "TF_LOG_SDK_PROTO_DATA_DIR"}

type reattachment struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test keeps the engine from ending the process, and from closing its connections.
	Test bool
	Addr struct{ Network, String string }
}

func reattachmentTo(socket string, protocol, pid int) reattachment {
	r := reattachment{Protocol: "grpc", ProtocolVersion: protocol, Pid: pid, Test: true}
	r.Addr.Network, r.Addr.String = "unix", socket
	return r
}

// Absent is the value of [ReattachVariable] for a command that calls no provider.
// It keeps the engine from installing and hashing these.
func Absent(addresses []string) string {
	const noProcess = 1<<31 - 1 // an engine that fails to connect kills the process
	all := map[string]reattachment{}
	for _, address := range addresses {
		all[address] = reattachmentTo(os.DevNull, 5, noProcess)
	}
	text, _ := json.Marshal(all) // strings, numbers and booleans cannot fail
	return string(text)
}
