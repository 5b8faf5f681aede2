package config

// SharedState is the part of a Config that says where replicas meet.
type SharedState struct{}

// Traffic is the part of a route's settings that says which pages may call it, and how often.
type Traffic struct{}
