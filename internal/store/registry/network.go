package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/multimage-build/multimage/internal/fault"
	"github.com/multimage-build/multimage/internal/sys/lists"
	"github.com/multimage-build/multimage/internal/sys/paths"
	"github.com/multimage-build/multimage/internal/sys/proc"
	"github.com/multimage-build/multimage/internal/text"
)

// newTransport returns the network, through the proxies that o.Env names.
func (o Options) newTransport(settings *tls.Config) http.RoundTripper {
	if o.Transport != nil {
		return o.Transport
	}
	dialer := net.Dialer{Timeout: o.Patience.Silence / 2} // a filtered port counts as closed, not as silent
	return &http.Transport{
		Proxy:                  o.proxyFor,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            dialer.DialContext,
		TLSClientConfig:        settings,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		MaxIdleConnsPerHost:    maxRequests,
		IdleConnTimeout:        90 * time.Second,
		WriteBufferSize:        64 << 10,
		DisableCompression:     true,
	}
}

// tlsSettings trusts the system's certificates, and those that Docker and Podman
// keep for the host: *.crt to trust, *.cert and *.key to present.
func (o Options) tlsSettings(host string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: o.systemRoots()}
	for _, path := range filesIn(o.CertDirs, host) {
		if err := addCertificate(settings, path); err != nil {
			return nil, fault.Usage.Errorf("%s: %w", path, err).Hintf("it must be a readable PEM file")
		}
	}
	return settings, nil
}

// Where Linux distributions keep the certificates that they trust.
var (
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/tls/cacert.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	}
	systemCertDirs = []string{"/etc/ssl/certs", "/etc/pki/tls/certs"}
)

// systemRoots follows SSL_CERT_FILE and SSL_CERT_DIR in o.Env. On Linux,
// x509.SystemCertPool would follow those of the process.
func (o Options) systemRoots() *x509.CertPool {
	pool := x509.NewCertPool()
	var files, dirs []string
	if runtime.GOOS == "linux" {
		files, dirs = systemBundles, systemCertDirs
	} else if system, err := x509.SystemCertPool(); err == nil {
		pool = system
	}
	if file := proc.Getenv(o.Env, "SSL_CERT_FILE"); file != "" {
		files = []string{paths.From(o.Dir, file)}
	}
	if list := proc.Getenv(o.Env, "SSL_CERT_DIR"); list != "" {
		dirs = lists.Map(filepath.SplitList(list), func(dir string) string { return paths.From(o.Dir, dir) })
	}
	seen := map[string]bool{} // most of these files are links to one another
	for _, file := range append(filesIn(dirs, ""), files...) {
		if pem, err := os.ReadFile(file); err == nil && !seen[string(pem)] {
			seen[string(pem)] = true
			pool.AppendCertsFromPEM(text.Decode(pem))
		}
	}
	return pool
}

// filesIn lists what is in the folder called sub in each of dirs.
func filesIn(dirs []string, sub string) (files []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(filepath.Join(dir, sub))
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, sub, entry.Name()))
		}
	}
	return files
}

func addCertificate(settings *tls.Config, path string) error {
	switch filepath.Ext(path) {
	case ".crt":
		pem, err := os.ReadFile(path)
		if err == nil && !settings.RootCAs.AppendCertsFromPEM(text.Decode(pem)) {
			err = errors.New("it holds no certificate")
		}
		return err
	case ".cert":
		pair, err := tls.LoadX509KeyPair(path, strings.TrimSuffix(path, ".cert")+".key")
		settings.Certificates = append(settings.Certificates, pair)
		return err
	}
	return nil
}

func (h *host) certificateError(target string, err error) error {
	failed, dir := fault.Failed.Errorf("%s: %w", target, err), "~/.docker/certs.d/"+h.name
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return failed.Hintf("for a private CA, save its certificate as %s/ca.crt, or name it in SSL_CERT_FILE", dir)
	}
	if _, ours := errors.AsType[*tls.CertificateVerificationError](err); ours {
		return failed.Hintf("check the host's name and this machine's clock, or have the registry's certificate renewed")
	}
	return failed.Hintf("the registry wants a client certificate: save one that it accepts as %s/client.cert and client.key", dir)
}

// isTLSRefusal reports whether one side did not accept the other's certificate.
func isTLSRefusal(err error) bool {
	_, ours := errors.AsType[*tls.CertificateVerificationError](err)
	op, theirs := errors.AsType[*net.OpError](err)
	return ours || theirs && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate")
}
