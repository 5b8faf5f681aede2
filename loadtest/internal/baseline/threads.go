package baseline

import "context"

// maxQueued is above the backlog that the paper's experiment builds up in its 15 minutes.
const maxQueued = 20000

// threading runs the handlers of a queue in order of arrival, a limited number at once, until ctx ends.
//
// The gateway's own pool has a queue for each worker, which would reorder handlers that block for
// seconds. The servers that these models describe have a single queue.
type threading func(ctx context.Context, queue <-chan func(), limit int)

// pooledThreads reuses a fixed set of threads.
func pooledThreads(ctx context.Context, queue <-chan func(), limit int) {
	for range limit {
		go drain(ctx, queue, func(handler func()) { handler() })
	}
}

// freshThreads starts a thread for each handler, and lets it end with the handler.
func freshThreads(ctx context.Context, queue <-chan func(), limit int) {
	running := make(chan struct{}, limit)
	go drain(ctx, queue, func(handler func()) {
		running <- struct{}{}
		go func() {
			handler()
			<-running
		}()
	})
}

func drain(ctx context.Context, queue <-chan func(), run func(handler func())) {
	for ctx.Err() == nil {
		select {
		case handler := <-queue:
			run(handler)
		case <-ctx.Done():
		}
	}
}
