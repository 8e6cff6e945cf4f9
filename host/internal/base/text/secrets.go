package text

import "regexp"

var (
	// secretOption is an option such as ;password=X or ?sig=X, and whatever follows it, since
	// nobody can tell where a secret ends in a malformed address.
	secretOption = regexp.MustCompile(`(?is)((?:[?&;,:#\s]|%3F|%26|%3B)[\w.-]*(?:sig|signature|password|passwd|pwd|secret|token|key|credentials?)\s*(?:=|%3D)).*`)
	// secretLogin is the :PASSWORD@ of a URL. A password may hold any character.
	secretLogin = regexp.MustCompile(`(?s)(:/+[^/@:]*:).*@`)
)

// HoldsSecret reports whether an address or a path seems to have a credential in it.
func HoldsSecret(address string) bool {
	return secretOption.MatchString(address) || secretLogin.MatchString(address)
}

// WithoutSecret is for showing text that should not be an address with a credential, but may be.
func WithoutSecret(address string) string {
	address = secretLogin.ReplaceAllString(address, "${1}[redacted]@")
	return secretOption.ReplaceAllString(address, "${1}[redacted]")
}
