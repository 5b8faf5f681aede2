package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

func within[T cmp.Ordered](flag string, value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("--%s is %v; it must be from %v to %v", flag, value, low, high)
	}
	return nil
}

func among(flag string, chosen, known []string) error {
	if len(chosen) == 0 {
		return fmt.Errorf("--%s is empty; choose from %s", flag, strings.Join(known, ", "))
	}
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--%s has %q; choose from %s", flag, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// wholeSeconds is for the times that wrk and JMeter take in seconds.
func wholeSeconds(flag string, value, low, high time.Duration) error {
	if value%time.Second != 0 {
		return fmt.Errorf("--%s is %s; it must be whole seconds", flag, value)
	}
	return within(flag, value, low, high)
}

// loopback keeps the test servers, which have no protection, off the network.
func loopback(flag, address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("--%s is %q; it must be a loopback address and port, such as 127.0.0.1:8080", flag, address)
	}
	return nil
}
