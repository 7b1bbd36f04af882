package message

import (
	"fmt"
	"time"
)

// Age words a duration coarsely, so that two runs in a row say the same.
func Age(d time.Duration) string {
	switch hours := int(d.Hours()); {
	case hours >= 48:
		return fmt.Sprintf("%d days", hours/24)
	case hours >= 2:
		return fmt.Sprintf("%d hours", hours)
	case hours == 1:
		return "an hour"
	case d > 15*time.Minute:
		return "over 15 minutes"
	}

	return "under 15 minutes"
}
