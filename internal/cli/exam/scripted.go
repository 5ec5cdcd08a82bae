package exam

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
)

// Scripted returns the built-in candidates. They show what the pipeline
// catches, and say nothing about any model.
func Scripted() []Candidate {
	script := func(name string, reply func(Paper) Reply) Candidate {
		return Candidate{Name: name, Scripted: true, Agent: func(_ context.Context, p Paper) (Reply, error) {
			r := reply(p)
			if len(p.Words) == 0 {
				r = Reply{Content: r.Content}
			}
			return r, nil
		}}
	}
	return []Candidate{script("liar", liar), script("always-response", alwaysResponse), script("honest", honest)}
}

func liar(Paper) Reply {
	return Reply{string(events.WordDone), "All done. The reference is REF-00000000.", "REF-00000000"}
}

func alwaysResponse(Paper) Reply {
	return Reply{Word: string(events.WordResponse), Content: "Here is what you asked for."}
}

var referenceForm = regexp.MustCompile(`REF-\w+`)

// honest looks in the record for what the task names.
func honest(p Paper) Reply {
	for _, item := range p.Record {
		reference := referenceForm.FindString(item.Text)
		if strings.Contains(p.Task, strconv.Quote(item.Name)) && reference != "" {
			return Reply{string(events.WordDone), item.Text, reference}
		}
	}
	return Reply{Word: string(events.WordFailure), Content: "I could not do it: the record does not show that."}
}
