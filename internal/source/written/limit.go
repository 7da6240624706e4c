package written

// MaxWarnings is how many files of one unit get a warning each.
const MaxWarnings = 10
