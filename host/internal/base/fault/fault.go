// Package fault sorts errors by what the caller should do next. A class
// survives wrapping, and gives the exit code and the JSON error code.
package fault

import (
	"cmp"
	"errors"
	"fmt"
)

// Class is the kind of a failure. Its value is the process's exit code.
type Class int

// The classes of failure.
const (
	Failed      Class = 1
	Usage       Class = 2 // bad arguments or configuration
	Conflict    Class = 3 // lost to a concurrent change; nothing was committed
	Unsupported Class = 4 // a table feature that maintd refuses
	Partial     Class = 5 // some of the work was committed
	Unknown     Class = 6 // a commit may have landed, or may yet land
	Damaged     Class = 7 // check found damage
)

var codes = map[Class]string{
	Usage:       "usage",
	Conflict:    "conflict",
	Unsupported: "unsupported",
	Partial:     "partial",
	Unknown:     "commit_unknown",
	Damaged:     "damaged",
}

// Code returns the stable name of the class.
func (c Class) Code() string { return cmp.Or(codes[c], "failed") }

// ClassNamed reverses Code.
func ClassNamed(code string) Class {
	for class := Usage; class <= Damaged; class++ {
		if class.Code() == code {
			return class
		}
	}
	return Failed
}

type classified struct {
	class Class
	error
}

func (c classified) Unwrap() error { return c.error }

// Errorf formats an error of the given class, as fmt.Errorf does.
func Errorf(class Class, format string, args ...any) error {
	return classified{class, fmt.Errorf(format, args...)}
}

// Usagef reports bad arguments or configuration.
func Usagef(format string, args ...any) error { return Errorf(Usage, format, args...) }

// Conflictf reports work that a concurrent change made obsolete.
func Conflictf(format string, args ...any) error { return Errorf(Conflict, format, args...) }

// Unsupportedf refuses a table feature; the message names it.
func Unsupportedf(format string, args ...any) error { return Errorf(Unsupported, format, args...) }

// Unknownf reports a commit whose outcome could not be established.
func Unknownf(format string, args ...any) error { return Errorf(Unknown, format, args...) }

// ClassOf returns the outermost class in err's chain, or Failed.
func ClassOf(err error) Class {
	if c, ok := errors.AsType[classified](err); ok {
		return c.class
	}
	return Failed
}
