package proxy

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math"
	"net"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// A launcher starts providers as an engine does, by the handshake of HashiCorp's go-plugin.
type launcher struct {
	// sockets is a folder that only the user can enter.
	sockets string
	// identity is the TLS certificate by which a provider knows its one client.
	identity tls.Certificate
	// open is the parent of every process's context, and stopAll ends it.
	open    context.Context
	stopAll context.CancelFunc
	running sync.WaitGroup

	mutex sync.Mutex
	// prestarted has the processes that wait to be taken, by provider address.
	// An entry is nil once a process of that provider has been taken.
	prestarted map[string]*process
}

// longestSocketFolder leaves room for a name in the 104 bytes of a socket's path.
const longestSocketFolder = 50

func newLauncher() (*launcher, error) {
	identity, err := newIdentity()
	if err != nil {
		return nil, err
	}
	parent := os.TempDir()
	if len(parent) > longestSocketFolder || !path.IsAbs(parent) {
		parent = "/tmp"
	}
	l := &launcher{identity: identity, prestarted: map[string]*process{}}
	l.open, l.stopAll = context.WithCancel(context.Background())
	l.sockets, err = os.MkdirTemp(parent, "stackrun-")
	return l, err
}

// close returns when all processes have ended.
func (l *launcher) close() {
	l.stopAll()
	l.running.Wait()
	os.RemoveAll(l.sockets)
}

// prestart starts a process for each provider that has had none yet.
func (l *launcher) prestart(launches []Launch) (started []*process) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, launch := range launches {
		if _, seen := l.prestarted[launch.Package.Address]; !seen {
			p := l.start(launch)
			l.prestarted[launch.Package.Address], started = p, append(started, p)
		}
	}
	return started
}

// take returns the provider's prestarted process, or else a new one.
func (l *launcher) take(launch Launch) *process {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	p := l.prestarted[launch.Package.Address]
	l.prestarted[launch.Package.Address] = nil
	if p == nil || p.hasEnded() {
		return l.start(launch)
	}
	return p
}

func newIdentity() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true, IsCA: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}, err
}

func (l *launcher) environ(launch Launch) []string {
	name := strings.ToUpper(strings.ReplaceAll(path.Base(launch.Package.Address), "-", "_"))
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.identity.Certificate[0]})
	return slices.Concat(launch.Env, fewerCollections(launch), []string{
		"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		"PLUGIN_PROTOCOL_VERSIONS=5,6",
		"PLUGIN_MIN_PORT=10000",
		"PLUGIN_MAX_PORT=25000",
		"PLUGIN_CLIENT_CERT=" + string(certificate),
		"PLUGIN_UNIX_SOCKET_DIR=" + l.sockets,
		// A provider logs everything unless told otherwise, for its engine to discard.
		"TF_LOG_SDK=off",
		"TF_LOG_PROVIDER_" + name + "=off",
	})
}

// largeProgram is a size that only the providers of whole clouds reach. Those that exist to run
// a user's programs, which would inherit the setting, are far smaller.
const largeProgram = 100 << 20

// fewerCollections spares a large provider a seventh of its work, unless the user has tuned the collector.
func fewerCollections(launch Launch) []string {
	if info, err := os.Stat(launch.Package.Program); TunesCollector(launch.Env) || err != nil || info.Size() < largeProgram {
		return nil
	}
	return []string{"GOGC=400"}
}

// TunesCollector reports whether an environment says how Go programs are to collect garbage.
func TunesCollector(env []string) bool { return lookup(env, "GOGC")+lookup(env, "GOMEMLIMIT") != "" }

// dial connects to a provider by its first line: "1|protocol|network|address|grpc|certificate".
func (l *launcher) dial(line string) (protocol int, connection *grpc.ClientConn, err error) {
	parts := strings.Split(strings.TrimSpace(line), "|")
	if len(parts) < 5 || parts[0] != "1" || parts[1] != "5" && parts[1] != "6" || parts[2] != "unix" || parts[4] != "grpc" {
		return 0, nil, fmt.Errorf("it does not greet as a provider of protocol 5 or 6 does, but with %.80q", line)
	}
	protocol, _ = strconv.Atoi(parts[1])
	security := insecure.NewCredentials()
	if len(parts) > 5 && parts[5] != "" {
		encoded, err := base64.RawStdEncoding.DecodeString(parts[5])
		if err != nil {
			return 0, nil, err
		}
		certificate, err := x509.ParseCertificate(encoded)
		if err != nil {
			return 0, nil, err
		}
		trusted := x509.NewCertPool()
		trusted.AddCert(certificate)
		security = credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{l.identity}, RootCAs: trusted, ServerName: "localhost"})
	}
	// The path stays out of the target, which is read as a URL: TMPDIR may have "#", "?" or "%".
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", parts[3])
	}
	connection, err = grpc.NewClient("passthrough:///localhost", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(security), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32), grpc.MaxCallSendMsgSize(math.MaxInt32)))
	return protocol, connection, err
}
