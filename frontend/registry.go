package frontend

import "sync"

// registry is a set that any goroutine may use. A member cannot leave it while it is being visited.
type registry[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

func (r *registry[T]) add(member T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.members == nil {
		r.members = map[T]struct{}{}
	}
	r.members[member] = struct{}{}
}

func (r *registry[T]) remove(member T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, member)
}

func (r *registry[T]) each(visit func(T)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for member := range r.members {
		visit(member)
	}
}
