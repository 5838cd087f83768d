package retryd

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// errNextCodec is the outcome of a record whose codec was refused and has been replaced.
var errNextCodec = errors.New("the broker does not take the codec")

// A ladder compresses with the first of its codecs that the broker has not refused, or not at all.
type ladder struct {
	codecs []kgo.Compressor
	rung   atomic.Int32
}

// usualLadder has the compression that opts ask for, or else lz4.
func usualLadder(opts []kgo.Opt) (*ladder, error) {
	// Only a client can find a setting among the options.
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.ProducerBatchCompression(kgo.Lz4Compression())}, opts)...)
	if err != nil {
		return nil, fmt.Errorf("retryd: create the producer: %w", err)
	}
	defer client.Close()
	if chosen, ok := client.OptValue(kgo.WithCompressor).(kgo.Compressor); ok {
		return &ladder{codecs: []kgo.Compressor{chosen}}, nil
	}
	return &ladder{}, nil
}

func strongestLadder() (*ladder, error) {
	bestGzip, err := kgo.DefaultCompressor(kgo.GzipCompression().WithLevel(gzip.BestCompression))
	return &ladder{codecs: []kgo.Compressor{bestZstd{}, bestGzip}}, err
}

func (l *ladder) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if rung := int(l.rung.Load()); rung < len(l.codecs) {
		return l.codecs[rung].Compress(dst, src, flags...)
	}
	return src, kgo.CodecNone
}

// attempt returns the function that takes the outcome of a record that is about to be sent.
func (l *ladder) attempt() func(error) error {
	rung := l.rung.Load()
	return func(err error) error {
		// Event Hubs blames the message format.
		refused := errors.Is(err, kerr.UnsupportedCompressionType) || errors.Is(err, kerr.UnsupportedForMessageFormat)
		if !refused || int(rung) == len(l.codecs) {
			return err
		}
		l.rung.CompareAndSwap(rung, rung+1)
		return errNextCodec
	}
}

// bestZstd looks back 8 MiB. franz-go's own zstd looks back 64 KiB at any level, which is too weak
// for what other clients have fitted into a topic.
type bestZstd struct{}

// An encoder takes tens of MiB, which a pool gives back.
var zstdEncoders = sync.Pool{New: func() any {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression),
		zstd.WithWindowSize(8<<20), zstd.WithEncoderConcurrency(1))
	if err != nil {
		panic(err) // The options are constants.
	}
	return encoder
}}

func (bestZstd) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if slices.Contains(flags, kgo.CompressDisableZstd) {
		return src, kgo.CodecNone
	}
	encoder := zstdEncoders.Get().(*zstd.Encoder)
	defer zstdEncoders.Put(encoder)
	return encoder.EncodeAll(src, dst.Bytes()), kgo.CodecZstd
}
