package e2e

import (
	"strings"
	"testing"
)

func TestAMistakenArgumentIsAnsweredWithWhatToWrite(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"check site.yaml":                        `"site.yaml"; usage: gateway check --config FILE`,
		"proxy http://localhost:3000":            "usage: gateway proxy --to URL",
		"completion tcsh":                        "usage: gateway completion bash|zsh|fish",
		"explain GET":                            "missing; usage: gateway explain --config FILE METHOD URL",
		"demo --listen 127.0.0.1:0 --admin 9901": `--admin: "9901" is not an address; write host:port`,
	} {
		contains(t, "output of gateway "+args, command(t, ".", 1, strings.Fields(args)...), want)
	}
}

func TestTheVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	t.Parallel()
	equal(t, "output", command(t, ".", 0, "--version"), command(t, ".", 0, "version"))
}
