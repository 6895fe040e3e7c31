package providers

import (
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

func (u *unit) collectorSetting(verb Verb) (setting string) {
	step := Step{Verb: verb, Module: u.module(), PlanFile: u.path("plan"), Explain: func(string) {}}
	check(u.service.run(u.Context(), u.session, step, func(session engine.Session) error {
		setting = session.Env["GOGC"]
		return nil
	}))
	return setting
}

func TestTheCollectorsSettingStaysWithTheEngine(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		want := func(what, got, setting string) {
			if got != setting {
				m.Errorf("%s: GOGC is %q, want %q", what, got, setting)
			}
		}
		served := m.unit(thing)
		want("served", served.collectorSetting(Plan), "200")
		served.wrap("")
		want("behind a wrapper", served.collectorSetting(Plan), "")

		provisioned := m.bare("resource \"terraform_data\" \"x\" {\n  provisioner \"local-exec\" { command = \"env\" }\n}")
		want("no provider", provisioned.collectorSetting(Plan), "200")
		want("a provisioner", provisioned.collectorSetting(Apply), "")
		provisioned.session = withVariables(provisioned.session, map[string]string{"GOGC": "50"})
		want("the user's own", provisioned.collectorSetting(Plan), "50")
	})
}
