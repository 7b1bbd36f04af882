package object

import "unique"

// Shared gives one copy of a text that many objects have, such as a namespace or a manager's name.
func Shared(text string) string { return unique.Make(text).Value() }
