package plugincache

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// A Package is an installed provider that was found to match the lock file.
type Package struct {
	// Address is "host/namespace/type".
	Address string
	// Hash is as in the lock file.
	Hash string
	// Dir is in the engine's data folder, and Program in Dir.
	Dir, Program string
}

// Verify returns an error unless the files still have that hash.
func (p Package) Verify() error {
	hash, err := hashOf(p.Dir)
	if err == nil && hash != p.Hash {
		return fmt.Errorf("the package of %s has changed", p.Address)
	}
	return err
}

// Installed makes the checks that an engine makes before it runs a provider, and
// returns all those in the lock file. An error says that the engine might refuse.
func Installed(r Request) ([]Package, error) {
	locked := readLockFile(r.lockFile())
	for address, constraints := range r.wanted(nil) {
		s, isLocked := locked[address]
		if !isLocked || !s.meets(constraints) {
			return nil, fmt.Errorf("the lock file has no version of %s that the code accepts", address)
		}
	}
	var packages []Package
	for _, address := range slices.Sorted(maps.Keys(locked)) {
		p, err := installedPackage(r.installDir(), address, locked[address])
		if err != nil {
			return nil, err
		}
		program, err := programIn(p.in(r.installDir()), filepath.Base(address))
		if err != nil {
			return nil, err
		}
		hash, err := locked[address].match(address, p.in(r.installDir()))
		if err != nil {
			return nil, err
		}
		packages = append(packages, Package{Address: address, Hash: hash, Dir: filepath.Dir(program), Program: program})
	}
	return packages, nil
}

var majorOnly = regexp.MustCompile(`(~>\s*\d+)\s*(,|$)`)

// meets says no when in doubt, which only leaves the check to the engine.
// The version library is laxer than the engines about "~> 3" and about prereleases.
func (s selection) meets(constraints string) bool {
	if constraints == "" {
		return true
	}
	if strings.Contains(s.version, "-") {
		return strings.Trim(constraints, "= ") == s.version
	}
	wanted, err := version.NewConstraint(majorOnly.ReplaceAllString(constraints, "${1}.0$2"))
	if err != nil {
		return false
	}
	selected, err := version.NewVersion(s.version)
	return err == nil && wanted.Check(selected)
}

// match returns the hash of the package in dir, if the lock file has it.
func (s selection) match(address, dir string) (string, error) {
	hash, err := hashOf(dir)
	if err == nil && !slices.Contains(s.hashes, hash) {
		return "", fmt.Errorf("the package of %s matches no checksum in the lock file", address)
	}
	return hash, err
}

// installedPackage fails unless just one platform is installed: under emulation the
// engine's platform is not stackrun's, so it could not choose among several.
func installedPackage(installDir, address string, s selection) (packageID, error) {
	found := slices.DeleteFunc(packagesIn(installDir, "*/*/*"), func(p packageID) bool { return p.address != address || p.version != s.version })
	if len(found) != 1 {
		return packageID{}, fmt.Errorf("%s %s is installed for %d platforms", address, s.version, len(found))
	}
	return found[0], nil
}

// programIn picks the file that the engines would run.
func programIn(dir, kind string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		rest, named := strings.CutPrefix(entry.Name(), "terraform-provider-"+kind)
		if named && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	return "", fmt.Errorf("%s has no terraform-provider-%s", dir, kind)
}
