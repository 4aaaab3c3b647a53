package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// player has one method for each scenario. A scenario that fails panics.
type player struct {
	settings
	ctx    context.Context
	client *a2aclient.Client
}

func stateOf(event a2a.Event) string {
	var status a2a.TaskStatus
	switch event := event.(type) {
	case *a2a.Task:
		status = event.Status
	case *a2a.TaskStatusUpdateEvent:
		status = event.Status
	}
	return strings.TrimPrefix(string(status.State), "TASK_STATE_")
}

func textOf(parts a2a.ContentParts) (text string) {
	for _, part := range parts {
		text += part.Text()
	}
	return text
}

func request(text string, more ...*a2a.Part) *a2a.SendMessageRequest {
	parts := append([]*a2a.Part{a2a.NewTextPart(text)}, more...)
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, parts...)}
}

// openWebhook's channel gives COMPLETED once a notification with the token reports it.
func openWebhook() (*a2a.PushConfig, <-chan string) {
	listener, address := listen()
	config := &a2a.PushConfig{URL: "http://" + address, Token: "webhook-token"}
	completed := make(chan string, 1)
	go http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, posted *http.Request) {
		var body a2a.StreamResponse
		check(json.NewDecoder(posted.Body).Decode(&body))
		if posted.Header.Get("A2A-Notification-Token") == config.Token && stateOf(body.Event) == "COMPLETED" {
			completed <- "COMPLETED"
		}
	}))
	return config, completed
}

func (p player) send(request *a2a.SendMessageRequest) *a2a.Task {
	return must(p.client.SendMessage(p.ctx, request)).(*a2a.Task)
}

func (p player) answer(asked *a2a.Task) {
	answer := request("Oslo")
	answer.Message.TaskID = asked.ID
	p.send(answer)
}

func (p player) message() string {
	return textOf(must(p.client.SendMessage(p.ctx, request("hi"))).(*a2a.Message).Parts)
}

func (p player) turns() string {
	asked := p.send(request("ask"))
	p.answer(asked)
	done := must(p.client.GetTask(p.ctx, &a2a.GetTaskRequest{ID: asked.ID}))
	seen := []string{stateOf(asked), textOf(asked.Status.Message.Parts), stateOf(done), textOf(done.Artifacts[0].Parts)}
	return strings.Join(seen, " ")
}

func (p player) streaming() string {
	var text, state string
	for event, err := range p.client.SendStreamingMessage(p.ctx, request("stream")) {
		check(err)
		if update, ok := event.(*a2a.TaskArtifactUpdateEvent); ok {
			text += textOf(update.Artifact.Parts)
		}
		state = stateOf(event)
	}
	return text + " " + state
}

func (p player) files() string {
	file := a2a.NewRawPart([]byte{0x00, 0xff, 0x10})
	file.MediaType = "application/octet-stream"
	parts := p.send(request("echo", file, a2a.NewDataPart(map[string]any{"seats": 3}))).Artifacts[0].Parts
	return fmt.Sprintf("%x %s %v", parts[1].Raw(), parts[1].MediaType, parts[2].Data().(map[string]any)["seats"])
}

func (p player) cancel() (state string) {
	hang := request("hang")
	hang.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	id := p.send(hang).ID
	for event, err := range p.client.SubscribeToTask(p.ctx, &a2a.SubscribeToTaskRequest{ID: id}) {
		check(err)
		if state == "" {
			must(p.client.CancelTask(p.ctx, &a2a.CancelTaskRequest{ID: id}))
		}
		state = stateOf(event)
	}
	return state
}

func (p player) push() string {
	config, completed := openWebhook()
	asked := p.send(request("ask"))
	config.TaskID, config.ID = asked.ID, "hook"
	must(p.client.CreateTaskPushConfig(p.ctx, config))
	stored := must(p.client.GetTaskPushConfig(p.ctx, &a2a.GetTaskPushConfigRequest{TaskID: asked.ID, ID: "hook"}))
	p.answer(asked)
	return stored.ID + " " + <-completed
}

func (p player) inlinePush() string {
	config, completed := openWebhook()
	echo := request("echo")
	echo.Config = &a2a.SendMessageConfig{PushConfig: config}
	p.send(echo)
	return <-completed
}

func (p player) signature() string {
	verify := func(key string) error {
		keys := a2acrypto.KeyResolverFunc(func(context.Context, string) (crypto.PublicKey, error) {
			return x509.ParsePKIXPublicKey(der(key))
		})
		resolver := agentcard.Resolver{Verifier: a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: keys})}
		_, err := resolver.Resolve(p.ctx, p.URL)
		return err
	}
	check(verify(p.PublicKey))
	if verify(p.OtherKey) == nil {
		return "any key passes"
	}
	return "verified"
}

func (p player) errors() string {
	_, err := p.client.GetTask(p.ctx, &a2a.GetTaskRequest{ID: "nope"})
	if errors.Is(err, a2a.ErrTaskNotFound) {
		return "not found"
	}
	return fmt.Sprint(err)
}

func outcome(scenario func() string, timeout time.Duration) string {
	result := make(chan string, 1)
	go func() {
		defer func() {
			if failure := recover(); failure != nil {
				result <- fmt.Sprint(failure)
			}
		}()
		result <- scenario()
	}()
	select {
	case seen := <-result:
		return seen
	case <-time.After(timeout):
		return "timed out"
	}
}

func play(given settings) {
	transport := map[string]a2aclient.FactoryOption{
		"JSONRPC":   a2aclient.WithJSONRPCTransport(nil),
		"HTTP+JSON": a2aclient.WithRESTTransport(nil),
		"GRPC":      grpcv1.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
	}[given.Binding]
	ctx := a2aclient.AttachServiceParams(context.Background(), a2aclient.ServiceParams{"authorization": {"Bearer " + given.Token}})
	card := must(agentcard.DefaultResolver.Resolve(ctx, given.URL))
	p := player{given, ctx, must(a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport))}

	results := map[string]string{}
	for name, scenario := range map[string]func() string{
		"message":    p.message,
		"turns":      p.turns,
		"streaming":  p.streaming,
		"files":      p.files,
		"cancel":     p.cancel,
		"push":       p.push,
		"inlinePush": p.inlinePush,
		"signature":  p.signature,
		"errors":     p.errors,
	} {
		results[name] = outcome(scenario, time.Duration(given.TimeoutMs)*time.Millisecond)
	}
	check(json.NewEncoder(os.Stdout).Encode(results))
}
