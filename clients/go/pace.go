package retryd

import "time"

const (
	slowestPaceMs = 5000
	unlimitedStep = 20
	stepInterval  = 200 * time.Millisecond
	failureStrain = 4 // A success takes 1 off, so strain grows when over a fifth of the calls fail.
	maxStrain     = 20 * failureStrain
	waryStrain    = 3 * failureStrain
)

// A pace limits the calls for records of the source topics while nothing can succeed. The backlog
// stays on the source, where it costs nothing.
type pace struct {
	step        int
	risingSince time.Time // Zero while the step stands still.
	strain      int
	lastCall    time.Time
}

func newPace() pace { return pace{step: unlimitedStep} }

func (p *pace) stepAt(now time.Time) int {
	if p.risingSince.IsZero() {
		return p.step
	}
	return min(p.step+int(now.Sub(p.risingSince)/stepInterval), unlimitedStep)
}

// wait returns how long the next call must wait at the present step.
func (p *pace) wait(now time.Time) time.Duration {
	step := p.stepAt(now)
	if step == unlimitedStep {
		return 0
	}
	return max(time.Duration(slowestPaceMs>>step)*time.Millisecond-now.Sub(p.lastCall), 0)
}

// slowDown notes that nothing can succeed. Only a record's first such failure adds strain,
// so that one bad record slows no other.
func (p *pace) slowDown(now time.Time, isFirst bool) {
	p.step, p.risingSince = p.stepAt(now), time.Time{}
	if p.step < unlimitedStep {
		p.step = max(p.step-1, 0)
	}
	if isFirst {
		if p.strain += failureStrain; p.strain >= maxStrain {
			p.step = 0
		}
	}
}

// isWary tells, after slowDown, whether there is a limit or one may be near.
func (p *pace) isWary() bool { return p.step < unlimitedStep || p.strain >= waryStrain }

// speedUp notes any other outcome.
func (p *pace) speedUp(now time.Time) {
	if p.strain = max(p.strain-1, 0); p.stepAt(now) < unlimitedStep {
		p.strain = 0
	}
	if p.risingSince.IsZero() && p.step < unlimitedStep {
		p.risingSince = now
	}
}
