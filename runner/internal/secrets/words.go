package secrets

import (
	"slices"
	"strings"
)

// errorWords are those in which providers and clouds say what has gone wrong. They are sorted.
var errorWords = strings.Fields(`
	a about above accept access account acquire action active add address after again against all allocate allow alphanumeric already
	also an and another any api apply are argument arn as assume at attach attempt attribute auth authenticate authentication
	authorization authorize available aws azure backend backup bad base be because become been before begin being below between block
	body both bucket bug busy but by byte call can cancel cannot capacity case cause certificate change character check cidr client
	close cloud cluster code combination complete condition config configuration configure conflict connect connection constraint
	contain content context convert correct could create creation credential current data database db deadline decode decrypt default
	define delete deletion deny depend dependency deprecate describe destroy detail dial did different digit directory disable disk
	dns do document does doesn domain don down duplicate during each either element empty enable encode encrypt end endpoint engine
	enough entity equal error exactly exceed exception execute exist exit expect expire fail failure false fault fetch field file find
	first following for forbidden format found from function future gateway get given google got greater group had handshake has have
	header host http https hyphen iam id identifier identity if illegal image in inconsistent incorrect input instance instead
	insufficient integer internal into invalid is issue it its json key known large last later least length less letter limit line
	list load local location lock login long longer lookup lower lowercase malformed many map master match maximum may memory message
	method minimum mismatch missing mode modify more most must name need network new no none not null number object occur of old on
	once one only open operation option or original other out output own parameter parse password path pattern pem pending perform
	permission plan please policy pool port post present prevent private process produce progress project property protect provide
	provider public put quota range rate reach read ready reason receive record reference refresh refuse region reject remote remove
	replace report request require reserve reset resolve resource response result retrieve retry return role rule run s same satisfy
	secret security see send sensitive server service set setting short should signature size small some source space specify start
	state status still storage string subnet such support syntax system t table tag target tcp than that the their then there these
	this throttle time timeout tls to token too true try type unable unauthorized unavailable unexpected unique unknown unrecognized
	unsupported update upgrade upper uppercase url use user username valid validate validation value variable verify version violation
	volume vpc wait want warning was were when where which while will with within without would write wrong yet you your zone`)

// isErrorWord takes their plurals and participles too.
func isErrorWord(word string) bool {
	word = strings.ToLower(word)
	for _, ending := range [][2]string{{"", ""}, {"s", ""}, {"es", ""}, {"ies", "y"}, {"ed", ""}, {"ed", "e"}, {"ied", "y"}, {"red", ""}, {"ing", ""}, {"ing", "e"}} {
		if stem, has := strings.CutSuffix(word, ending[0]); has {
			if _, known := slices.BinarySearch(errorWords, stem+ending[1]); known {
				return true
			}
		}
	}
	return false
}
