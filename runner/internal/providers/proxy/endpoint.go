package proxy

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// An endpoint is the socket of one provider, for one engine process.
type endpoint struct {
	net.Listener
	offer    Offer
	launcher *launcher
	server   *grpc.Server

	// These are settled by the first connection, before any call.
	launch       Launch
	refusal      error
	otherSetting bool

	mutex sync.Mutex
	// shared serves all connections that have not been configured.
	shared      *process
	processes   []*process
	connections []*connection
	unforeseen  []string

	notRefreshed atomic.Int64
}

func listen(socket string, offer Offer, l *launcher) (*endpoint, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	e := &endpoint{Listener: listener, offer: offer, launch: offer.Launch, launcher: l}
	e.server = grpc.NewServer(grpc.UnknownServiceHandler(e.handle), grpc.ForceServerCodec(rawCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.MaxSendMsgSize(math.MaxInt32), grpc.WaitForHandlers(true))
	if offer.StartNow && !offer.Wrapped {
		e.sharedProcess()
	}
	go e.server.Serve(e) //nolint:errcheck // The engine reports a socket that does not answer.
	return e, nil
}

// Accept is called by the gRPC server.
func (e *endpoint) Accept() (net.Conn, error) {
	socket, err := e.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: socket, opened: time.Now(), gone: make(chan struct{})}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.offer.Wrapped && len(e.connections) == 0 {
		e.launch.Env, e.refusal = wrappedEnvironment(socket, e.launch)
		e.otherSetting = e.refusal == nil && !slices.Contains(e.offer.Settings, SettingOf(e.launch.Env, e.offer.SettingPrefixes))
	}
	e.connections = append(e.connections, c)
	return c, nil
}

func (e *endpoint) awaitDisconnection() {
	for i := 0; ; i++ {
		e.mutex.Lock()
		connections := e.connections
		e.mutex.Unlock()
		if i == len(connections) {
			return
		}
		<-connections[i].gone
	}
}

// close ends the processes, and adds what has happened to the report.
func (e *endpoint) close(report *Report) {
	e.server.Stop()
	e.Close() // the listener, in case that Serve has not begun
	for _, p := range e.processes {
		p.cancel()
	}
	for _, p := range e.processes {
		<-p.ended
		if p.crash != nil {
			report.Crashes = append(report.Crashes, *p.crash)
		}
		if p.fault != nil && !errors.Is(p.fault, context.Canceled) {
			report.Faults = append(report.Faults, p.launch.Package.Address+": "+p.fault.Error())
		}
	}
	report.Unforeseen = append(report.Unforeseen, slices.Compact(slices.Sorted(slices.Values(e.unforeseen)))...)
	report.NotRefreshed += int(e.notRefreshed.Load())
	if len(e.connections) > 0 {
		report.Connected, report.Env = true, e.launch.Env
	}
	report.OtherSetting = report.OtherSetting || e.otherSetting
	if e.refusal != nil {
		report.Refusal = e.refusal.Error()
	}
}

func (e *endpoint) handle(_ any, stream grpc.ServerStream) error {
	full, _ := grpc.MethodFromServerStream(stream)
	switch {
	case full == "/plugin.GRPCBroker/StartStream":
		// No provider uses it, but without an open stream the engine would drop an idle connection.
		<-stream.Context().Done()
		return nil
	case !strings.HasPrefix(full, "/tfplugin"):
		return status.Error(codes.Unimplemented, full)
	case e.refusal != nil || e.otherSetting:
		return status.Error(codes.FailedPrecondition, "stackrun's provider proxy cannot serve this engine")
	}
	var request []byte
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, described := path.Base(full), e.offer.Description
	switch {
	case e.offer.AsksProvider:
	case method == schemaMethod(described.Protocol):
		return stream.SendMsg(&described.Schema)
	case method == identitiesMethod && described.HasIdentities:
		return stream.SendMsg(&described.Identities)
	case method == identitiesMethod:
		return status.Error(codes.Unimplemented, full)
	}
	if err := e.refuseStub(method, request); err != nil {
		return err
	}
	if method == readMethod && len(e.offer.RefreshOnly) > 0 {
		if response, answered := answerFromState(request, e.offer.RefreshOnly); answered {
			e.notRefreshed.Add(1)
			return stream.SendMsg(&response)
		}
	}
	from, _ := peer.FromContext(stream.Context())
	p, done, err := e.route(stream.Context(), from.Addr.(address).connection, call{method, request})
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	if p == nil {
		return stream.SendMsg(new([]byte))
	}
	defer done()
	err = relay(stream, p, full, request)
	if status.Code(err) == codes.Unavailable {
		// If it has crashed, its trace is to be complete before the engine ends.
		select {
		case <-p.ended:
		case <-time.After(stopLimit):
		}
	}
	return err
}

// refuseStub keeps a value from being read by a schema that is not its own.
// Every call about a type has its name in the first field.
func (e *endpoint) refuseStub(method string, request []byte) error {
	name := string(Value(request, 1))
	if _, isStub := slices.BinarySearch(e.offer.Stubs, name); !isStub || method == "CallFunction" {
		return nil
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.unforeseen = append(e.unforeseen, name)
	return status.Errorf(codes.FailedPrecondition, "stackrun's provider proxy did not foresee the type %s", name)
}

// relay passes a call on, with any number of messages each way.
func relay(in grpc.ServerStream, p *process, method string, first []byte) error {
	out, err := p.connection.NewStream(in.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// An error in sending also fails RecvMsg below, which returns it.
		for request := first; out.SendMsg(&request) == nil; {
			if err := in.RecvMsg(&request); err != nil {
				_ = out.CloseSend()
				return
			}
		}
	}()
	for {
		var answer []byte
		if err := out.RecvMsg(&answer); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := in.SendMsg(&answer); err != nil {
			return err
		}
	}
}
