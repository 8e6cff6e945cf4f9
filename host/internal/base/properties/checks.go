package properties

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/text"
)

// check says what is wrong with a value, in words that follow the property's name.
type check func(c Catalog, value string) error

// among accepts the choices in any case.
func among(choices []string, complaint string) check {
	return func(_ Catalog, value string) error {
		if !slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }) {
			return errors.New(complaint)
		}
		return nil
	}
}

func oneOf(choices ...string) check {
	return among(choices, "must be one of "+strings.Join(choices, ", "))
}

var boolean = oneOf("true", "false")

// only is oneOf where Java has more choices than maintd.
func only(remedy string, choices ...string) check {
	return among(choices, "is supported only as "+strings.Join(choices, ", ")+"; "+remedy)
}

// classes accepts a list of Java classes that do what maintd does anyway, in any package.
func classes(remedy string, simpleNames ...string) check {
	return func(c Catalog, value string) error {
		for class := range strings.SplitSeq(value, ",") {
			simpleName := strings.TrimSpace(class[strings.LastIndexByte(class, '.')+1:])
			if err := only(remedy, simpleNames...)(c, simpleName); err != nil {
				return err
			}
		}
		return nil
	}
}

func number(least, most int64) check {
	return func(_ Catalog, value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < least || n > most {
			return fmt.Errorf("must be a whole number from %d to %d", least, most)
		}
		return nil
	}
}

func duration(_ Catalog, value string) error {
	if _, err := text.ParseDuration(value); err != nil {
		return errors.New("must be a duration such as 30s or 8min")
	}
	return nil
}

func secondsOrDuration(c Catalog, value string) error {
	if strings.Trim(value, "0123456789") == "" {
		value += "s"
	}
	return duration(c, value)
}

func goDuration(_ Catalog, value string) error {
	if d, err := time.ParseDuration(value); err != nil || d <= 0 {
		return errors.New("must be a duration such as 30s")
	}
	return nil
}

func matching(pattern, example string) check {
	compiled := regexp.MustCompile(pattern)
	return func(_ Catalog, value string) error {
		if !compiled.MatchString(value) {
			return errors.New("must look like " + example)
		}
		return nil
	}
}

// noSecret is for a value that messages may show.
func noSecret(_ Catalog, value string) error {
	if text.HoldsSecret(value) {
		return errors.New("must have no credential in it; give that as a property of its own")
	}
	return nil
}

// endpoint accepts a URL or a bare HOST:PORT.
func endpoint(c Catalog, value string) error {
	if !strings.Contains(value, "://") {
		value = "https://" + value
	}
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("must look like https://HOST:PORT, with no credentials in it")
	}
	return noSecret(c, value)
}

// needs is for a property that means nothing without another.
func needs(other string, then check) check {
	return func(c Catalog, value string) error {
		for key, given := range c.Properties {
			if Canonical(key) != Canonical(other) || given == "" {
				continue
			}
			if then == nil {
				return nil
			}
			return then(c, value)
		}
		return errors.New("needs the property " + other)
	}
}

// The next three are for what an engine keeps among its properties, and maintd beside them.

func sameURI(c Catalog, value string) error {
	if value != c.URI {
		return errors.New("differs from the catalog's uri; set that, beside properties")
	}
	return nil
}

func sameWarehouse(c Catalog, value string) error {
	if strings.TrimRight(value, "/") != strings.TrimRight(c.Warehouse, "/") {
		return errors.New("differs from the catalog's warehouse; set that, beside properties")
	}
	return nil
}

// javaTypes are Java's names for the types of catalog, where they differ from ours.
var javaTypes = map[string]string{"hadoop": "filesystem", "jdbc": "sql"}

func sameType(c Catalog, value string) error {
	name := strings.ToLower(value[strings.LastIndexByte(value, '.')+1:])
	name = strings.TrimSuffix(name, "catalog")
	name = cmp.Or(javaTypes[name], name)
	// Flink's type is the format, and the managed catalog is a REST catalog to its clients.
	if name == c.Type || name == c.Format || name == "rest" && c.Type == "managed" {
		return nil
	}
	return fmt.Errorf("names another kind of catalog than type = %q; give maintd the catalog that the writers use", c.Type)
}
