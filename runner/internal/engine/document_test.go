package engine

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestThePlansJSONIsWrittenFromItsFile(t *testing.T) {
	const prior = `"prior_state":{"values":{"root_module":{"resources":[{"address":"a.b","mode":"managed"}]}}},"novel":1`
	for _, changes := range []string{"", `"resource_changes" : [{"address":"a.b","mode":"managed","change":{"actions":["no-op"]}}] ,`} {
		text := `{"format_version":"1.2",` + changes + prior + "}"
		file, err := namelessFile(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		details, err := readDetails(strings.NewReader(text+"\nWarning: after it"), file)
		if err != nil {
			t.Fatal(err)
		}
		deleting, err := details.Deleting([]string{"a.b"})
		if err != nil {
			t.Fatal(err)
		}
		var same, changed strings.Builder
		if err := details.WriteJSON(&same); err != nil || same.String() != text+"\n" {
			t.Errorf("got %s, %v", &same, err)
		}
		err = deleting.WriteJSON(&changed)
		if got := changed.String(); err != nil || !json.Valid([]byte(got)) || !strings.Contains(got, prior) || !strings.Contains(got, `["delete"]`) || strings.Contains(got, "no-op") {
			t.Errorf("with a deletion: %s, %v", got, err)
		}
	}
}
