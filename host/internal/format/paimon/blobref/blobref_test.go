package blobref

import (
	"strings"
	"testing"
)

func TestOnlyAWholeDescriptorOfAKnownVersionIsRead(t *testing.T) {
	body := "\x03\x00\x00\x00a/b" + strings.Repeat("\x00", 16)
	for _, descriptor := range []string{"\x01" + body, "\x02CSEDBOLB" + body} {
		if got, err := pathOf([]byte(descriptor)); string(got) != "a/b" || err != nil {
			t.Errorf("%q has the path %q (%v), want a/b", descriptor, got, err)
		}
		for length := range len(descriptor) {
			if got, err := pathOf([]byte(descriptor[:length])); err == nil {
				t.Errorf("%q was taken for a descriptor of %q", descriptor[:length], got)
			}
		}
	}
	for _, value := range []string{"\x02" + body, "\x03CSEDBOLB" + body, "\x01\xff\xff\xff\xff" + body} {
		if got, err := pathOf([]byte(value)); err == nil {
			t.Errorf("%q was taken for a descriptor of %q", value, got)
		}
	}
}

func TestAPathThatPaimonCouldNotReadBackIsAnError(t *testing.T) {
	for _, path := range []string{"x.managed.blob", strings.Repeat("a", 1<<16) + "/x.managed.blob"} {
		if _, err := encode([]string{path}); err == nil {
			t.Errorf("a path of %d bytes was listed", len(path))
		}
	}
}
