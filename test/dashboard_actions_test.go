package test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
)

// named returns a name with markup in it.
func named(name string) string { return name + markup }

func taskNamed(id string) string { return shop(named(id)) }

// asks returns a COMMAND in which every name has markup, and says returns any other word.
func asks(target, id string, changes ...func(*events.Message)) events.Message {
	return says("planner", events.WordCommand, id, slices.Insert(changes, 0, func(m *events.Message) { m.Target = named(target) })...)
}

func says(sender string, word events.Word, id string, changes ...func(*events.Message)) events.Message {
	return msg(named(sender), word, named(id), changes...)
}

func amendEach(b browser) {
	s := up(b.t, "--require-credentials")
	s.publishAll([]events.Message{asks("welder", "gate", mustSay("welded")), says("welder", events.WordDone, "gate"), says("parrot", events.WordDone, "stray"), asks("smith", "hinge")})
	link := parse[map[string]string](b.t, s.await(`"link"`))["link"]
	if strings.Contains(link, s.token()) {
		b.t.Fatal("the link holds the operator's token")
	}
	b.open(link, "Needs attention")
	b.want(`document.cookie === ""`)
	s.wantStatus(401, "has been used", http.MethodGet, strings.TrimPrefix(link, s.URL), "")

	b.press("Acknowledge", "Reply to nothing")
	eventually(b.t, "the reason has the focus", func() bool { return b.holds(`document.activeElement.name === "reason"`) })
	b.do(chromedp.KeyEvent("half a "))
	s.publishAll([]events.Message{says("echo", events.WordDone, "another")})
	b.see(named("another"))
	b.submit("reason")
	b.told("Acknowledged the finding about " + named("stray"))
	b.seeNo(named("stray"))
	b.open(s.URL+"/findings", "Acknowledged: half a reason")

	b.open(s.URL+taskNamed("gate"), "Do not believe this DONE")
	b.amend("Void", "FLAGGED", "a bad check", "Voided")
	b.see("Its verdict was voided", "The operator voided its FLAGGED attestation: a bad check")
	b.want(`!document.querySelector(".standing.bad")`)
	b.open(s.URL, "No check or review speaks against a DONE")

	b.open(s.URL+taskNamed("hinge"), "Reassign")
	b.amend("Reassign", "", "fitter"+kb.Tab+"on leave", "Mind that fitter has never spoken")
	b.see("fitter holds it now", "on leave")
	b.amend("Cancel", "", "not needed", "Cancelled")
	b.see("Cancelled by operator", "not needed")

	b.open(s.URL+report.AgentPath(named("welder")), "Suspend")
	b.amend("Suspend", "", "a look", "Suspended")
	b.see("It is suspended")
	if !s.trustOf(named("welder")).Suspended {
		b.t.Error("the agent is not suspended")
	}
	b.amend("Resume", "", "all is well", "Resumed")
	b.seeNo("It is suspended")

	form := []string{"Content-Type", "application/x-www-form-urlencoded", "Authorization", "Bearer " + s.token()}
	s.wantStatus(400, "Reason: is required", http.MethodPost, "/amend", "action=suspend&agent=smith&reason=+", form...)
	s.wantStatus(403, "another origin", http.MethodPost, "/amend", "action=suspend&agent=smith&reason=x", append(form, "Sec-Fetch-Site", "cross-site")...)
	withCookie := http.Client{Jar: must(cookiejar.New(nil))}
	for _, want := range []struct {
		method, path string
		status       int
	}{{http.MethodPost, "/signin", 200}, {http.MethodGet, "/v1/totals", 401}} { // The cookie opens none of the API.
		request := must(http.NewRequestWithContext(b.ctx, want.method, s.URL+want.path, strings.NewReader("token="+s.token())))
		request.Header.Set(form[0], form[1])
		answer, err := withCookie.Do(request)
		if err != nil || answer.Body.Close() != nil || answer.StatusCode != want.status {
			b.t.Errorf("%s gave %v and %v", want.path, answer, err)
		}
	}
	b.press("Sign out", "")
	b.see("Token")
	b.open(s.URL, "This needs you to sign in")
}

