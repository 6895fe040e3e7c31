package workdir

import (
	"testing"
	"time"
)

func TestInstancesInRunsSideBySideEachDeployTheirOwn(t *testing.T) {
	tr := newTree(t, "root/main.tf", "")
	dev, prod := tr.plain("root", NewRun(t.TempDir())), tr.plain("root", NewRun(t.TempDir()))
	dev.instance, prod.instance = "dev", "prod"
	time.Sleep(10 * time.Millisecond) // a file's clock is coarser than the run's
	ofDev, ofProd := tr.plans(dev, "package.zip", "dev"), tr.plans(prod, "package.zip", "prod")
	if got := tr.applies(dev, ofDev, "package.zip") + " " + tr.applies(prod, ofProd, "package.zip"); got != "dev prod" {
		t.Errorf("they have deployed %s", got)
	}
}

func TestAnInstanceFindsTheFileThatItsLastApplyLeft(t *testing.T) {
	tr := newTree(t, "root/main.tf", "")
	run := NewRun(t.TempDir())
	dev, prod := tr.plain("root", run), tr.plain("root", run)
	dev.instance, prod.instance = "dev", "prod"
	tr.applies(prod, nil, "", "kubeconfig", "prod", "log", "prod\n")
	ofDev, ofProd := tr.plans(dev), tr.plans(prod)
	tr.applies(dev, ofDev, "", "kubeconfig", "dev", "log", "prod\ndev\n")
	if got := tr.applies(prod, ofProd, "kubeconfig"); got != "prod" || len(ofDev) > 0 {
		t.Errorf("prod has used %s, and dev's plan has %v", got, ofDev)
	}
	tr.expect("root", "log", "prod\ndev\n")
}
