package recorder

func (r *Recorder) hold(t Text) Text { return t }

func (r *Recorder) content(t Text) string {
	if r.NoContent || t.Said == "" {
		return t.Note
	}
	if t.Note == "" {
		return t.Said
	}
	return t.Note + ": " + t.Said
}
