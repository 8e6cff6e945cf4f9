package cli

import (
	"io"
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// progressBar shows bytes done, if standard error is a terminal. The bar goes
// away when it is full or done is called.
func (a *app) progressBar(label string, total int64) (advance func(int64), done func()) {
	return a.bar(label, total, decor.CountersKibiByte("% .1f / % .1f, "))
}

// countingBar is a progressBar for steps.
func (a *app) countingBar(label string, total int64) (advance func(int64), done func()) {
	return a.bar(label, total, decor.NewPercentage("%d, "))
}

func (a *app) bar(label string, total int64, counter decor.Decorator) (advance func(int64), done func()) {
	terminal, ok := a.stderr.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) || os.Getenv("TERM") == "dumb" || total == 0 {
		return func(int64) {}, func() {}
	}
	bars := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(40))
	bar := bars.AddBar(total,
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(label)),
		mpb.AppendDecorators(counter, decor.AverageETA(decor.ET_STYLE_GO), decor.Name(" left")),
	)
	// Log lines go above the bar instead of through it.
	a.logOutput.redirect(bars)
	return bar.IncrInt64, func() {
		a.logOutput.redirect(terminal)
		bar.Abort(true)
		bars.Wait()
	}
}

// switchable is a writer whose destination can change while it is in use.
type switchable struct {
	mu  sync.Mutex
	out io.Writer
}

func (s *switchable) redirect(out io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = out
}

func (s *switchable) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}
