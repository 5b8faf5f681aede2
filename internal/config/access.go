package config

// Callers is the part of a Config that says who may be identified.
type Callers struct{}

// Access is the part of a route's settings that says who may use it.
type Access struct{}
