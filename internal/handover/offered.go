package handover

import (
	"encoding/json"
	"os"
	"slices"
)

// Offered reports whether a predecessor has passed this process a socket that is bound to address.
// It can tell only before Inherit.
func Offered(address string) bool {
	var keys []string
	return json.Unmarshal([]byte(os.Getenv(variable)), &keys) == nil && slices.Contains(keys, address)
}
