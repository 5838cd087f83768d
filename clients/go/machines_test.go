package retryd

import (
	"cmp"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"retryd.io/client/internal/retrypb"
)

type machineFile struct {
	Hashes []struct {
		Key  []byte
		Hash uint64
	}
	Capacities []struct{ Room, Keys int }
	Tables     []struct {
		Name, Text string
		Offset     int64
		IsWritten  bool `json:"is_written"`
		Table      *struct {
			Epoch     uint64
			Next, Own int64
			Keys      [][3]int64
		}
	}
	Paces []struct {
		Name   string
		Events []struct {
			AtMs   int64 `json:"at_ms"`
			WaitMs int64 `json:"wait_ms"`
			Event  string
		}
	}
	Histories []history
	Schedules []struct {
		Name, Call, ID string
		NowMs          int64 `json:"now_ms"`
		AtMs           int64 `json:"at_ms"`
		Record         vectorRecord
		Publish        *vectorPublish
	}
}

type history struct {
	Name       string
	Ordered    bool
	OnDead     string `json:"on_dead"`
	Room       int
	PatienceMs int64 `json:"patience_ms"`
	Policy     vectorPolicy
	Epochs     []uint64
	Commit     struct {
		Offset int64
		Text   string
	}
	Steps []struct {
		NowMs         int64 `json:"now_ms"`
		LogStart      int64 `json:"log_start"`
		IsJump        bool  `json:"is_jump"`
		Record        vectorRecord
		Action, Table string
		Error         *vectorError
		Publish       *vectorPublish
		Receipt       *struct {
			Topic     string
			Partition int32
			Headers   vectorHeaders
		}
	}
}

func loadMachines(t *testing.T) (m machineFile) {
	text, err := os.ReadFile("../machines.json")
	check(t, err)
	check(t, json.Unmarshal(text, &m))
	if min(len(m.Hashes), len(m.Capacities), len(m.Tables), len(m.Paces), len(m.Histories), len(m.Schedules)) == 0 {
		t.Fatal("the vectors are empty")
	}
	return m
}

func TestTablesMatchTheVectors(t *testing.T) {
	m := loadMachines(t)
	for _, v := range m.Hashes {
		equal(t, keyHash(v.Key), v.Hash)
	}
	for _, v := range m.Capacities {
		equal(t, tableCapacity(v.Room), v.Keys)
	}
	for _, v := range m.Tables {
		t.Run(v.Name, func(t *testing.T) {
			got, own := parseTable(v.Text, v.Offset)
			if v.Table == nil {
				equal(t, got, nil)
				return
			}
			want := newTable(v.Table.Epoch, v.Table.Next)
			for _, key := range v.Table.Keys {
				want.keys[uint64(key[0])] = blockedKey{key[1], key[2]}
			}
			equal(t, got, want)
			equal(t, own, v.Table.Own)
			equal(t, got.text(own) == v.Text, v.IsWritten)
		})
	}
}

func TestADistanceThatDoesNotFitIsAJump(t *testing.T) {
	const far = 5 * distanceLimit
	table := newTable(1, far)
	equal(t, table.isJump(far, 0), false)
	table.keys[7] = blockedKey{done: far - 1, tail: far}
	equal(t, table.isJump(far+distanceLimit-3, 0), false)
	equal(t, table.isJump(far+distanceLimit-2, 0), true)
}

func TestPacesMatchTheVectors(t *testing.T) {
	for _, v := range loadMachines(t).Paces {
		t.Run(v.Name, func(t *testing.T) {
			p := newPace()
			for _, event := range v.Events {
				switch now := time.UnixMilli(event.AtMs); event.Event {
				case "call":
					p.lastCall = now
				case "ask":
					equal(t, p.wait(now), ms(event.WaitMs))
				case "other":
					p.speedUp(now)
				default:
					p.slowDown(now, event.Event == "unavailable")
				}
			}
		})
	}
}

