// A Watermill consumer that fails on its first record, and prints the others.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	brokers := []string{os.Getenv("BROKERS")}
	logger := watermill.NewStdLogger(false, false)
	settings := kafka.DefaultSaramaSubscriberConfig()
	settings.Consumer.Offsets.Initial = sarama.OffsetOldest
	subscriber := must(kafka.NewSubscriber(kafka.SubscriberConfig{
		Brokers:               brokers,
		ConsumerGroup:         os.Getenv("GROUP"),
		OverwriteSaramaConfig: settings,
		Unmarshaler:           kafka.DefaultMarshaler{},
	}, logger))
	publisher := must(kafka.NewPublisher(kafka.PublisherConfig{
		Brokers:   brokers,
		Marshaler: kafka.DefaultMarshaler{},
	}, logger))

	var hasFailed atomic.Bool
	router := must(message.NewRouter(message.RouterConfig{}, logger))
	router.AddMiddleware(must(middleware.PoisonQueue(publisher, os.Getenv("DLT"))))
	router.AddConsumerHandler("orders", os.Getenv("TOPIC"), subscriber, func(m *message.Message) error {
		if !hasFailed.Swap(true) {
			return errors.New("no stock")
		}
		fmt.Printf("saved %s\n", m.Payload)
		return nil
	})
	log.Fatal(router.Run(context.Background()))
}
