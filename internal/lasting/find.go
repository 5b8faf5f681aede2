package lasting

// Find returns what a finished generation has under key, or the zero V. Any goroutine may call it.
func Find[V any, K comparable](s *State, key K) V {
	value, _ := s.values[key].(V)
	return value
}
