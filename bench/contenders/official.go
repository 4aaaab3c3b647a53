// The official Go SDK, in memory. It is built in the interop peer's module, which pins the version.
package main

import (
	"context"
	"fmt"
	"iter"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

type echo struct{ behaviour string }

func (agent echo) Execute(ctx context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		text := turn.Message.Parts[0].Text()
		if agent.behaviour == "reply" {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text)), nil)
			return
		}
		if !yield(a2a.NewSubmittedTask(turn, turn.Message), nil) ||
			!yield(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateWorking, nil), nil) {
			return
		}
		if agent.behaviour == "hold" {
			<-ctx.Done()
			return
		}
		count := 1
		chunk := func(index int) string { return fmt.Sprintf("%020d", index) }
		if agent.behaviour == "tokens" {
			chunk = pacedTokens(time.Now())
		}
		if agent.behaviour != "echo" {
			count, _ = strconv.Atoi(text)
			text = chunk(0)
		}
		first := a2a.NewArtifactEvent(turn, a2a.NewTextPart(text))
		open := yield(first, nil)
		for index := 1; open && index < count; index++ {
			open = yield(a2a.NewArtifactUpdateEvent(turn, first.Artifact.ID, a2a.NewTextPart(chunk(index))), nil)
		}
		if open {
			yield(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

// The tokens of tokens.js. Each is given when it is due.
func pacedTokens(start time.Time) func(int) string {
	return func(index int) string {
		due := start.Add(time.Duration(index) * 20 * time.Millisecond)
		time.Sleep(time.Until(due))
		return fmt.Sprintf("%04s%02s", strconv.FormatInt(due.UnixMilli()%(36*36*36*36), 36), strconv.FormatInt(int64(index%(36*36)), 36))
	}
}

func (echo) Cancel(_ context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateCanceled, nil), nil)
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/a2a/jsonrpc", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(echo{os.Getenv("BEHAVIOUR")})))
	fmt.Printf("listening at http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}
