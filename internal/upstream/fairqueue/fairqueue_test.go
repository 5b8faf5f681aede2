package fairqueue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAFloodOfDistinctKeysLeavesNothingBehind(t *testing.T) {
	const size, places = 100, 10
	q := New[int]()
	var serving []*Ticket[int]
	for i := range 100000 {
		if q.Push(new(Ticket[int]), Key{Tenant: uint64(i)}); q.Waiting() > size {
			q.Shed()
		}
		if i%3 == 0 {
			if serving = append(serving, q.Pop()); len(serving) > places {
				q.Remove(serving[0], false)
				serving = serving[1:]
			}
		}
		if len(q.flows) > size+places {
			t.Fatalf("%d flows", len(q.flows))
		}
	}
}

func TestRandomOperationsAgreeWithAPlainList(t *testing.T) {
	rng, q := rand.New(rand.NewPCG(1, 1)), New[Key]()
	var waiting, serving []*Ticket[Key]
	count := func(list []*Ticket[Key], key Key) (n int) {
		for _, t := range list {
			if t.Value == key {
				n++
			}
		}
		return n
	}
	for range 20000 {
		switch op := rng.IntN(7); {
		case op < 3 && len(waiting) < 40:
			ticket := &Ticket[Key]{Value: Key{rng.Uint64N(4), rng.IntN(2)}}
			q.Push(ticket, ticket.Value)
			waiting = append(waiting, ticket)
		case len(waiting) == 0:
		case op == 3:
			got := q.Pop()
			i := slices.Index(waiting, got)
			for j, other := range waiting {
				a, b := got.Value, other.Value
				if b.Priority > a.Priority || b.Priority == a.Priority && count(serving, b) < count(serving, a) || a == b && j < i {
					t.Fatalf("served %v before %v", a, b)
				}
			}
			waiting, serving = slices.Delete(waiting, i, i+1), append(serving, got)
		case op == 4 && rng.IntN(2) == 0:
			got := q.Shed()
			i := slices.Index(waiting, got)
			for j, other := range waiting {
				a, b := got.Value, other.Value
				if b.Priority < a.Priority || b.Priority == a.Priority && count(waiting, b) > count(waiting, a) || a == b && j > i {
					t.Fatalf("shed %v before %v", a, b)
				}
			}
			waiting = slices.Delete(waiting, i, i+1)
		case op == 4:
			i := rng.IntN(len(waiting))
			q.Remove(waiting[i], false)
			waiting = slices.Delete(waiting, i, i+1)
		case len(serving) > 6:
			i := rng.IntN(len(serving))
			q.Remove(serving[i], false)
			serving = slices.Delete(serving, i, i+1)
		}
		if q.Waiting() != len(waiting) || q.Serving() != len(serving) {
			t.Fatalf("%d waiting and %d in service, want %d and %d", q.Waiting(), q.Serving(), len(waiting), len(serving))
		}
	}
	for _, ticket := range append(waiting, serving...) {
		q.Remove(ticket, false)
	}
	if len(q.flows) != 0 {
		t.Errorf("%d flows are left", len(q.flows))
	}
}
