package history

// EarlierIDs returns a unit's ID, and those from which moved blocks lead to it.
func (h *History) EarlierIDs(id string) []string {
	ids := []string{id}
	for _, earlier := range h.FollowMoves(id, true) {
		ids = append(ids, earlier.Dir)
	}
	return ids
}
