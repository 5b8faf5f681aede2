// Package fairqueue orders the requests that wait for a backend: by priority, and then in favour of
// the tenant that has the fewest requests in service. Its memory follows the requests that it knows,
// not the tenants that it has seen. The caller serialises all calls.
package fairqueue

import "container/heap"

// Key names a flow: the requests of one tenant at one priority.
type Key struct {
	Tenant   uint64
	Priority int
}

// Ticket is one request, waiting or in service. The zero value is neither.
type Ticket[T any] struct {
	Value T

	flow       *flow[T]
	prev, next *Ticket[T]
	arrival    uint64 // 0 if it never waited
	waiting    bool
}

// Waiting reports whether the ticket is in the queue.
func (t *Ticket[T]) Waiting() bool { return t.waiting }

// When a flow's clients give up sooner than its line moves, each is served just as it leaves, and
// all the work is lost. So a flow that has wasted enough serves its newest request first, until its
// line is empty. The score climbs while more than one in five is wasted.
const (
	wasteCost  = 4
	wasteLimit = 8 * wasteCost
)

type flow[T any] struct {
	key              Key
	oldest, newest   *Ticket[T]
	waiting, serving int
	turn             uint64
	waste            int
	place            [2]int // in each of the two heaps
}

// Queue holds the flows that have a request waiting or in service.
type Queue[T any] struct {
	flows            map[Key]*flow[T]
	heaps            [2]flowHeap[T]
	waiting, serving int
	clock            uint64
}

// The orders of the heaps, which hold the flows that have a request waiting.
const (
	nextToServe = iota
	nextToLose
)

// New returns an empty queue.
func New[T any]() *Queue[T] {
	return &Queue[T]{flows: map[Key]*flow[T]{}, heaps: [2]flowHeap[T]{{order: nextToServe}, {order: nextToLose}}}
}

// Waiting returns the number of tickets in the queue.
func (q *Queue[T]) Waiting() int { return q.waiting }

// Serving returns the number of tickets in service.
func (q *Queue[T]) Serving() int { return q.serving }

func (q *Queue[T]) flow(key Key) *flow[T] {
	f := q.flows[key]
	if f == nil {
		f = &flow[T]{key: key}
		q.flows[key] = f
	}
	return f
}

// Admit puts a ticket in service without its having waited.
func (q *Queue[T]) Admit(t *Ticket[T], key Key) {
	t.flow = q.flow(key)
	t.flow.serving++
	q.serving++
	q.reorder(t.flow)
}

// Push has a ticket wait.
func (q *Queue[T]) Push(t *Ticket[T], key Key) {
	f := q.flow(key)
	q.clock++
	t.flow, t.prev, t.arrival, t.waiting = f, f.newest, q.clock, true
	f.newest = t
	f.waiting++
	q.waiting++
	if t.prev != nil {
		t.prev.next = t
		q.reorder(f)
		return
	}
	f.oldest, f.turn = t, q.clock
	for i := range q.heaps {
		heap.Push(&q.heaps[i], f)
	}
}

// Pop puts the next ticket in service. Some ticket must be waiting.
func (q *Queue[T]) Pop() *Ticket[T] {
	f := q.heaps[nextToServe].flows[0]
	t := f.oldest
	if f.waste >= wasteLimit {
		t = f.newest
	}
	q.clock++
	f.turn = q.clock
	f.serving++
	q.serving++
	q.unlink(t)
	return t
}

// Shed removes the ticket that loses when the queue is full: the newest of the longest flow at the
// lowest priority. Some ticket must be waiting.
func (q *Queue[T]) Shed() *Ticket[T] {
	t := q.heaps[nextToLose].flows[0].newest
	q.Remove(t, false)
	return t
}

// Remove takes a ticket out of the queue or out of service, if it is in either. wasted says that its
// client left during the service.
func (q *Queue[T]) Remove(t *Ticket[T], wasted bool) {
	f := t.flow
	switch {
	case f == nil:
		return
	case t.waiting:
		q.unlink(t)
	default:
		f.serving--
		q.serving--
		if t.arrival != 0 && f.waiting > 0 && f.waste < wasteLimit {
			if wasted {
				f.waste += wasteCost
			} else {
				f.waste = max(f.waste-1, 0)
			}
		}
		q.reorder(f)
	}
	t.flow, t.arrival = nil, 0
	if f.waiting == 0 && f.serving == 0 {
		delete(q.flows, f.key)
	}
}

func (q *Queue[T]) unlink(t *Ticket[T]) {
	f := t.flow
	if t.prev != nil {
		t.prev.next = t.next
	} else {
		f.oldest = t.next
	}
	if t.next != nil {
		t.next.prev = t.prev
	} else {
		f.newest = t.prev
	}
	t.prev, t.next, t.waiting = nil, nil, false
	q.waiting--
	if f.waiting--; f.waiting > 0 {
		q.reorder(f)
		return
	}
	f.waste = 0
	for i := range q.heaps {
		heap.Remove(&q.heaps[i], f.place[i])
	}
}

func (q *Queue[T]) reorder(f *flow[T]) {
	if f.waiting > 0 {
		for i := range q.heaps {
			heap.Fix(&q.heaps[i], f.place[i])
		}
	}
}

type flowHeap[T any] struct {
	order int
	flows []*flow[T]
}

func (h *flowHeap[T]) Len() int { return len(h.flows) }

func (h *flowHeap[T]) Less(i, j int) bool {
	a, b := h.flows[i], h.flows[j]
	switch serve := h.order == nextToServe; {
	case a.key.Priority != b.key.Priority:
		return a.key.Priority > b.key.Priority == serve
	case serve && a.serving != b.serving:
		return a.serving < b.serving
	case serve:
		return a.turn < b.turn
	case a.waiting != b.waiting:
		return a.waiting > b.waiting
	}
	return a.newest.arrival > b.newest.arrival
}

func (h *flowHeap[T]) Swap(i, j int) {
	h.flows[i], h.flows[j] = h.flows[j], h.flows[i]
	h.flows[i].place[h.order], h.flows[j].place[h.order] = i, j
}

func (h *flowHeap[T]) Push(item any) {
	f := item.(*flow[T])
	f.place[h.order] = len(h.flows)
	h.flows = append(h.flows, f)
}

func (h *flowHeap[T]) Pop() any {
	last := len(h.flows) - 1
	f := h.flows[last]
	h.flows[last], h.flows = nil, h.flows[:last]
	return f
}
