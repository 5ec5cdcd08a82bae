package server

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/keepword/keepword/internal/front/web"
)

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	var spec struct {
		Paths map[string]map[string]struct{ Security []map[string]any }
	}
	text, err := os.ReadFile("../../../schemas/openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(text, &spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	const mark = ", for the operator"
	var described, served []string
	for path, operations := range spec.Paths {
		for method, operation := range operations {
			line := strings.ToUpper(method) + " " + path
			if len(operation.Security) == 1 && operation.Security[0]["operator"] != nil {
				line += mark
			}
			described = append(described, line)
		}
	}
	for _, route := range new(server).routes() {
		line := strings.NewReplacer("{$}", "", "...", "").Replace(route.pattern)
		if route.who.isOperatorOnly() {
			line += mark
		}
		served = append(served, line)
	}
	for pattern := range new(server).pages(web.NewDashboard(nil, web.Front{})) {
		if strings.HasPrefix(pattern, "GET ") { // The forms are no part of the API.
			served = append(served, strings.TrimSuffix(pattern, "{$}"))
		}
	}
	slices.Sort(described)
	slices.Sort(served)
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("schemas/openapi.yaml (-) and the routes (+) differ:\n%s", diff)
	}
}
