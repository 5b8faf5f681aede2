package proxies

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Roster is which of the chosen proxies can be run.
type Roster struct {
	Programs []Program         `json:"-"`
	Versions map[string]string `json:"versions"`
	Missing  map[string]string `json:"missing,omitempty"` // how to install each
}

// Names lists the kinds' names.
func Names(kinds []Kind) []string {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	return names
}

// Named returns the kinds whose names are listed, in their own order.
func Named(kinds []Kind, names []string) []Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return !slices.Contains(names, k.Name) })
}

// Muster locates the kinds. If one is the gateway and gateway is empty, it builds that into scratch.
func Muster(ctx context.Context, kinds []Kind, gateway, scratch string, progress io.Writer) (Roster, error) {
	r := Roster{Versions: map[string]string{}, Missing: map[string]string{}}
	if slices.ContainsFunc(kinds, func(k Kind) bool { return k.Model != "" }) {
		var err error
		if gateway, err = GatewayBinary(ctx, gateway, scratch); err != nil {
			return r, err
		}
	}
	for _, kind := range kinds {
		program, err := kind.Locate(gateway)
		if err != nil {
			r.Missing[kind.Name] = err.Error()
			fmt.Fprintf(progress, "leaving out %s: %v\n", kind.Name, err)
			continue
		}
		if kind.Model == "" && !kind.Relay && !kind.Composer {
			r.Versions[kind.Name] = program.Version(ctx)
		}
		r.Programs = append(r.Programs, program)
	}
	if len(r.Programs) == 0 {
		return r, errors.New("none of " + strings.Join(Names(kinds), ", ") + " is installed; --only chooses others")
	}
	return r, nil
}

// Describe returns the lines for a report: the peers' versions, and those that are missing.
func (r Roster) Describe() (facts, problems []string) {
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, name+" "+r.Versions[name])
	}
	if len(versions) > 0 {
		facts = []string{strings.Join(versions, ", ")}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Missing)) {
		problems = append(problems, fmt.Sprintf("%s was not measured: %s", name, r.Missing[name]))
	}
	return facts, problems
}
