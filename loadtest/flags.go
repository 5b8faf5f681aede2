package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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
