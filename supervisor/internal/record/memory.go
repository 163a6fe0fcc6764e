package record

import "github.com/candor-init/candor/internal/model"

// Sampled keeps the latest memory sample, by which the next container will judge a silent death.
func (r *Recorder) Sampled(sample model.MemorySample) {
	r.sample = sample
	r.saveSample()
}

// saveSample has a writer of its own, so that a sample never waits for the history's sync. It also
// follows each save of the history, as a sample counts only if it was written after the program's start.
func (r *Recorder) saveSample() {
	store, sample := r.disk.store, r.sample
	if store == nil || sample.At.IsZero() {
		return
	}
	r.disk.sampleWriter.Submit(func() {
		if store.SaveMemory(sample) != nil {
			r.CountError()
		}
	})
}
