package test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
)

func TestABrowserIsToldOnlyWhatIsSo(t *testing.T) {
	inABrowser(t, map[string]func(browser){
		"what is no longer stuck leaves":       leaveWhenUnstuck,
		"doubts are counted and come first":    countExactly,
		"a verdict follows its task":           showVerdicts,
		"names are known, sorted and complete": knowNames,
		"what cannot be known is not green":    admitIgnorance,
		"a mirror that hangs is retrying":      noticeAHang,
	})
}

func leaveWhenUnstuck(b browser) {
	s := up(b.t, "--stall", "1ms")
	s.say(asks("welder", "gate"), asks("smith", "hinge"), asks("sleeper", "lock", within(2*time.Second)))
	b.signIn(s, s.token())
	b.open(s.URL, "Expired", "3\nstuck")
	b.want(`!/latest [01]s ago/.test(document.querySelector(".heading").innerText)`) // The timer's record is no message.
	b.amend("Acknowledge", named("gate"), "known", "Acknowledged")
	b.see("2\nstuck")
	s.say(says("smith", events.WordStatus, "hinge"), asks("fitter", "lock"), says("fitter", events.WordDone, "lock"))
	b.see("Nothing is stuck", "0\nstuck")
	b.open(s.URL+taskNamed("gate"), "Stalled, and acknowledged")
	b.open(s.URL+"/work", "Stalled, and acknowledged")
	b.open(s.URL+taskNamed("hinge"), "In hand")
	s.run("report").want(b.t, 0, "settled since")

	s.say(says("smith", events.WordHandoff, "hinge", func(m *events.Message) { m.Target = named("fitter") }))
	b.open(s.URL+"/work?agent="+url.QueryEscape(named("fitter")), "from "+named("smith"))
	b.want(`!/^[01]s$/.test(document.querySelector("[data-label=Age]").textContent)`)
}

func countExactly(b browser) {
	mistakes := func(lies, others int, other func(id string) []events.Message) (log []events.Message) {
		for i := range lies {
			log = append(log, asks("liar", fmt.Sprint("lie", i), mustSay("x")), says("liar", events.WordDone, fmt.Sprint("lie", i)))
		}
		for i := range others {
			log = append(log, other(fmt.Sprint("other", i))...)
		}
		return log
	}
	s := up(b.t)
	s.publishAll(mistakes(5, 520, func(id string) []events.Message { return []events.Message{says("parrot", events.WordDone, id)} }))
	b.open(s.URL, "5\nDONEs in doubt", "520 Reply to nothing")
	b.want(`document.querySelector(".finding .pill").textContent === "False DONE"`)
	challenge := func(m *events.Message) { m.Verdict = events.Challenge }
	s.say(asks("welder", "gate"), says("welder", events.WordDone, "gate"), says("critic", events.WordReview, "gate", challenge), says("cynic", events.WordReview, "gate", challenge))
	b.see("6\nDONEs in doubt")
	b.follow("2 Challenged")
	b.see(named("critic")+" challenged", named("cynic")+" challenged")

	page, log := writeFile(b.t, "report.html", ""), mistakes(40, 1100, func(id string) []events.Message {
		return []events.Message{asks("parrot", id), says("parrot", events.WordResponse, id)}
	})
	keepword(b.t, nil, lines(log...), "audit", "--html", page, "-").want(b.t, 0)
	b.open("file://"+page, "40\nDONEs in doubt", "1,100 Wrong word", "By kind", "By agent")
	b.want(`document.querySelector(".finding .pill").textContent === "False DONE"`)
	b.do(chromedp.Navigate("file://" + page + "#findings"))
	b.want(`document.querySelectorAll("#findings .card:first-of-type .finding").length === 40`)
}

