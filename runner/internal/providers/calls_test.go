package providers

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
)

// These tests stand in for the engine, for calls that only the newest make, or only by chance.

func (u *unit) asEngine(use func(socket string)) {
	check(u.service.run(u.Context(), u.session, Step{Verb: Show, Module: u.module()}, func(session engine.Session) error {
		var reattach map[string]struct{ Addr struct{ String string } }
		check(json.Unmarshal([]byte(session.Env["TF_REATTACH_PROVIDERS"]), &reattach))
		use(reattach["example.com/test/probe"].Addr.String)
		return nil
	}))
}

// connect returns a function that makes a call on one connection, and gathers its answers.
func (u *unit) connect(socket string) func(method string, request ...[]byte) [][]byte {
	connection := must(grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials())))
	u.Cleanup(func() { connection.Close() })
	return func(method string, request ...[]byte) (answers [][]byte) {
		stream := must(connection.NewStream(u.Context(), &grpc.StreamDesc{ServerStreams: true}, "/tfplugin6.Provider/"+method, grpc.ForceCodec(bytesCodec{})))
		check(stream.SendMsg(slices.Concat(request...)))
		for {
			var answer []byte
			err := stream.RecvMsg(&answer)
			if errors.Is(err, io.EOF) {
				return answers
			}
			check(err)
			answers = append(answers, answer)
		}
	}
}

func TestStream(t *testing.T) {
	t.Parallel()
	u := newMachine(t, "tofu").unit(thing)
	u.asEngine(func(socket string) {
		events := u.connect(socket)("InvokeAction")
		if len(events) != 3 || string(proxy.Value(proxy.Value(events[1], 1), 1)) != "second event" {
			t.Errorf("events %q", events)
		}
	})
}

func TestConnectionThatWasTakenForAnEarlierPhaseGoesOn(t *testing.T) {
	t.Parallel()
	u := newMachine(t, "tofu").unit(thing)
	encode := func(value cty.Value) []byte { return field(1, must(msgpack.Marshal(value, value.Type()))) }
	none := cty.NullVal(cty.String)
	config := field(2, encode(cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal("twin"), "token": none})))
	planned := field(3, encode(cty.ObjectVal(map[string]cty.Value{"do": none, "seen": none})))
	u.asEngine(func(socket string) {
		first, second := u.connect(socket), u.connect(socket)
		first("ConfigureProvider", config)
		first("ReadResource")
		second("ConfigureProvider", config)
		u.contains(string(first("ApplyResourceChange", planned)[0]), "twin")
	})
	u.counts(4, 1)
}
