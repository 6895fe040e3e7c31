package address

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`a.b`: `a.b`, `resource.a.b`: `a.b`, ` module.m[ 0 ].a.b["x:\"y"]`: `module.m[0].a.b["x:\"y"]`, `module.m.data.a.b`: `module.m.data.a.b`, `a.b["é$${"]`: `a.b["é$${"]`,
		``: ``, `a`: ``, `a[0]`: ``, `a.b.c`: ``, `a.b.c.d`: ``, `a.b[0][1]`: ``, `a.b[1.5]`: ``, `a.b[null]`: ``, `a.b[*]`: ``, `a.b[x]`: ``, `data.a`: ``, `1`: ``,
	} {
		if got, err := Parse(text); got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestMoved(t *testing.T) {
	for _, c := range [][4]string{
		{`a.b[1]`, `a.b`, `module.m.a.c`, `module.m.a.c[1]`},
		{`a.b["x"]`, `a.b["x"]`, `a.c`, `a.c`},
		{`a.b`, `a.b`, `a.c[0]`, `a.c[0]`},
		{`a.b[1]`, `a.b`, `a.c[0]`, ``},
		{`a.bc`, `a.b`, `a.c`, ``},
		{`module.m["x"].a.b[0]`, `module.m`, `module.n.module.o`, `module.n.module.o["x"].a.b[0]`},
		{`module.m["x"].a.b`, `module.m.a.b`, `a.b`, ``},
	} {
		a, _ := Parse(c[0])
		from, _ := Parse(c[1])
		to, _ := Parse(c[2])
		if got, ok := a.Moved(from, to); ok != (c[3] != "") || ok && got.String() != c[3] {
			t.Errorf("%q: got %s, %v", c, got, ok)
		}
	}
}
