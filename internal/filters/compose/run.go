package compose

import (
	"slices"

	"tandem/internal/exchange"
	"tandem/internal/offload"
	"tandem/internal/reactor"
)

// lightBytes is the most JSON that is worked on in place, which takes about as long as a hand-off.
const lightBytes = 16 << 10

// workers are bounded by the requests that have been admitted.
var workers = offload.Workers{Size: offload.Cores}

// run is one composition. Only the filter's request half and its resume function touch it, and they
// take turns. The methods that move it on return nothing: the verdict says when it is over.
type run struct {
	*filter
	x        *exchange.Exchange
	progress []progress // one for each call
	// open counts the calls that have neither succeeded nor failed.
	open int
	// waits are found by the tags of their sub-calls.
	waits   []wait
	verdict exchange.Verdict

	// params are for the keys of backends and rate limits. They are copies, since a call may outlast x.
	params     [][]byte
	clientBody []byte
	// given is what the calls take from clientBody.
	given []found
	// sharing is the strictest that any reply has asked for.
	sharing sharing
}

// wait is something that the run is suspended on. It is zero once it is over or cancelled.
type wait struct {
	sub *exchange.SubCall
	// call is noCall for what the composition as a whole waits for.
	call, item int
	// then is nil for a request.
	then func()
}

const noCall = -1

func (w wait) isFor(call, item int) bool { return w.sub != nil && w.call == call && w.item == item }

func begin(f *filter, x *exchange.Exchange) exchange.Verdict {
	r := &run{
		filter: f, x: x, verdict: exchange.Suspended,
		progress: make([]progress, len(f.calls)), open: len(f.calls), waits: make([]wait, 0, len(f.calls)+1),
		params: slices.Clone(x.Params),
	}
	for i, param := range r.params {
		r.params[i] = slices.Clone(param)
	}
	if f.timeout != 0 {
		r.await(noCall, 0, r.expire).WakeAfter(x.Started + f.timeout - reactor.Now())
	}
	if f.readsBody {
		r.askForBody()
	} else {
		r.advance()
	}
	if r.over() {
		return r.verdict
	}
	return x.Suspend(r.resume)
}

func (r *run) over() bool { return r.verdict != exchange.Suspended }

func (r *run) resume(sub *exchange.SubCall) exchange.Verdict {
	w := r.waits[sub.Tag]
	r.waits[sub.Tag] = wait{}
	switch {
	case w.sub == nil:
	case w.then != nil:
		w.then()
	default:
		r.replied(w.call, w.item, sub)
	}
	return r.verdict
}

func (r *run) track(w wait) *exchange.SubCall {
	w.sub.Tag, r.waits = len(r.waits), append(r.waits, w)
	return w.sub
}

// await returns something to wake, upon which then runs.
func (r *run) await(call, item int, then func()) *exchange.SubCall {
	return r.track(wait{r.x.NewWait(), call, item, then})
}

func (r *run) cancel(unwanted func(wait) bool) {
	for i, w := range r.waits {
		if w.sub != nil && unwanted(w) {
			r.waits[i] = wait{}
			w.sub.Cancel()
		}
	}
}

// compute runs work and then what follows from it. Heavy work runs on the workers, where it may
// outlast the request, so it must not touch the run or the exchange.
func (r *run) compute(heavy bool, call, item int, work, then func()) {
	if !heavy {
		work()
		then()
		return
	}
	j := &job{work: work}
	j.done = r.await(call, item, func() {
		if j.crash != nil {
			r.verdict = r.x.Refuse(exchange.InternalError, j.crash)
		} else {
			then()
		}
	})
	workers.Go(j)
}

type job struct {
	work  func()
	done  *exchange.SubCall
	crash error
}

func (j *job) Run() {
	if !j.done.Over() {
		j.work()
		j.done.Wake()
	}
}

func (j *job) Crash(cause error) {
	j.crash = cause
	j.done.Wake()
}

// expire fails all that is not done. A merge that has begun goes on.
func (r *run) expire() {
	if r.open == 0 {
		return
	}
	r.cancel(func(wait) bool { return true })
	for i := range r.progress {
		if p := &r.progress[i]; p.state < succeeded && !r.over() {
			r.noteFailure(i, tooLate)
		}
	}
	r.advance()
}
