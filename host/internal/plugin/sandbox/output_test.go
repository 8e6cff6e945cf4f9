package sandbox

import "testing"

func TestADeathIsNotBlamedOnAPanicThatThePluginSurvived(t *testing.T) {
	const frames = "main.plan(0x1)\n\t/src/main.go:35 +0x1d\n"
	const trace = "goroutine 52 [running]:\n" + frames
	for output, want := range map[string]string{
		"giving up\n":                                                      "giving up",
		frames + "giving up\n":                                             "giving up",
		trace + "giving up\n":                                              "giving up",
		"\npanic: old\n" + trace + "giving up\n":                           "giving up",
		"panic: old\n" + trace + "panic: new\n\n" + trace:                  "panic: new",
		"starting\npanic: new\n\n" + trace:                                 "panic: new",
		"fatal error: fault\n\n" + trace + "\n" + trace + "\nrax    0x0\n": "fatal error: fault",
	} {
		if got := excerpt(withoutSurvivedPanics(output)); got != "; it printed: "+want {
			t.Errorf("%q gave %q, want %q", output, got, want)
		}
	}
}
