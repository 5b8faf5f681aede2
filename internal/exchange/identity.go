package exchange

// Identity is who a caller has proved to be. It never changes, so exchanges may share one.
type Identity struct{}
