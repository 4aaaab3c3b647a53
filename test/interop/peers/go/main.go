// The interop peer on the official Go SDK. Its arguments are "server" or "client", and the settings as JSON.
package main

import (
	"encoding/json"
	"encoding/pem"
	"net"
	"os"
)

type settings struct {
	URL, Binding, Version, Token    string
	PrivateKey, PublicKey, OtherKey string
	TimeoutMs                       int
}

func main() {
	var given settings
	check(json.Unmarshal([]byte(os.Args[2]), &given))
	if os.Args[1] == "server" {
		serve(given)
	} else {
		play(given)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func der(pemText string) []byte {
	block, _ := pem.Decode([]byte(pemText))
	return block.Bytes
}

func listen() (net.Listener, string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	return listener, listener.Addr().String()
}
