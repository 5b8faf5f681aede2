package certs

import (
	"bytes"
	"crypto/tls"
	"strings"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"
)

// AnswerHTTP01 returns the body for a request that is a pending challenge of this process
// (RFC 8555, section 8.3), and nil for any other. Any goroutine may call it.
func AnswerHTTP01(hostname, path []byte) []byte {
	if !bytes.HasPrefix(path, []byte("/.well-known/acme-challenge/")) {
		return nil
	}
	pending, found := certmagic.GetACMEChallenge(strings.ToLower(string(hostname)))
	if !found || pending.Type != acme.ChallengeTypeHTTP01 || pending.HTTP01ResourcePath() != string(path) {
		return nil
	}
	return []byte(pending.KeyAuthorization)
}

// answerTLSALPN01 returns the settings for a handshake that is a pending challenge (RFC 8737), and
// nil for any other. They ask for no client certificate, and offer no protocol that carries requests.
func answerTLSALPN01(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if len(hello.SupportedProtos) != 1 || hello.SupportedProtos[0] != acmez.ACMETLS1Protocol {
		return nil, nil
	}
	pending, found := certmagic.GetACMEChallenge(strings.ToLower(hello.ServerName))
	if !found || pending.Type != acme.ChallengeTypeTLSALPN01 {
		return nil, nil
	}
	proof, err := acmez.TLSALPN01ChallengeCert(pending.Challenge)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{*proof}, NextProtos: []string{acmez.ACMETLS1Protocol},
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	}, nil
}
