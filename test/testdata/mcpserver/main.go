// Command mcpserver is an MCP server that knows nothing of keepword. Given an address,
// it joins its input and output to that, so that a test can play the server.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type text struct {
	Text string `json:"text"`
}

func join(address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	go io.Copy(conn, os.Stdin)
	io.Copy(os.Stdout, conn)
}

// confirm reports its progress, and asks the user before it goes on.
func confirm(ctx context.Context, r *mcp.CallToolRequest, _ text) (*mcp.CallToolResult, any, error) {
	if r.Params.InputResponses == nil {
		err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Total: 2, Message: "found 3 files"})
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Delete them?"}}}, nil, err
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "deleted"}}}, nil, nil
}

func main() {
	if len(os.Args) > 1 {
		join(os.Args[1])
		return
	}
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
	mcp.AddTool(server, &mcp.Tool{Name: "confirm"}, confirm)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
