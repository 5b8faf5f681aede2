package breaker

import "time"

// trials is the calls of a half-open breaker. While they are slow there are more of them than
// gobreaker has places, and the first verdicts take the places.
type trials struct {
	places []func(error)
	calls  int
	latest time.Time
}

// begin takes a nil place for a call that is let in beside slow ones.
func (t *trials) begin(place func(error)) {
	if place != nil {
		t.places = append(t.places, place)
	}
	t.calls++
	t.latest = time.Now()
}

// end returns the place for a call's verdict, or nil if the other calls need them all.
func (t *trials) end(v Verdict) (place func(error)) {
	if t.calls--; t.calls >= len(t.places) {
		t.latest = time.Time{} // those that are left have been waited for already
		if v == Void {
			return nil
		}
	}
	place, t.places = t.places[0], t.places[1:]
	return place
}