func TestHistoriesMatchTheVectors(t *testing.T) {
	for _, v := range loadMachines(t).Histories {
		t.Run(v.Name, v.run)
	}
}

func (h history) run(t *testing.T) {
	r := newRetrier(t, Config{
		Group: "billing", Policy: h.Policy.policy(), Patience: cmp.Or(ms(h.PatienceMs), -1),
		Ordered: h.Ordered, OnDead: map[string]OnDead{"block": Block, "skip": Skip}[h.OnDead],
	})
	table, own := parseTable(h.Commit.Text, h.Commit.Offset)
	for i, step := range h.Steps {
		t.Log("step", i)
		record := step.Record.record()
		isSource := h.Ordered && record.Topic == "orders"
		equal(t, isSource && table.isJump(record.Offset, step.LogStart), step.IsJump)
		if step.IsJump {
			table, h.Epochs = newTable(h.Epochs[0], record.Offset), h.Epochs[1:]
		}

		d, taken := r.read(record), passOver
		if d != nil {
			taken = table.admit(d, tableCapacity(h.Room))
		} else if isSource {
			table.next = record.Offset + 1
		}
		equal(t, cmp.Or(map[action]string{callHandler: "call", waitForRoom: "wait"}[taken], "none"), step.Action)
		var out outcome
		if d != nil && taken != waitForRoom {
			out = r.settle(table, d, taken, step.Error.failure(r), time.UnixMilli(step.NowMs))
		}

		if want := step.Receipt; want == nil {
			equal(t, out.receipt, nil)
		} else {
			equal(t, out.receipt, &kgo.Record{Topic: want.Topic, Partition: want.Partition, Headers: want.Headers.headers()})
		}
		equal(t, out.wrapper != nil, step.Publish != nil)
		if out.wrapper != nil {
			published, err := r.encode(out.wrapper)
			check(t, err)
			step.Publish.expect(t, published)
		}
		if record.Topic != "orders" {
			own = record.Offset + 1
		}
		equal(t, table != nil, step.Table != "")
		if table != nil {
			equal(t, table.text(own), step.Table)
		}
	}
}

func TestSchedulesMatchTheVectors(t *testing.T) {
	s := &Scheduler{tier: firstTier}
	for _, v := range loadMachines(t).Schedules {
		t.Run(v.Name, func(t *testing.T) {
			record, err := s.cancellation(v.ID)
			if v.Call == "schedule" {
				record, err = s.scheduled(v.Record.Topic, v.Record.record(), time.UnixMilli(v.AtMs), v.ID, time.UnixMilli(v.NowMs))
				equal(t, record.Timestamp.UnixMilli(), v.NowMs)
			}
			equal(t, err == nil, v.Publish != nil)
			if err == nil {
				v.Publish.expect(t, record)
			}
		})
	}
}

// A record comes every 2 ms, and a follower is back after 30.
func TestABusyKeyComesFree(t *testing.T) {
	r, table := newRetrier(t, Config{Group: "billing", Ordered: true}), newTable(1, 1)
	key := []byte("ann")
	table.keys[keyHash(key)] = blockedKey{done: -1, tail: 0}
	returning := map[int64]*retrypb.Order{20: {KeyHash: keyHash(key)}}
	var c chase
	for nowMs := int64(0); len(table.keys) > 0; nowMs++ {
		if nowMs > chaseLimit.Milliseconds() {
			t.Fatal("the key stays blocked")
		}
		if order := returning[nowMs]; order != nil {
			table.settleOwn(order, nil, true)
		}
		now, d := time.UnixMilli(nowMs), r.read(&kgo.Record{Topic: "orders", Key: key, Offset: table.next})
		if nowMs%2 == 0 && table.admit(d, 1) == follow && !c.shouldWait(table, d, now) {
			returning[nowMs+30] = r.settle(table, d, follow, nil, now).wrapper.Order
		}
	}
}
