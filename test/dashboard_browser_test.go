package test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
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
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := browser{t, ctx}
	b.do(chromedp.Navigate("about:blank")) // It lives as long as the context that first uses it.
	return b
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

// seeNo waits until a text has gone from the page.
func (b browser) seeNo(text string) {
	b.t.Helper()
	eventually(b.t, "the page loses "+text, func() bool { return b.holds(`!document.querySelector("main").innerText.includes(%q)`, text) })
}

// open goes to a page, which must show each text and be sound.
func (b browser) open(address string, texts ...string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.see(texts...)
	b.wantSound()
}

// press takes a button, or opens an action, by keyboard. It is the first with that text in
// a row that has another.
func (b browser) press(label, row string) {
	b.t.Helper()
	b.want(`!([...document.querySelectorAll("button, summary")].find(e => e.checkVisibility() && e.textContent === %q &&
		e.closest("li, body").innerText.includes(%q)).focus())`, label, row)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// submit types into the field that has the focus, and sends its form.
func (b browser) submit(keys string) {
	b.t.Helper()
	eventually(b.t, "a field has the focus", func() bool { return b.holds(`document.activeElement.matches("main input")`) })
	b.do(chromedp.KeyEvent(keys + kb.Enter))
}

// told waits to be told what came of an action.
func (b browser) told(text string) {
	b.t.Helper()
	eventually(b.t, "the page says "+text, func() bool {
		return b.holds(`document.readyState === "complete" && document.getElementById("outcome").innerText.includes(%q)`, text)
	})
}

// amend opens an action in a row, fills it in and waits for its outcome.
func (b browser) amend(verb, row, keys, outcome string) {
	b.t.Helper()
	b.press(verb, row)
	b.submit(keys)
	b.told(outcome)
	b.wantSound()
}

func (b browser) signIn(s *system, token string) {
	b.t.Helper()
	b.open(s.URL+"/signin", "Token")
	b.submit(token)
	eventually(b.t, "the visitor is signed in", func() bool { return b.holds(`document.querySelector("form[action='/signout']")`) })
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

// inABrowser runs scenes one after another in one tab.
func inABrowser(t *testing.T, scenes map[string]func(browser)) {
	t.Parallel()
	b := newBrowser(t)
	for _, name := range slices.Sorted(maps.Keys(scenes)) {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(b.ctx, 4*patience)
			defer cancel()
			defer func() {
				if text, err := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText")); t.Failed() && err == nil {
					t.Logf("the page shows:\n%.3000s", text)
				}
			}()
			scenes[name](browser{t, ctx})
		})
	}
}

func TestInABrowser(t *testing.T) {
	inABrowser(t, map[string]func(browser){
		"a finding arrives and leads to its timeline and agent": followAFinding,
		"markup is text at phone width":                         readMarkup,
		"the operator amends":                                   amendEach,
		"a person answers from an inbox":                        answerFromAnInbox,
		"doubts are reviewed by keyboard":                       reviewByKeyboard,
		"a reader only reads, until revoked":                    readUntilRevoked,
	})
}

func followAFinding(b browser) {
	s := up(b.t, "--demo")
	s.say(msg("planner", events.WordEvent, "open"))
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
}

func readMarkup(b browser) {
	s, log := up(b.t), marked()
	defer b.do(chromedp.EmulateViewport(1280, 800))
	b.do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(s.URL))
	b.see("Nothing has been said yet")
	b.wantSound()
	b.want(`(getSelection().selectAllChildren(document.querySelector("pre")), getSelection().type === "Range")`)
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
	b.want(`!document.querySelector(".finding .id").focus()`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("Do not believe this DONE", "content "+markup)
	b.want(`!document.querySelector("main").innerText.includes("Needs attention") && !document.scripts.length`)
	b.wantSound()
}
