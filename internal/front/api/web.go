package api

import "github.com/keepword/keepword/internal/front/web"

// webRoutes are the dashboard. It shows only what anyone may ask for.
func (s *server) webRoutes() (routes []route) {
	for pattern, handle := range web.Dashboard(s.Bus) {
		routes = append(routes, route{pattern, anyone, handle})
	}
	return routes
}
