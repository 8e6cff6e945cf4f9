// Package docs holds the manual, and the tests that keep its links working.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("..")

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	// The character before the path keeps out URLs, whose pages belong to other projects.
	pageInSource = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

func TestLinksInMarkdownResolve(t *testing.T) {
	links := 0
	for name, text := range textFiles(t) {
		if path.Ext(name) != ".md" {
			continue
		}
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target := match[1]
			if strings.Contains(target, "://") {
				continue
			}
			if strings.HasPrefix(target, "#") {
				target = path.Base(name) + target
			}
			links++
			if err := resolve(path.Join(path.Dir(name), target)); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			}
		}
	}
	if links == 0 {
		t.Error("found no links to check")
	}
}

func TestPagesNamedInSourcesExist(t *testing.T) {
	mentions := 0
	for name, text := range textFiles(t) {
		for _, match := range pageInSource.FindAllStringSubmatch(text, -1) {
			mentions++
			if err := resolve(match[1]); err != nil {
				t.Errorf("%s names %s: %v", name, match[1], err)
			}
		}
	}
	if mentions == 0 {
		t.Error("found no mention of a page to check")
	}
}

// resolve checks a path from the repository's root, and its anchor if it has one.
func resolve(target string) error {
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(repository, name)
		return err
	}
	page, err := fs.ReadFile(repository, name)
	if err != nil {
		return err
	}
	if known := anchors(string(page)); !slices.Contains(known, anchor) {
		return fmt.Errorf("the page has only the anchors %v", known)
	}
	return nil
}

// anchors names a page's headings as GitHub does, which numbers the repeats of a name.
func anchors(page string) []string {
	var names []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		name = strings.ReplaceAll(name, " ", "-")
		if repeats := seen[name]; repeats > 0 {
			names = append(names, fmt.Sprintf("%s-%d", name, repeats))
		} else {
			names = append(names, name)
		}
		seen[name]++
	}
	return names
}

// textFiles reads the repository's text files. It leaves out hidden folders and what builds produce.
func textFiles(t *testing.T) map[string]string {
	t.Helper()
	generated := []string{"dist", "target", "node_modules", "__pycache__"}
	files := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || slices.Contains(generated, entry.Name())) {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() {
			return nil
		}
		content, err := fs.ReadFile(repository, name)
		if err == nil && !slices.Contains(content, 0) {
			files[name] = string(content)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
