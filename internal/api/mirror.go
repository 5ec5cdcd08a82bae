package api

func (s *server) mirrorRoutes() []route { return nil }