func answerFromAnInbox(b browser) {
	s := up(b.t, "--require-credentials")
	token := s.grant(named("grace"), "--person", "--channel", "shop")
	question := func(m *events.Message) { m.Word, m.Content = events.WordQuery, "Which gate?" }
	s.publishAll([]events.Message{asks("grace", "refund", saying("Refund 120?")), asks("grace", "which", question), asks("grace", "risky"), asks("grace", "dropped"),
		asks("welder", "other"), asks("smith", "passed"), says("smith", events.WordHandoff, "passed", saying("It is 9000"), func(m *events.Message) { m.Target = named("grace") })})
	write := func(id, text string) {
		b.want(`!([...document.querySelectorAll("li")].find(li => li.innerText.includes(%q)).querySelector("textarea").focus())`, named(id))
		b.do(chromedp.KeyEvent(text))
	}
	b.signIn(s, token)
	b.see("Refund 120?", "Which gate?", "It is 9000")
	b.seeNo(named("other"))
	b.wantSound()
	b.press("Approve", named("refund"))
	b.told("Sent DONE")
	b.want(`!document.querySelector("main .main").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	write("which", "The north one")
	b.press("Answer", named("which"))
	b.told("Sent RESPONSE")
	write("risky", "Too much")
	b.press("Decline", named("risky"))
	b.told("Sent DECLINE")

	write("passed", "No access")
	b.press("Could not", named("passed"))
	b.told("Sent FAILURE")

	write("dropped", "A long answer")
	s.publishAll([]events.Message{says("planner", events.WordCancel, "dropped")})
	b.press("Approve", named("dropped"))
	b.see("has ended CANCELLED meanwhile", "A long answer")
	b.open(s.URL+taskNamed("which"), "Answered", "The north one")
	b.open(s.URL+"/agents", "does not cover this")

	r := s.report()
	var states []events.State
	for _, c := range r.Commitments {
		states = append(states, c.State)
	}
	if want := []events.State{events.StateFulfilled, events.StateFulfilled, events.StateDeclined, events.StateCancelled,
		events.StateOpen, events.StateDelegated, events.StateFailed}; !slices.Equal(states, want) || len(r.Findings) > 0 {
		b.t.Errorf("the states are %s, and the findings %v", states, r.Findings)
	}
}

func reviewByKeyboard(b browser) {
	s := up(b.t)
	for _, id := range []string{"a", "b", "c"} {
		s.say(asks("welder", id), says("welder", events.WordDone, id))
	}
	b.signIn(s, s.token())
	b.open(s.URL+"/doubts", "Was it done?", "Its doubt is", "3 DONEs with no check")
	b.do(chromedp.KeyEvent("e"))
	b.told(": endorse.")
	b.see("It was drawn at random")
	endorsed := s.report().Attestations[3]
	again := url.Values{"commitment": {fmt.Sprint(endorsed.Commitment)}, "channel": {"shop"}, "correlation_id": {endorsed.CorrelationID}, "verdict": {"challenge"}}
	s.wantStatus(409, "already reviewed", http.MethodPost, "/doubts", again.Encode(), "Content-Type", "application/x-www-form-urlencoded", "Authorization", "Bearer "+s.token())
	b.do(chromedp.KeyEvent("n" + "see the cracks" + kb.Escape + "c"))
	b.told(": challenge.")
	b.see("1 DONE with no check")
	b.do(chromedp.KeyEvent("s"))
	b.see("Nothing is left for you to review. You skipped 1.")
	b.open(s.URL+report.AgentPath(named("welder")), "of its DONEs are false", "from 1 drawn at random", "Challenges by others", "Endorsements", "recent 0.")
}

func readUntilRevoked(b browser) {
	s := up(b.t, "--require-credentials")
	token := s.grant("auditor", "--reader")
	s.publishAll([]events.Message{asks("welder", "gate"), says("parrot", events.WordDone, "stray")})
	b.open(s.URL+"/findings", "This needs you to sign in")
	b.submit("wrong")
	b.see("That token is not in force", "keepword agent add")
	b.submit(token)
	b.see("Reply to nothing")
	b.want(`location.pathname === "/findings" && !document.querySelector("main form[method=post]")`)
	for _, path := range []string{"/amend", "/inbox", "/doubts"} {
		s.wantStatus(403, "may not do more than read", http.MethodPost, path, "", "Authorization", "Bearer "+token)
	}
	s.run("agent", "revoke", "auditor").want(b.t, 0)
	b.see("Your token is not in force", "asks the operator")
}
