package providers

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
)

// The probe is a provider of protocol 6, which this test binary becomes when an
// engine or the proxy starts it. It logs its life to $PROBE_LOG. Its variables:
//
//	PROBE_TOKEN      makes the argument "token" optional, which is otherwise required
//	PROBE_DISCREET   if it is "true", makes the argument "do" sensitive, as does a file named "discreet"
//	PROBE_STRICT     refuses all calls until it has been asked for its schema
//	PROBE_EXCLUSIVE  holds a lock from its configuration to its end
//	PROBE_BROKEN     ends before its greeting, if the proxy started it
type probe struct {
	described atomic.Bool
	name      atomic.Pointer[string]
	lock      *flock.Flock
}

var (
	probeConfig = cty.Object(map[string]cty.Type{"name": cty.String, "token": cty.String})
	// A resource's "do" is "crash", "fail" or "wait". "seen" is the provider's name, $PROBE_VALUE and its folder.
	probeResource = cty.Object(map[string]cty.Type{"do": cty.String, "seen": cty.String})
)

type bytesCodec struct{}

func (bytesCodec) Name() string                  { return "proto" }
func (bytesCodec) Marshal(m any) ([]byte, error) { return m.([]byte), nil }
func (bytesCodec) Unmarshal(data []byte, m any) error {
	*m.(*[]byte) = data
	return nil
}

func runProbe() {
	if os.Getenv("PROBE_BROKEN") != "" && os.Getenv("PLUGIN_UNIX_SOCKET_DIR") != "" {
		os.Exit(3)
	}
	logProbe(fmt.Sprint("start ", os.Getpid()))
	logProbe(fmt.Sprint("parent ", os.Getppid()))
	socket := filepath.Join(os.Getenv("PROBE_SOCKETS"), rand.Text()[:10]) // a process id may come again
	listener := must(net.Listen("unix", socket))
	fmt.Printf("1|6|unix|%s|grpc|\n", socket)
	p := &probe{lock: flock.New("exclusive")}
	check(grpc.NewServer(grpc.UnknownServiceHandler(p.handle), grpc.ForceServerCodec(bytesCodec{})).Serve(listener))
}

func logProbe(line string) {
	file := must(os.OpenFile(os.Getenv("PROBE_LOG"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer file.Close()
	must(fmt.Fprintln(file, line))
}

func field(number protowire.Number, parts ...[]byte) []byte {
	var value []byte
	for _, part := range parts {
		value = append(value, part...)
	}
	return appendField(nil, number, value)
}

// one is a field with the number 1, or true.
func one(number protowire.Number) []byte {
	return append(protowire.AppendTag(nil, number, protowire.VarintType), 1)
}

func probeSchema() (schema []byte) {
	const required, optional, computed, sensitive = 4, 5, 6, 7
	attribute := func(name string, kind protowire.Number) []byte {
		flags := one(kind)
		if _, err := os.Stat("discreet"); name == "do" && (err == nil || os.Getenv("PROBE_DISCREET") == "true") {
			flags = append(flags, one(sensitive)...)
		}
		return field(2, field(1, []byte(name)), field(2, []byte(`"string"`)), flags)
	}
	token := attribute("token", required)
	if os.Getenv("PROBE_TOKEN") != "" {
		token = attribute("token", optional)
	}
	schema = field(1, field(2, attribute("name", optional), token))
	for _, name := range []string{"probe_thing", "probe_other"} {
		resource := field(2, one(1), field(2, attribute("do", optional), attribute("seen", computed)))
		schema = append(schema, field(2, field(1, []byte(name)), resource)...)
	}
	schema = append(schema, field(11, field(1, []byte("probe_announce")), field(2, field(1, field(2))))...)
	if os.Getenv("PROBE_STRICT") == "" {
		schema = append(schema, field(6, one(2))...)
	}
	return schema
}

func (p *probe) handle(_ any, stream grpc.ServerStream) error {
	full, _ := grpc.MethodFromServerStream(stream)
	method := path.Base(full)
	if method == "Shutdown" {
		os.Exit(0)
	}
	if !strings.HasPrefix(full, "/tfplugin6.") || method == "GetResourceIdentitySchemas" {
		return status.Error(codes.Unimplemented, full)
	}
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	if method == "InvokeAction" {
		for _, message := range []string{"first event", "second event"} {
			check(stream.SendMsg(field(1, field(1, []byte(message)))))
		}
		return stream.SendMsg(field(2))
	}
	answer, err := p.answer(method, request)
	if err != nil {
		return err
	}
	return stream.SendMsg(answer)
}

func (p *probe) answer(method string, request []byte) ([]byte, error) {
	value := func(number protowire.Number, kind cty.Type) cty.Value {
		return must(msgpack.Unmarshal(proxy.Value(proxy.Value(request, number), 1), kind))
	}
	with := func(resource, seen cty.Value) []byte {
		if !resource.IsNull() {
			resource = cty.ObjectVal(map[string]cty.Value{"do": resource.GetAttr("do"), "seen": seen})
		}
		return field(1, field(1, must(msgpack.Marshal(resource, probeResource))))
	}
	if method == "GetProviderSchema" {
		logProbe("schema")
		p.described.Store(true)
		return probeSchema(), nil
	}
	if os.Getenv("PROBE_STRICT") != "" && !p.described.Load() {
		return nil, errors.New("the schema was not asked for")
	}
	switch method {
	case "ValidateProviderConfig":
		if value(1, probeConfig).GetAttr("token").IsNull() && os.Getenv("PROBE_TOKEN") == "" {
			return nil, errors.New("no token")
		}
	case "ConfigureProvider":
		return nil, p.configure(value(2, probeConfig).GetAttr("name"))
	case "UpgradeResourceState":
		return field(1, field(2, proxy.Value(proxy.Value(request, 3), 1))), nil
	case "ReadResource":
		return field(1, proxy.Value(request, 2)), nil
	case "PlanResourceChange":
		if proposed := value(3, probeResource); !proposed.RawEquals(value(2, probeResource)) {
			return with(proposed, cty.UnknownVal(cty.String)), nil
		}
		return field(1, proxy.Value(request, 2)), nil
	case "ApplyResourceChange":
		planned := value(3, probeResource)
		seen := fmt.Sprint(*p.name.Load(), " ", os.Getenv("PROBE_VALUE"), " ", filepath.Base(must(os.Getwd())))
		return with(planned, cty.StringVal(seen)), probeApply(planned)
	case "StopProvider":
		logProbe("stop")
	}
	return nil, nil
}

func (p *probe) configure(name cty.Value) error {
	text := "default"
	if !name.IsNull() {
		text = name.AsString()
	}
	if !p.name.CompareAndSwap(nil, &text) {
		return errors.New("configured twice")
	}
	if os.Getenv("PROBE_EXCLUSIVE") != "" && !must(p.lock.TryLock()) {
		return errors.New("another process has the lock")
	}
	return nil
}

func probeApply(planned cty.Value) error {
	logProbe("apply")
	if planned.IsNull() || planned.GetAttr("do").IsNull() {
		return nil
	}
	switch planned.GetAttr("do").AsString() {
	case "crash":
		panic("the probe was told to crash")
	case "fail":
		return errors.New("the probe was told to fail")
	case "wait":
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if _, err := os.Stat("go on"); err == nil {
				break
			}
		}
	}
	return nil
}
