package jmeter

import (
	"archive/zip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tandem/loadtest/internal/process"
)

const (
	version    = "5.6.3"
	copyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
)

var (
	//go:embed pom.xml
	pom []byte
	//go:embed launcher.sh
	launcherScript []byte

	maven = process.Tool{Name: "mvn", Install: "apt-get install maven; or set JMETER_HOME to a JMeter 5 from jmeter.apache.org"}
)

func cachedHome() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "tandem", "apache-jmeter-"+version), err
}

// Assemble returns a JMeter home in the user's cache folder. The first call builds it from Apache's
// artifacts, which Maven fetches.
func Assemble(ctx context.Context, progress io.Writer) (string, error) {
	home, err := cachedHome()
	if err != nil || exists(launcherIn(home)) {
		return home, err
	}
	_, noJava := java.Find()
	mvn, noMaven := maven.Find()
	if err := errors.Join(noJava, noMaven, os.MkdirAll(filepath.Dir(home), 0o755)); err != nil {
		return "", err
	}
	// The home appears by a rename, so an interrupted run leaves no half of one.
	stage, err := os.MkdirTemp(filepath.Dir(home), "assembling-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)

	fmt.Fprintf(progress, "assembling JMeter %s with Maven into %s (about 70 MB, once)\n", version, home)
	if err := os.WriteFile(filepath.Join(stage, "pom.xml"), pom, 0o644); err != nil {
		return "", err
	}
	staged := filepath.Join(stage, "home")
	err = process.Run(ctx, process.Spec{
		Command: []string{
			mvn, "--batch-mode", "--quiet", "-Djmeter.version=" + version, copyPlugin,
			"-DincludeScope=runtime", "-DoutputDirectory=" + filepath.Join(staged, "lib"),
		},
		Dir: stage,
		Log: filepath.Join(filepath.Dir(home), "maven.log"),
	})
	if err == nil {
		err = layOut(staged)
	}
	if err != nil {
		return "", fmt.Errorf("assemble JMeter (or set JMETER_HOME): %w", err)
	}
	// The rename fails harmlessly when another run got there first.
	if err := os.Rename(staged, home); err != nil && !exists(launcherIn(home)) {
		return "", err
	}
	return home, nil
}

// layOut turns a folder with every jar in lib/ into what JMeter expects: its properties and starter in
// bin/, and its components in lib/ext/.
func layOut(home string) error {
	lib := filepath.Join(home, "lib")
	config := filepath.Join(lib, "ApacheJMeter_config-"+version+".jar")
	if err := unpack(config, "bin", home); err != nil {
		return err
	}
	err := errors.Join(
		os.Remove(config),
		os.Rename(filepath.Join(lib, "ApacheJMeter-"+version+".jar"), filepath.Join(home, "bin", "ApacheJMeter.jar")),
		os.WriteFile(launcherIn(home), launcherScript, 0o755),
		os.Mkdir(filepath.Join(lib, "ext"), 0o755),
		os.Mkdir(filepath.Join(lib, "junit"), 0o755),
	)
	jars, listErr := os.ReadDir(lib)
	for _, jar := range jars {
		if strings.HasPrefix(jar.Name(), "ApacheJMeter_") {
			err = errors.Join(err, os.Rename(filepath.Join(lib, jar.Name()), filepath.Join(lib, "ext", jar.Name())))
		}
	}
	return errors.Join(err, listErr)
}

func unpack(jar, folder, into string) error {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return err
	}
	defer archive.Close()
	files, err := fs.Sub(archive, folder)
	if err != nil {
		return err
	}
	return os.CopyFS(filepath.Join(into, folder), files)
}
