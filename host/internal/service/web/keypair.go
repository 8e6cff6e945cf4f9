package web

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"os"
	"sync"

	"maintd/host/internal/base/fault"
)

// keyPair is a TLS certificate that follows its files. Reading two small files
// costs little beside a handshake, and unlike their times, contents cannot mislead.
type keyPair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte
	certificate     *tls.Certificate
	lastProblem     string
}

func loadKeyPair(certFile, keyFile string, log *slog.Logger) (*keyPair, error) {
	pair := &keyPair{certFile: certFile, keyFile: keyFile, log: log}
	if err := pair.refresh(); err != nil {
		return nil, fault.Usagef("cannot use tls_cert %s with tls_key %s: %w; give a PEM certificate and its unencrypted PEM key", certFile, keyFile, err)
	}
	return pair, nil
}

func (p *keyPair) refresh() error {
	certPEM, err := os.ReadFile(p.certFile)
	if err != nil {
		return err
	}
	keyPEM, err := os.ReadFile(p.keyFile)
	if err != nil {
		return err
	}
	if p.certificate != nil && bytes.Equal(certPEM, p.certPEM) && bytes.Equal(keyPEM, p.keyPEM) {
		return nil
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return err
	}
	p.certPEM, p.keyPEM, p.certificate = certPEM, keyPEM, &certificate
	return nil
}

// current keeps the last good pair while the files are broken or half replaced.
func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.refresh(); err == nil {
		p.lastProblem = ""
	} else if err.Error() != p.lastProblem {
		p.lastProblem = err.Error()
		p.log.Warn("the changed TLS files cannot be used; the old certificate stays", "tls_cert", p.certFile, "error", err)
	}
	return p.certificate, nil
}
