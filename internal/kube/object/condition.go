package object

import "time"

// Condition is one of an object's status conditions.
type Condition struct {
	Type, Status, Reason string
	// Message quotes values. It is classified and never shown.
	Message string
	Since   time.Time
}

// Conditions reads the object's status conditions.
func (o *Object) Conditions() []Condition {
	var conditions []Condition

	for _, c := range List(o.Tree, "status", "conditions") {
		conditions = append(conditions, Condition{
			Type:    String(c, "type"),
			Status:  String(c, "status"),
			Reason:  String(c, "reason"),
			Message: String(c, "message"),
			Since:   Time(c, "lastTransitionTime"),
		})
	}

	return conditions
}

// Condition is the condition of that type, or the zero one.
func (o *Object) Condition(conditionType string) Condition {
	for _, c := range o.Conditions() {
		if c.Type == conditionType {
			return c
		}
	}

	return Condition{}
}
