package blackbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// change makes one at random.
func (s *story) change() {
	moves := []func() (reverse func()){s.rename, s.split, s.split, s.merge, s.splitReaddressed, s.readdressAndSplit}
	if *modelWhole {
		moves = moves[:1]
	}
	switch s.random.IntN(10) {
	case 0:
		s.renameWithoutBlock()
	case 1, 2:
		s.revert(pick(s, moves))
	case 3:
		s.remove()
	case 4:
		s.reusePath()
	case 5:
		s.rename()
	default:
		pick(s, moves)()
	}
}

func (s *story) addUnit(path string, objects int) {
	// The comment keeps git from taking two units for one, or one for itself.
	s.write(path+"/terragrunt.hcl", "include { path = find_in_parent_folders(\"root.hcl\") }\n"+s.comment())
	s.write(path+"/main.tf", "")
	s.units[path] = []string{}
	for range objects {
		object := s.newName("o")
		s.declare(path, object)
		s.units[path], s.homes[object] = append(s.units[path], object), []string{path}
	}
}

// declare writes an object's file, with a new address that may have a key, or lie in a module.
func (s *story) declare(path, object string) {
	name := s.newName("r")
	code, address := fmt.Sprintf("resource \"terraform_data\" %q {\ninput = %q\n", name, object), "terraform_data."+name
	switch s.random.IntN(5) {
	case 0:
		code, address = code+"count = 1\n", address+"[0]"
	case 1:
		code, address = code+"for_each = { k = 1 }\n", address+`["k"]`
	case 2:
		s.write(path+"/"+object+"/main.tf", code+"}\n")
		code, address = fmt.Sprintf("module %q {\nsource = \"./%s\"\n", name, object), "module."+name+"."+address
	}
	s.write(path+"/"+object+".tf", code+"}\n")
	s.addresses[object] = address
}

func (s *story) comment() string { return strings.Repeat(fmt.Sprintf("# %x\n", s.random.Uint64()), 20) }

// tidy applies all, and then takes the blocks out.
func (s *story) tidy() {
	s.settle()
	engine, _, _ := strings.Cut(s.read(filepath.Join(s.dir, "stackrun.hcl")), "\n")
	s.write("stackrun.hcl", engine+"\n")
}

func (s *story) addBlock(from, to string) {
	s.write("stackrun.hcl", s.read(filepath.Join(s.dir, "stackrun.hcl"))+fmt.Sprintf("moved {\n  from = %q\n  to   = %q\n}\n", from, to))
}

// toRename picks a unit and its new path. A path that is moved a second time needs its first block gone.
func (s *story) toRename() (from, to string) {
	if from = s.anyUnit(); slices.Contains(s.vacated, from) {
		s.tidy()
	}
	return from, pick(s, []string{"", "deep/"}) + s.newName("u")
}

func (s *story) renamed(from, to string) {
	for object, homes := range s.homes {
		if slices.Contains(homes, from) {
			s.homes[object] = append(homes, to)
		}
	}
	s.units[to], s.vacated = s.units[from], append(s.vacated, from)
	delete(s.units, from)
}

func (s *story) rename() (reverse func()) {
	from, to := s.toRename()
	s.must(fmt.Sprintf("mv %s %s", from, to))
	s.renamed(from, to)
	s.commit()
	return func() { s.addBlock(to, from) }
}

// mistake commits files that lack a block, and runs the pipeline on them.
func (s *story) mistake() {
	base := s.head()
	s.record()
	s.try(s.estate, "", "apply --all --auto-approve")
	s.try(s.estate, "", "destroy --removed --auto-approve --changed-since "+base)
}

// renameWithoutBlock also changes the unit's files past what git would recognize.
func (s *story) renameWithoutBlock() {
	s.tidy()
	from, to := s.toRename()
	s.shell(fmt.Sprintf("mkdir -p deep; git mv %s %s; for f in %[2]s/*.tf %[2]s/*.hcl; do printf '%s' >>$f; done", from, to, s.comment()+s.comment()))
	s.renamed(from, to)
	s.mistake()
	s.addBlock(from, to)
	s.commit()
}

