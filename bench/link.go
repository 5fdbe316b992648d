package main

import (
	"context"
	"net"
	"sync"
	"time"
)

// The slow link.
const (
	roundTrip      = 50 * time.Millisecond
	bytesPerSecond = 100e6 / 8
)

// A wire is one direction of the link. All connections share its bandwidth.
type wire struct {
	mu   sync.Mutex
	free time.Time // when all that was sent so far has left
}

func (w *wire) arrival(bytes int) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now(); w.free.Before(now) {
		w.free = now
	}
	w.free = w.free.Add(time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second)))
	return w.free.Add(roundTrip / 2)
}

// A link is both directions.
type link struct{ up, down wire }

// to returns a loopback address that reaches target through the link. Opening
// a connection costs a round trip, as TCP's handshake does.
func (k *link) to(ctx context.Context, target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				time.Sleep(roundTrip)
				far, err := net.Dial("tcp", target)
				if err != nil {
					_ = near.Close()
					return
				}
				go k.up.carry(near, far)
				k.down.carry(far, near)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

func (w *wire) carry(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 24) // a window of about one round trip
	go func() {
		defer close(inFlight)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if inFlight <- (packet{data[:n], w.arrival(n)}); err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
