package test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/testenv"
)

// A browser is one tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // It does not start as root otherwise.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 4*patience)
	t.Cleanup(cancel)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// holds reports whether an expression is true. Between pages none is.
func (b browser) holds(format string, args ...any) bool {
	yes, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+fmt.Sprintf(format, args...)+")"))
	return yes && err == nil
}

func (b browser) want(format string, args ...any) {
	b.t.Helper()
	if !b.holds(format, args...) {
		b.t.Fatalf("it is not so that "+format, args...)
	}
}

// see waits until each text is visible.
func (b browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		eventually(b.t, "the page shows "+text, func() bool { return b.holds(`document.querySelector("main").innerText.includes(%q)`, text) })
	}
}

// focus moves to the first visible link with that text.
func (b browser) focus(text string) {
	b.t.Helper()
	b.want(`!([...document.links].find(a => a.checkVisibility() && a.textContent === %q).focus())`, text)
}

// follow takes a link by keyboard.
func (b browser) follow(text string) {
	b.t.Helper()
	b.focus(text)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// wantSound wants the page to be styled, to fit its window, and to have made no
// element of an agent's markup.
func (b browser) wantSound() {
	b.t.Helper()
	b.want(`getComputedStyle(document.body).margin === "0px"`)
	b.want(`document.documentElement.scrollWidth <= innerWidth`)
	b.want(`!document.querySelector("main img, main script, main marquee") && !window.broken`)
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	t.Run("a finding arrives and leads to its timeline and agent", func(t *testing.T) { followAFinding(browser{t, b.ctx}) })
	t.Run("markup is text at phone width", func(t *testing.T) { readMarkup(browser{t, b.ctx}) })
}

func followAFinding(b browser) {
	s := up(b.t, "--demo")
	b.do(chromedp.Navigate(s.URL + "/findings?channel=shop"))
	b.see("No findings.")
	b.want(`window.loadedOnce = true`)
	s.say(command("router", "gate", mustSay("welded")), handoff("router", "gate", "welder"), msg("welder", events.WordDone, "gate"))
	b.see("False DONE", "welder said DONE")

	b.focus("gate")
	s.say(command("parrot", "fence"), msg("parrot", events.WordResponse, "fence"))
	b.see("Wrong word")
	b.want(`window.loadedOnce && document.activeElement.textContent === "gate"`)

	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("Do not believe this DONE", "HANDOFF", "by hand-off")
	b.follow("welder")
	b.see("Trust over time", "0.36", "1 of 1 DONE checked or reviewed", "What moved it most", "Words it uses")
	b.want(`document.querySelector(".chart polygon").getBBox().height > 50`)

	b.follow("Attention")
	b.see("Stuck work", "bluffer said DONE")
	b.want(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
	b.want(`(document.body.append(Object.assign(document.createElement("script"), {text: "window.broken = true"})), !window.broken)`)
	s.stop()
	eventually(b.t, "the page says that it is stale", func() bool { return b.holds(`document.getElementById("live").textContent === "Offline"`) })
}

func readMarkup(b browser) {
	s, log := up(b.t), marked()
	b.do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(s.URL))
	b.see("Nothing has been said yet")
	b.wantSound()
	s.say(log...)
	b.see("Needs attention", markup)
	ref := events.Ref{Channel: markup, CorrelationID: markup}
	for _, path := range []string{"/", "/work", "/findings", "/agents", report.TaskPath(ref), report.AgentPath(markup), strings.Replace(report.AgentPath(markup), "/agent?name", "/search?q", 1)} {
		b.do(chromedp.Navigate(s.URL + path))
		b.see(markup)
		b.wantSound()
	}

	page := writeFile(b.t, "report.html", "")
	keepword(b.t, nil, lines(log...), "audit", "--html", page, "-").want(b.t, 0)
	b.do(chromedp.Navigate("file://" + page))
	b.see("Needs attention")
	b.wantSound()
	b.follow(markup)
	b.see("Do not believe this DONE", "content "+markup)
	b.want(`!document.querySelector("main").innerText.includes("Needs attention") && !document.scripts.length`)
	b.wantSound()
}
