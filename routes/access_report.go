package routes

import (
	"fmt"
	"slices"
	"strings"

	"tandem/internal/config"
)

// accessRows describes the settings for explain.
func accessRows(route *config.Route) []string {
	var ranges []string
	for _, r := range route.AllowFrom {
		ranges = append(ranges, r.String())
	}
	lines := appendRow(nil, "allowFrom", ranges)
	a := route.Auth
	if a == nil {
		return lines
	}
	if a.APIKey != nil {
		lines = append(lines, row("auth.apiKey", "a consumer's key in "+places(a.APIKey.Places)))
	}
	if a.Basic != nil {
		lines = append(lines, row("auth.basic", fmt.Sprintf("a user's password; users: %d", len(a.Basic.Accounts))))
	}
	if a.JWT != nil {
		lines = appendRow(lines, "auth.jwt", tokenRules(a.JWT))
	}
	if f := a.Forward; f != nil {
		lines = append(lines, row("auth.forward", fmt.Sprintf("asks %s%s, timeout %s; taken here to allow the request", f.Backend.Name, f.Path.Redacted(), duration(f.Timeout))))
	}
	lines = appendRow(lines, "auth.groups", texts(a.Groups))
	var options []string
	if !a.Required {
		options = append(options, "not required")
	}
	if a.HideCredentials {
		options = append(options, "credentials are hidden from the upstream")
	}
	return appendRow(lines, "auth", options)
}

func places(p config.Places) string {
	var all []string
	for i, names := range [...][]string{p.Header, p.Query, p.Cookie} {
		for _, name := range names {
			all = append(all, [...]string{"header ", "query ", "cookie "}[i]+name)
		}
	}
	return strings.Join(all, " or ")
}

func tokenRules(j *config.JWT) []string {
	source := "a fetched key (taken on trust here)"
	if j.Secret != nil {
		source = "the secret"
	} else if j.PublicKey != nil {
		source = "publicKey"
	}
	rules := []string{"a token in " + places(j.Places), "signed by " + source + " with " + strings.Join(j.Algorithms, " ")}
	if j.Issuer.Value != "" {
		rules = append(rules, "issuer "+j.Issuer.Redacted())
	}
	if len(j.Audiences) > 0 {
		rules = append(rules, "audience "+strings.Join(texts(j.Audiences), " or "))
	}
	if len(j.Demands) > 0 {
		claims := slices.Clone(j.Claims)
		for i := range claims {
			claims[i].Value = claims[i].Redacted()
		}
		rules = append(rules, "claims "+string(claims.Bytes()))
	}
	return rules
}
