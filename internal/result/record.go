package result

// RecordLabel marks the ConfigMaps that --record writes.
const RecordLabel = "driftaudit/record"
