//go:build servers

package web

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = 2 * time.Minute // for a machine under load

// startBrowser starts a Chromium that can reach nothing but 127.0.0.1. chromedp
// turns its sandbox off for root, and only for root.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install it, as with `apt-get install chromium`", err)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(stop)
	browser, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, browser context.Context, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	t.Cleanup(cancel)
	page := tab{t, ctx}
	page.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// holds evaluates an expression, in which $ and $$ find elements. Its arguments
// become JavaScript values.
func (p tab) holds(format string, args ...any) bool {
	p.t.Helper()
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = must(json.Marshal(arg))(p.t)
	}
	script := `(($, $$) => Boolean(` + fmt.Sprintf(format, values...) + `))(s => document.querySelector(s), s => [...document.querySelectorAll(s)])`
	return must(chromedp.Run(p.ctx, chromedp.Evaluate[bool](script)))(p.t)
}

// await waits until an expression holds.
func (p tab) await(format string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !p.holds(format, args...); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			text := must(chromedp.Run(p.ctx, chromedp.Evaluate[string](`document.body.innerText`)))(p.t)
			p.t.Fatalf("%s with %v never held; the page says:\n%s", format, args, text)
		}
	}
}

// see waits until some element shows each of the texts.
func (p tab) see(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await(`$$(%s).some(e => e.textContent.includes(%s))`, selector, text)
	}
}

// press uses a link or a button from the keyboard.
func (p tab) press(selector string) {
	p.t.Helper()
	p.await(`$(%s + ":not([aria-disabled])")`, selector)
	p.await(`($(%[1]s).focus(), document.activeElement === $(%[1]s))`, selector)
	p.do(chromedp.KeyEvent("\r"))
}
