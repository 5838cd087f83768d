module retryd.io/client

go 1.26.0

require (
	github.com/klauspost/compress v1.20.5
	github.com/twmb/franz-go v1.22.4
	github.com/twmb/franz-go/pkg/kadm v1.20.0
	github.com/twmb/franz-go/pkg/kfake v0.0.0-20260918054303-01f206a7e32c
	github.com/twmb/franz-go/pkg/kmsg v1.15.2
	google.golang.org/protobuf v1.36.12
)

require github.com/pierrec/lz4/v4 v4.1.34 // indirect
