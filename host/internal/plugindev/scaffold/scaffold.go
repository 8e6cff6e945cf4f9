// Package scaffold writes a new plugin's project. The project holds a copy of its
// SDK, so it builds anywhere.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"maintd/abi"
	"maintd/builtin"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/joblist"
	"maintd/internal"
)

// A project is templates/LANGUAGE/common and templates/LANGUAGE/KIND. Each file
// there ends in .tmpl, so that no tool takes it for part of this module.
//
//go:embed all:templates
var templates embed.FS

// A name becomes a file name, a TOML key, a make target and a string in two languages.
var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)

// Project says what to write.
type Project struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Language string `json:"lang"`
	Dir      string `json:"dir"`
}

// Write makes the project's folder, which must be new or empty.
func (p Project) Write() error {
	if err := p.check(); err != nil {
		return err
	}
	files, err := p.files()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := filepath.Join(p.Dir, filepath.FromSlash(name))
		if err = os.MkdirAll(filepath.Dir(target), 0o777); err == nil {
			err = os.WriteFile(target, files[name], 0o666)
		}
		if err != nil {
			return fmt.Errorf("%w; remove what was written to %s before you try again", err, p.Dir)
		}
	}
	return nil
}

func (p Project) check() error {
	isBuiltin := slices.ContainsFunc(builtin.Strategies(), func(s abi.Strategy) bool { return s.Description.Name == p.Name })
	switch {
	case !namePattern.MatchString(p.Name):
		return fault.Usagef("the name %.100q must be a lower case letter and up to 63 more, or digits, dashes or underscores; --dir chooses the folder", p.Name)
	case isBuiltin || slices.Contains(joblist.Names(joblist.OfKind(job.Scheduled)), p.Name):
		return fault.Usagef("%s is the name of a built-in strategy or a job, and their options would clash; choose another", p.Name)
	case p.Kind != string(abi.Planner) && p.Kind != string(abi.Policy):
		return fault.Usagef("--kind is %.100q but must be planner or policy", p.Kind)
	case p.Language != "go" && p.Language != "rust":
		return fault.Usagef("--lang is %.100q but must be go or rust", p.Language)
	}
	if entries, err := os.ReadDir(p.Dir); len(entries) > 0 {
		return fault.Usagef("%s is not empty; choose another name, or a folder with --dir", p.Dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Usagef("%w; choose another name, or a folder with --dir", err)
	}
	return nil
}

func (p Project) files() (map[string][]byte, error) {
	files := map[string][]byte{}
	fill := func(name string, content []byte) {
		files[strings.TrimSuffix(name, ".tmpl")] = bytes.ReplaceAll(content, []byte("{{name}}"), []byte(p.Name))
	}
	copyFrom := func(folder string) func(string, []byte) {
		return func(name string, content []byte) {
			if target := p.sdkPath(folder, name); target != "" {
				files[target] = content
			}
		}
	}
	err := errors.Join(
		walk(templates, path.Join("templates", p.Language, "common"), fill),
		walk(templates, path.Join("templates", p.Language, p.Kind), fill),
		walk(abi.Sources(), ".", copyFrom("abi")),
		walk(internal.Sources, ".", copyFrom("internal")))
	return files, err
}

// sdkPath says where a file of the SDKs goes in the project, if anywhere.
func (p Project) sdkPath(folder, name string) string {
	inCrate, isRust := strings.CutPrefix(name, "rust/")
	switch {
	case isRust != (p.Language == "rust"), strings.HasSuffix(name, "_test.go"), name == "sources.go":
		return ""
	case inCrate == "Cargo.lock": // cargo adds the project to it, and keeps the versions that we test with
		return inCrate
	case isRust:
		return "sdk/" + inCrate
	}
	return path.Join("sdk", folder, name)
}

func walk(files fs.FS, root string, visit func(name string, content []byte)) error {
	return fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		visit(strings.TrimPrefix(name, root+"/"), content)
		return err
	})
}