// give moves the code of objects, and has mv write the block.
func (s *story) give(from, to string, objects []string, readdress bool) (reverse func()) {
	was := maps.Clone(s.addresses)
	for _, object := range objects {
		s.shell(fmt.Sprintf("rm -rf %[2]s/%[3]s; mv %[1]s/%[3]s.tf %[2]s; if [ -d %[1]s/%[3]s ]; then mv %[1]s/%[3]s %[2]s; fi", from, to, object))
		if readdress {
			s.declare(to, object)
		}
		s.move(from, was[object], to, s.addresses[object])
		s.units[from] = slices.DeleteFunc(slices.Clone(s.units[from]), func(name string) bool { return name == object })
		// A checkout that has never had the object cannot know better, and one with the opposite block would obey it.
		s.stale = slices.DeleteFunc(s.stale, func(c commit) bool {
			return !slices.Contains(c.objects, object) || slices.Contains(s.homes[object], to)
		})
		s.units[to], s.homes[object] = append(slices.Clone(s.units[to]), object), append(s.homes[object], to)
	}
	now := maps.Clone(s.addresses)
	return func() {
		for _, object := range objects {
			s.move(to, now[object], from, s.addresses[object])
		}
	}
}

func (s *story) move(from, oldAddress, to, newAddress string) {
	s.must(fmt.Sprintf("mv '%s:%s' '%s:%s'", from, oldAddress, to, newAddress))
}

// ends picks a unit that has objects, and another, which may be new.
func (s *story) ends() (from, to string) {
	isMade := func(object string) bool { return s.ids[object] != "" }
	for _, objects := range s.units {
		// To name what an applied unit has yet to make is an error, as a typo would be.
		if slices.ContainsFunc(objects, isMade) && slices.ContainsFunc(objects, func(object string) bool { return !isMade(object) }) {
			s.settle()
		}
	}
	paths := slices.Sorted(maps.Keys(s.units))
	from = pick(s, slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return len(s.units[path]) == 0 }))
	if to = pick(s, paths); to == from {
		to = s.newName("u")
		s.addUnit(to, 0)
	}
	if slices.ContainsFunc(s.units[from], func(object string) bool { return slices.Contains(s.homes[object], to) }) && s.readdressed {
		s.settle() // entries that only rename an object are refused
	}
	return from, to
}

func (s *story) split() (reverse func()) { return s.splitOne(false) }

func (s *story) splitReaddressed() (reverse func()) {
	s.readdressed = true
	return s.splitOne(true)
}

func (s *story) splitOne(readdress bool) (reverse func()) {
	from, to := s.ends()
	reverse = s.give(from, to, []string{pick(s, s.units[from])}, readdress)
	s.commit()
	return reverse
}

// readdressAndSplit gives an object a new address by the engine's moved block, and then to another unit. It applies both, since
// in between older files destroy the object, as under the plain engine.
func (s *story) readdressAndSplit() (reverse func()) {
	s.tidy()
	from, to := s.ends()
	object := pick(s, s.units[from])
	old := s.addresses[object]
	s.declare(from, object)
	s.write(from+"/moved.tf", fmt.Sprintf("moved {\nfrom = %s\nto = %s\n}\n", old, s.addresses[object]))
	s.commit()
	s.settle()
	s.shell("rm " + from + "/moved.tf")
	reverse = s.give(from, to, []string{object}, false)
	s.commit()
	s.settle()
	return reverse
}

func (s *story) merge() (reverse func()) {
	from, to := s.ends()
	reverse = s.give(from, to, s.units[from], false)
	s.drop(from)
	s.commit()
	return reverse
}

func (s *story) drop(path string) {
	s.removals = append(s.removals, s.head())
	s.check(os.RemoveAll(filepath.Join(s.dir, path)))
	delete(s.units, path)
}

// revert makes a move, applies it somehow, takes it back with git, and at last adds the blocks that lead back.
func (s *story) revert(move func() (reverse func())) {
	s.tidy()
	s.record()
	s.settled = true
	before, addresses, base := maps.Clone(s.units), maps.Clone(s.addresses), s.head()
	reverse := move()
	s.applySomehow()
	s.shell("git revert --no-commit " + base + "..")
	s.vacated = slices.AppendSeq(s.vacated, maps.Keys(s.units))
	s.units, s.addresses, s.stale, s.removals = before, addresses, nil, []string{s.head()}
	s.log = append(s.log, fmt.Sprintf("# back to %.7s", base))
	s.mistake()
	reverse()
	s.commit()
	s.settle()
	s.tidy()
	s.commit()
}

// remove deletes a unit that may have just been renamed, and not been applied since.
func (s *story) remove() {
	s.tidy()
	if s.random.IntN(2) == 0 {
		s.rename()
	}
	if s.drop(s.anyUnit()); len(s.objects()) == 0 {
		s.addUnit(s.newName("u"), 2) // so that the story can go on
	}
	s.stale = nil
	s.commit()
}

func (s *story) reusePath() {
	from, to := s.toRename()
	s.must(fmt.Sprintf("mv %s %s", from, to))
	s.renamed(from, to)
	s.commit()
	if s.settle(); s.random.IntN(2) == 0 {
		s.tidy()
	}
	s.addUnit(from, 1)
	s.commit()
}
