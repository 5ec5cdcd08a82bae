package web

import (
	"cmp"
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// A rejection is one with what its record says of itself.
type rejection struct {
	events.Rejection
	Label query.Label
}

func (v visit) rejected() view {
	f := v.filter()
	f.Kind, f.Newest = v.query.Get("field"), v.audit == nil // A file's first fault is the one to mend.
	rows := listOf(v, "after", views.Ingest, v.labelledRejections, f)
	if why := v.absent[views.Verifier]; why != "" && rows.Missing == "" {
		rows.Missing = "Rejected REFUSALs cannot be shown. " + why
	}
	return view{
		template: "rejected", title: "Rejected messages", about: "They broke the protocol, and had no other effect", section: "/rejected",
		form: v.form(field{Name: "agent", Label: "Sender"}, field{Name: "channel", Label: "Channel"}, field{Name: "field", Label: "Field at fault"}),
		data: rows,
	}
}

// labelledRejections selects by the labels, so it reads each record. The filter's kind is the field at fault.
func (v visit) labelledRejections(ctx context.Context, f listing.Filter) (page listing.Page[rejection], _ error) {
	all := f
	all.Agent, all.Channel = "", ""
	found, err := v.Rejections(ctx, all)
	for _, r := range found.Rows {
		row := rejection{Rejection: r}
		if !listing.Allows(f.Kind, r.Field) {
			continue
		}
		if v.labelOf != nil {
			if row.Label, err = v.labelOf(ctx, r.Cause); err != nil {
				break
			}
		}
		row.Channel = cmp.Or(r.Channel, row.Label.Channel)
		if (listing.Allows(f.Agent, r.Agent) || f.Agent == row.Label.Sender) && listing.Allows(f.Channel, row.Channel) {
			page.Rows = append(page.Rows, row)
		}
	}
	page.Next = found.Next
	return page, err
}
