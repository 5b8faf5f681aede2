package jwt

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"tandem/internal/config"
)

// maxKeys bounds the signature checks for a token that names no key.
const maxKeys = 100

// keySet never changes.
type keySet struct {
	keys    []key
	fetched bool
	// digest is the same for sets of the same keys.
	digest [sha256.Size]byte
}

// key has an id and an algorithm only if its issuer gave them.
type key struct {
	id, algorithm string
	material      jwt.VerificationKey
}

func newKeySet(keys []key, fetched bool) *keySet {
	lines := make([]string, len(keys))
	for i, k := range keys {
		encoded, isSecret := k.material.([]byte)
		if !isSecret {
			encoded, _ = x509.MarshalPKIXPublicKey(k.material) // it takes whatever CheckSigningKey does
		}
		lines[i] = fmt.Sprintf("%q %q %t %x\n", k.id, k.algorithm, isSecret, encoded)
	}
	slices.Sort(lines)
	return &keySet{keys: keys, fetched: fetched, digest: sha256.Sum256([]byte(strings.Join(lines, "")))}
}

// ownKeys returns the keys that the configuration holds, or nil if they are to be fetched.
func ownKeys(cfg *config.JWT) *keySet {
	var keys []key
	if cfg.Secret != nil {
		keys = append(keys, key{material: []byte(cfg.Secret.Value)})
	}
	for _, public := range cfg.PublicKeys {
		keys = append(keys, key{material: public})
	}
	if keys == nil {
		return nil
	}
	return newKeySet(keys, false)
}

// parseKeySet passes over the keys that it cannot use (RFC 7517, section 5). A secret is one of
// them, for whoever can fetch it can sign with it.
func parseKeySet(document []byte) (*keySet, error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(document, &set) != nil {
		return nil, errors.New("the reply is not a key set")
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the key set has more than the limit of %d keys", maxKeys)
	}
	var keys []key
	for _, written := range set.Keys {
		var k jose.JSONWebKey
		if k.UnmarshalJSON(written) == nil && (k.Use == "" || k.Use == "sig") && config.CheckSigningKey(k.Key) == nil {
			keys = append(keys, key{k.KeyID, k.Algorithm, k.Key})
		}
	}
	if keys == nil {
		return nil, errors.New("the key set has no public signing key")
	}
	return newKeySet(keys, true), nil
}

// fitting returns the keys that may have signed a token, and whether the token named one of them.
func (s *keySet) fitting(id, algorithm string) (keys []jwt.VerificationKey, named bool) {
	for _, k := range s.keys {
		if (id == "" || k.id == "" || k.id == id) && k.suits(algorithm) {
			keys, named = append(keys, k.material), named || id != "" && k.id == id
		}
	}
	return keys, named
}

// suits keeps each key to its own algorithms (RFC 8725, section 3.1).
func (k *key) suits(algorithm string) bool {
	if k.algorithm != "" && k.algorithm != algorithm {
		return false
	}
	switch material := k.material.(type) {
	case []byte:
		return strings.HasPrefix(algorithm, "HS")
	case *rsa.PublicKey:
		return strings.HasPrefix(algorithm, "RS") || strings.HasPrefix(algorithm, "PS")
	case *ecdsa.PublicKey:
		return algorithm == map[string]string{"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}[material.Params().Name]
	case ed25519.PublicKey:
		return algorithm == "EdDSA"
	}
	return false
}
