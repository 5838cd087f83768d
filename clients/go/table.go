package retryd

import (
	"maps"
	"slices"
	"strings"
)

const (
	tablePrefix = "retryd1:"
	tableDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

	// How many digits each number has.
	hashDigits     = 8 // Also of the epoch.
	offsetDigits   = 9
	distanceDigits = 6

	headBytes     = hashDigits + 2*offsetDigits
	keyBytes      = hashDigits + 2*distanceDigits
	hashMask      = 1<<(6*hashDigits) - 1
	distanceLimit = 1 << (6 * distanceDigits)
)

// A table holds the blocked keys of one source partition. It is the metadata of that partition's commit.
type table struct {
	epoch uint64
	next  int64                 // The offset after the last record read.
	keys  map[uint64]blockedKey // By hash.
	floor int64                 // No key's done is lower.
}

type blockedKey struct {
	done int64 // All up to here is finished.
	tail int64 // The last record handed to the service.
}

func newTable(epoch uint64, next int64) *table {
	return &table{epoch: epoch & hashMask, next: next, keys: map[uint64]blockedKey{}, floor: -1}
}

// keyHash is FNV-1a, folded to 48 bits.
func keyHash(key []byte) uint64 {
	hash := uint64(0xcbf29ce484222325)
	for _, b := range key {
		hash = (hash ^ uint64(b)) * 0x100000001b3
	}
	return (hash ^ hash>>48) & hashMask
}

// tableCapacity returns how many keys fit so many bytes of metadata. Some clients add a NUL.
func tableCapacity(roomBytes int) int {
	return (roomBytes - len(tablePrefix) - headBytes - len(".\x00")) / keyBytes
}

// done returns the offset up to which a key is finished.
func (t *table) done(hash uint64) int64 {
	if key, isBlocked := t.keys[hash]; isBlocked {
		return key.done
	}
	return t.next - 1
}

// isJump tells whether the table, which may be nil, cannot go on with this record of the source.
func (t *table) isJump(offset, logStart int64) bool {
	if t == nil || offset < t.next || offset > t.next && logStart > t.next {
		return true
	}
	if offset+1-t.floor >= distanceLimit {
		t.floor = offset - 1
		for _, key := range t.keys {
			t.floor = min(t.floor, key.done)
		}
	}
	return offset+1-t.floor >= distanceLimit
}

// text takes the position on the own partition, which is -1 if it is not known.
func (t *table) text(own int64) string {
	text := []byte(tablePrefix)
	write := func(number uint64, digits int) {
		for place := digits - 1; place >= 0; place-- {
			text = append(text, tableDigits[number>>(6*place)&63])
		}
	}
	write(t.epoch, hashDigits)
	write(uint64(t.next), offsetDigits)
	write(uint64(own+1), offsetDigits)
	for _, hash := range slices.Sorted(maps.Keys(t.keys)) {
		write(hash, hashDigits)
		write(uint64(t.next-t.keys[hash].done), distanceDigits)
		write(uint64(t.next-t.keys[hash].tail), distanceDigits)
	}
	return string(text) + "."
}

// parseTable returns nil unless the text is a table of the committed offset.
func parseTable(text string, committed int64) (t *table, own int64) {
	text, isOurs := strings.CutPrefix(strings.TrimRight(text, ".\x00"), tablePrefix)
	if !isOurs || len(text) < headBytes || (len(text)-headBytes)%keyBytes != 0 || strings.Trim(text, tableDigits) != "" {
		return nil, -1
	}
	read := func(digits int) (number int64) {
		for _, digit := range []byte(text[:digits]) {
			number = number<<6 | int64(strings.IndexByte(tableDigits, digit))
		}
		text = text[digits:]
		return number
	}
	t = newTable(uint64(read(hashDigits)), read(offsetDigits))
	if t.next != committed {
		return nil, -1
	}
	own = read(offsetDigits) - 1
	for text != "" {
		hash := uint64(read(hashDigits))
		t.keys[hash] = blockedKey{done: t.next - read(distanceDigits), tail: t.next - read(distanceDigits)}
	}
	return t, own
}
