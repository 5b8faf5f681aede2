package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"
)

// testCA is a certificate authority that lasts for one test.
type testCA struct {
	t *testing.T
	// file is the path of its certificate, which pool holds.
	file string
	pool *x509.CertPool
	own  *testCert
}

// testCert is a certificate with its key: as files, as their text, and for crypto/tls.
type testCert struct {
	certFile, keyFile string
	certPEM, keyPEM   string
	pair              tls.Certificate
}

func newTestCA(t *testing.T) *testCA {
	t.Helper()
	ca := &testCA{t: t, pool: x509.NewCertPool()}
	ca.own = ca.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	ca.file = ca.own.certFile
	ca.pool.AddCert(ca.own.pair.Leaf)
	return ca
}

// issue makes a certificate, good for a server and for a client, for these names and addresses.
// The first is also its common name. With none, it is for localhost and 127.0.0.1.
func (ca *testCA) issue(names ...string) *testCert {
	ca.t.Helper()
	return ca.sign(certTemplate(names...), nil)
}

func certTemplate(names ...string) *x509.Certificate {
	if len(names) == 0 {
		names = []string{"localhost", "127.0.0.1"}
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// sign makes a certificate from template. Without dates it is valid for 90 days; a nil key is a new ECDSA one.
func (ca *testCA) sign(template *x509.Certificate, key crypto.Signer) *testCert {
	t := ca.t
	t.Helper()
	var err error
	if key == nil {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
	}
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 90)
	}
	issuer, issuerKey := template, crypto.PrivateKey(key)
	if ca.own != nil {
		issuer, issuerKey = ca.own.pair.Leaf, ca.own.pair.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	c := &testCert{
		certPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		keyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
	dir := t.TempDir()
	c.certFile, c.keyFile = writeFile(t, dir, "tls.crt", c.certPEM), writeFile(t, dir, "tls.key", c.keyPEM)
	c.pair, err = tls.X509KeyPair([]byte(c.certPEM), []byte(c.keyPEM))
	must(t, err)
	return c
}

// yaml gives the keys that name the files: "cert: …, key: …".
func (c *testCert) yaml() string { return fmt.Sprintf("cert: %q, key: %q", c.certFile, c.keyFile) }

// clientTLS is for a client that trusts the CA, and presents own if that is given.
func (ca *testCA) clientTLS(own ...*testCert) *tls.Config {
	settings := &tls.Config{RootCAs: ca.pool, ServerName: "localhost"}
	for _, c := range own {
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.pair, nil }
	}
	return settings
}

// serverTLS is for an upstream that shows this certificate.
func (c *testCert) serverTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}}
}
