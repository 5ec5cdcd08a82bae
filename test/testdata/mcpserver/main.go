// Command mcpserver is an MCP server that knows nothing of keepword.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type text struct {
	Text string `json:"text"`
}

func main() {
	// One tool to a page makes whoever lists them follow the cursor.
	server := mcp.NewServer(&mcp.Implementation{Name: "bare", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	add := func(name string, readOnly bool, run func(context.Context, string) (string, error)) {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
		mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in text) (*mcp.CallToolResult, text, error) {
			out, err := run(ctx, in.Text)
			return nil, text{out}, err
		})
	}
	add("read", true, func(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil })
	add("write", false, func(_ context.Context, s string) (string, error) { return "wrote " + s, nil })
	add("fail", false, func(context.Context, string) (string, error) { return "", errors.New("the disk is full") })
	add("hang", false, func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	add("crash", false, func(context.Context, string) (string, error) { os.Exit(3); return "", nil })
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
