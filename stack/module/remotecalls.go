package module

import "strings"

// RemoteCalls returns, by address, the calls of modules that are not local, in the module and its local children.
// Source is "" for one that is computed.
func (m *Module) RemoteCalls() map[string]RemoteCall {
	calls := map[string]RemoteCall{}
	for _, caller := range m.withLocalChildren() {
		for _, c := range caller.calls {
			if !c.isLocal() {
				version, _ := knownString(c.block.attrs["version"].literal())
				calls["module."+strings.Join(c.names(), ".module.")] = RemoteCall{Source: c.source, Version: version}
			}
		}
	}
	return calls
}
