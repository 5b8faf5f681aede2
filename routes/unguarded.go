package routes

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"tandem/internal/config"
)

// maxOverlapTests keeps the check quick on a huge table, at the price of a missed warning.
const maxOverlapTests = 200_000

// unguarded warns of the routes that open a hole in a protected one. A regex goes before every
// path, however long, so one that was written for other requests may take some of a protected
// prefix.
func (t *Table) unguarded() (warnings config.Problems) {
	guarded := slices.DeleteFunc(slices.Clone(t.rules), func(r *rule) bool {
		return r.kind != prefix || r.config.Auth == nil || !r.config.Auth.Required
	})
	tests := 0
	for _, open := range t.rules {
		if open.kind != regex || open.config.Auth != nil || len(guarded) == 0 {
			continue
		}
		program := compileProgram(open.text.Value)
		// auth: none is also how a route escapes defaults, so it takes an anchor to show that the hole is meant.
		if open.config.Open && program.StartCond()&syntax.EmptyBeginText != 0 {
			continue
		}
		for _, r := range guarded {
			if tests++; tests > maxOverlapTests {
				return warnings
			}
			if open.mayMeet(r) && reachesUnder(program, r.key, r.extent) {
				warnings = append(warnings, config.Problem{Pos: open.text.Pos, Warning: true, Message: fmt.Sprintf(
					"this regex has no auth, and takes requests under %s from the route at %s:%d, which has; regexes go before every path, so narrow it, give it auth, or if that is meant, start it with ^ and write auth: none",
					r.text.Redacted(), r.config.Pos.File, r.config.Pos.Line)})
				break
			}
		}
	}
	return warnings
}

// mayMeet reports whether r could win a request that other allows too, paths aside.
func (r *rule) mayMeet(other *rule) bool {
	a, b := r.config, other.config
	return (len(b.Listeners) == 0 || slices.ContainsFunc(b.Listeners, r.allowsListener)) &&
		(len(b.Methods) == 0 || slices.ContainsFunc(b.Methods, r.allowsMethod) || slices.ContainsFunc(a.Methods, other.allowsMethod)) &&
		slices.ContainsFunc(hostPatterns(a), func(own string) bool {
			return slices.ContainsFunc(hostPatterns(b), func(theirs string) bool { return noVaguer(own, theirs) })
		})
}

func hostPatterns(route *config.Route) []string {
	if len(route.Hosts) == 0 {
		return []string{"*"}
	}
	patterns := make([]string, len(route.Hosts))
	for i, host := range route.Hosts {
		patterns[i] = host.Value
	}
	return patterns
}

// noVaguer reports whether other matches every host that pattern does. Where it is the other way
// round, the more specific host wins whatever the paths are.
func noVaguer(pattern, other string) bool {
	suffix, wild := strings.CutPrefix(other, "*")
	return pattern == other || wild && strings.HasSuffix(pattern, suffix)
}

func compileProgram(expression string) *syntax.Prog {
	tree, _ := syntax.Parse(expression, syntax.Perl) // regexp has done both to it without error
	program, _ := syntax.Compile(tree.Simplify())
	return program
}

// reachesUnder reports whether a regex matches the path key or any below it.
func reachesUnder(program *syntax.Prog, key string, rest extent) bool {
	if rest == anything {
		return matchesAfter(program, key, true)
	}
	return matchesAfter(program, key, false) || matchesAfter(program, key+"/", true)
}

// matchesAfter runs the program over start, which is ASCII as all normal forms are. If open, any
// text may follow; then it errs towards a match where that hangs on a word boundary or an end.
func matchesAfter(program *syntax.Prog, start string, open bool) bool {
	type thread struct{ pc, at int }
	var pending []thread
	seen := map[thread]bool{}
	push := func(pc uint32, at int) {
		if t := (thread{int(pc), at}); !seen[t] {
			seen[t], pending = true, append(pending, t)
		}
	}
	for at := range len(start) + 1 { // a regex without ^ may begin anywhere
		push(uint32(program.Start), at)
	}
	runeAt := func(i int) rune {
		if i < 0 || i >= len(start) {
			return -1
		}
		return rune(start[i])
	}
	for len(pending) > 0 {
		t := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		free := open && t.at == len(start)
		switch step := &program.Inst[t.pc]; step.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			push(step.Out, t.at)
			push(step.Arg, t.at)
		case syntax.InstCapture, syntax.InstNop:
			push(step.Out, t.at)
		case syntax.InstEmptyWidth:
			begins := syntax.EmptyOp(step.Arg)&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0
			if free && !begins || step.MatchEmptyWidth(runeAt(t.at-1), runeAt(t.at)) {
				push(step.Out, t.at)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if free {
				push(step.Out, t.at)
			} else if t.at < len(start) && step.MatchRune(runeAt(t.at)) {
				push(step.Out, t.at+1)
			}
		}
	}
	return false
}
