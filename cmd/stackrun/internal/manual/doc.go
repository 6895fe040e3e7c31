// Package manual tests the manual: it follows the pages that teach, as a reader
// would, and finds the messages that are quoted in the source.
package manual
