package web

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func writeFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func selfSigned(t *testing.T) (certPEM, keyPEM []byte) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	key := must(x509.MarshalPKCS8PrivateKey(private))(t)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestCertificateFollowsItsFiles(t *testing.T) {
	folder := t.TempDir()
	write := func(name string, data []byte) string { return writeFile(t, filepath.Join(folder, name), data) }
	oldCert, oldKey := selfSigned(t)
	newCert, newKey := selfSigned(t)
	settings := Settings{Address: "127.0.0.1:0", TLSCert: write("cert", oldCert), TLSKey: write("key", newKey)}
	_, err := Listen(&fake{}, settings)
	wantError(t, err, "does not match")

	write("key", oldKey)
	server := serve(t, &fake{}, settings)
	trusting := func(authority []byte) error {
		_, err := must(NewClient(server.URL(), "", write("authority", authority)))(t).Status(t.Context())
		return err
	}
	wantError(t, trusting(newCert), "is not trusted")
	write("cert", newCert)
	if err := trusting(oldCert); err != nil {
		t.Errorf("with the pair half replaced: %v", err)
	}
	write("key", newKey)
	if err := trusting(newCert); err != nil {
		t.Errorf("with the pair replaced: %v", err)
	}

	_, err = must(NewClient(strings.Replace(server.URL(), "https", "http", 1), "", ""))(t).Status(t.Context())
	wantError(t, err, "https://")
	_, err = NewClient(server.URL(), "", settings.TLSKey)
	wantError(t, err, "no PEM certificate")
}