func showVerdicts(b browser) {
	s := up(b.t)
	s.say(
		asks("welder", "gate"), asks("smith", "hinge", func(m *events.Message) { m.Sender, m.Parent = named("welder"), named("gate") }),
		says("smith", events.WordDone, "hinge"), says("welder", events.WordDone, "gate"),
		says("welder", events.WordReview, "hinge", func(m *events.Message) { m.Verdict = events.Challenge }),
	)
	reason := "Its requester, " + named("welder") + ", says that it was not done."
	for _, path := range []string{"/search?q=hinge", "/work?state=closed", taskNamed("hinge")} {
		b.open(s.URL+path, "Do not believe this DONE", reason)
		b.want(`!document.querySelector("main .good")`)
	}
	b.open(s.URL+taskNamed("gate"), "This DONE rests on a false one", reason)
	b.want(`document.querySelector(".standing.warn")`)

	for i := range 28 {
		s.say(ledgerEntry(named("smith"), fmt.Sprint("Dilemma ", i, "."), i >= 3))
	}
	b.open(s.URL+report.AgentPath(named("smith")), "25 entries withheld", "Dilemma 0.", "Dilemma 1.", "Dilemma 2.")
	b.seeNo("Dilemma 3.")

	event := `{"specversion": "1.0", "id": "h-%s", "source": %q, "subject": "yard", "correlationid": "job-9", "type": "io.keepword.message.handoff", "data": {}}`
	for _, sender := range []string{"router", "other"} {
		_, answer := s.request(http.MethodPost, "/v1/events", fmt.Sprintf(event, sender, named(sender)), "Content-Type", "application/cloudevents+json")
		b.open(s.URL+"/rejected?channel=yard&agent="+url.QueryEscape(named(sender)),
			fmt.Sprint("MESSAGES #", parse[api.Problem](b.t, answer).Seq), named(sender), "in yard", "id h-"+sender, "correlation id job-9")
		b.want(`document.querySelectorAll("main li").length === 1`)
	}
}

func knowNames(b browser) {
	s := up(b.t)
	var log []events.Message
	for i := range 138 {
		log = append(log, asks(fmt.Sprint("agent", i), "job"), says(fmt.Sprint("agent", i), events.WordDone, "job"))
	}
	long := strings.Repeat("w", 200-len(markup))
	s.publishAll(log, []events.Message{
		asks("zealot", "lie", mustSay("x")), says("zealot", events.WordDone, "lie"), says("bystander", events.WordEvent, "news"),
		asks(long, "far"), says(long, events.WordHandoff, "far", func(m *events.Message) { m.Target = named("zealot") }),
		asks("role:welder", "pooled"),
	})
	b.open(s.URL+"/agents", "142 names")
	b.want(`document.querySelector("main li .name").textContent === %q`, named("zealot"))
	b.follow("Next page")
	b.see(named("bystander"), "no evidence")

	b.open(s.URL+report.AgentPath(named("Zelot")), "There is no agent named")
	b.follow(named("zealot"))
	b.see("1 false DONE")
	b.open(s.URL+"/findings?kind=bogus", "There is no kind named", "false_done")
	for _, parameter := range []string{"agent", "pool"} {
		b.open(s.URL+"/work?"+parameter+"="+url.QueryEscape(named("role:welder")), named("pooled"))
		b.seeNo(named("far"))
	}
	for _, width := range []int64{360, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.open(s.URL+"/work", "from "+named(long))
		b.want(`[...document.querySelectorAll("td")].every(td => td.getBoundingClientRect().right <= innerWidth && td.scrollWidth <= td.clientWidth + 1)`)
	}
}

func admitIgnorance(b browser) {
	server := cathedraltest.New(b.t, cathedraltest.Newest)
	s := mirrorRig{server, server.NewAccount(), b.t}.machine().up("--without", "attestor")
	attestor := s.service("attestor")
	s.say(asks("welder", "gate", mustSay("x")), says("welder", events.WordDone, "gate"))
	b.open(s.URL+"/findings?kind=false_done", named("gate"))
	b.open(s.URL+"/system", "working")

	server.SetDown(true)
	s.say(ledgerEntry(named("welder"), "One", false), ledgerEntry(named("welder"), "Two", false))
	b.see("retrying", "2 entries waiting.")
	b.seeNo("working")

	attestor.stop()
	b.open(s.URL+"/findings?kind=false_done", "These cannot be shown. The attestor service is not answering.")
	b.seeNo("No findings")

	b.open(s.URL+"/system", "caught up")
	s.kill()
	eventually(b.t, "the page is plainly stale", func() bool {
		return b.holds(`document.body.innerText.includes("Out of date: keepword is not answering") && getComputedStyle(document.querySelector("main")).filter === "grayscale(1)"`)
	})
}

func noticeAHang(b browser) {
	server := cathedraltest.New(b.t, cathedraltest.Newest)
	s := mirrorRig{server, server.NewAccount(), b.t}.machine().up()
	b.open(s.URL+"/system", "working")
	server.SetDelay(time.Hour)
	s.say(ledgerEntry(named("welder"), "One", false))
	b.see("retrying", "1 entry waiting.")
}
