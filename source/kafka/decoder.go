package kafka

import (
	"slices"
	"sync"

	"github.com/weir/weir/change"
	"github.com/weir/weir/source"
)

// decoder is what a read asks of the format. Each broker's answer is unpacked by a goroutine of its own, so they take turns.
type decoder struct {
	mu    sync.Mutex
	stamp func(*source.Message) change.Stamp
	split func([]source.Message) []source.Message
}

// appendStamps gives a message without a readable stamp the lowest, so that it holds nothing back.
func (d *decoder) appendStamps(stamps []change.Stamp, messages []source.Message) []change.Stamp {
	for i := range messages {
		stamps = append(stamps, change.Stamp{})
		if d.stamp != nil && len(messages[i].Value) > 0 {
			stamps[len(stamps)-1] = d.stamp(&messages[i])
		}
	}
	return stamps
}

// prepare splits a fetch's messages from first on, and stamps them if it asks for that.
func (d *decoder) prepare(f *fetch, first int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.split != nil {
		f.messages = append(f.messages[:first], d.split(f.messages[first:])...)
	}
	if f.stamped {
		f.stamps = d.appendStamps(slices.Grow(f.stamps, cap(f.messages)-first), f.messages[first:])
	}
}
