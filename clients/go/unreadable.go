package retryd

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
)

// What Confluent's serdes and franz-go's sr say of a value that lacks a registry's framing.
var framingErrors = []string{"unknown magic byte", "does not have 0 magic byte"}

// isUnreadable tells whether a decoder's error plainly says that the value's bytes are bad.
func isUnreadable(err error, value []byte) bool {
	if is[net.Error](err) {
		return false
	}
	// A registry's client parses JSON too, and may have been sent a proxy's error page.
	if is[*json.SyntaxError](err) || is[*json.UnmarshalTypeError](err) {
		isFramed := len(value) > 0 && value[0] <= 1
		return !isFramed
	}
	for _, words := range framingErrors {
		if strings.Contains(err.Error(), words) {
			return true
		}
	}
	return errors.Is(err, proto.Error) || is[*xml.SyntaxError](err) || is[*strconv.NumError](err) ||
		is[*time.ParseError](err) || is[base64.CorruptInputError](err)
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
