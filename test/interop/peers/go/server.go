package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"iter"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	grpcv0 "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	grpcv1 "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/push"
	"google.golang.org/grpc"
)

// script acts as ../../scripted-agent.ts does.
type script struct{}

func eventsFor(turn *a2asrv.ExecutorContext) []a2a.Event {
	text := turn.Message.Parts[0].Text()
	if text == "hi" {
		return []a2a.Event{a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Hello"))}
	}
	var events []a2a.Event
	if turn.StoredTask == nil {
		events = append(events, a2a.NewSubmittedTask(turn, turn.Message))
	}
	events = append(events, a2a.NewStatusUpdateEvent(turn, a2a.TaskStateWorking, nil))
	switch {
	case turn.StoredTask != nil:
		events = append(events, a2a.NewArtifactEvent(turn, a2a.NewTextPart("To "+text)))
	case text == "ask":
		question := a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Where?"))
		return append(events, a2a.NewStatusUpdateEvent(turn, a2a.TaskStateInputRequired, question))
	case text == "hang":
		return events
	case text == "stream":
		first := a2a.NewArtifactEvent(turn, a2a.NewTextPart("a"))
		events = append(events, first)
		for _, chunk := range []string{"b", "c"} {
			events = append(events, a2a.NewArtifactUpdateEvent(turn, first.Artifact.ID, a2a.NewTextPart(chunk)))
		}
	default:
		events = append(events, a2a.NewArtifactEvent(turn, turn.Message.Parts...))
	}
	return append(events, a2a.NewStatusUpdateEvent(turn, a2a.TaskStateCompleted, nil))
}

func (script) Execute(ctx context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range eventsFor(turn) {
			if !yield(event, nil) {
				return
			}
		}
		if turn.Message.Parts[0].Text() == "hang" {
			<-ctx.Done()
		}
	}
}

func (script) Cancel(_ context.Context, turn *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(turn, a2a.TaskStateCanceled, nil), nil)
	}
}

func serve(given settings) {
	httpListener, httpAddress := listen()
	grpcListener, grpcAddress := listen()
	url := "http://" + httpAddress

	card := &a2a.AgentCard{
		Name:                 "Bücherei",
		Description:          "Follows the interop script.",
		Version:              "1",
		Capabilities:         a2a.AgentCapabilities{Streaming: true, PushNotifications: true},
		SecuritySchemes:      a2a.NamedSecuritySchemes{"bearer": a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"bearer": {}}},
		DefaultInputModes:    []string{"text/plain", "application/json", "application/octet-stream"},
		DefaultOutputModes:   []string{"text/plain"},
		Skills:               []a2a.AgentSkill{{ID: "script", Name: "Script", Description: "Follows it.", Tags: []string{"test"}}},
	}
	for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
		base := url + "/" + string(version)
		card.SupportedInterfaces = append(card.SupportedInterfaces,
			&a2a.AgentInterface{URL: base + "/rpc", ProtocolBinding: "JSONRPC", ProtocolVersion: version},
			&a2a.AgentInterface{URL: base + "/rest", ProtocolBinding: "HTTP+JSON", ProtocolVersion: version},
			&a2a.AgentInterface{URL: grpcAddress, ProtocolBinding: "GRPC", ProtocolVersion: version},
		)
	}
	key := must(x509.ParsePKCS8PrivateKey(der(given.PrivateKey))).(crypto.Signer)
	signer := must(a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: key, KeyID: "peer"}))
	signed := a2asrv.NewSignedCardProducer(
		a2asrv.AgentCardProducerFn(func(context.Context) (*a2a.AgentCard, error) { return card, nil }),
		func(context.Context) ([]*a2acrypto.Signer, error) { return []*a2acrypto.Signer{signer}, nil },
	)

	// The test's webhook is on loopback.
	sender := push.NewHTTPPushSender(&push.HTTPSenderConfig{AllowPrivateNetworks: true})
	handler := a2asrv.NewHandler(script{}, a2asrv.WithPushNotifications(push.NewInMemoryStore(), sender))

	grpcServer := grpc.NewServer()
	grpcv1.NewHandler(handler).RegisterWith(grpcServer)
	grpcv0.NewHandler(handler).RegisterWith(grpcServer)
	go func() { check(grpcServer.Serve(grpcListener)) }()

	http.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(signed))
	http.Handle("/1.0/rpc", a2asrv.NewJSONRPCHandler(handler))
	http.Handle("/1.0/rest/", http.StripPrefix("/1.0/rest", a2asrv.NewRESTHandler(handler)))
	http.Handle("/0.3/rpc", a2av0.NewJSONRPCHandler(handler))
	http.Handle("/0.3/rest/", http.StripPrefix("/0.3/rest", a2av0.NewRESTHandler(handler)))
	fmt.Println("listening at", url)
	check(http.Serve(httpListener, nil))
}
