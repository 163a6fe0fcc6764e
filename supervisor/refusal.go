package supervisor

import (
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// watchForRefusal looks, during a stop, for the server's word that it will not stop. Only KILL ends such
// a stop, and that may take candor too, so this has to be on record before the ending.
func (l *loop) watchForRefusal(r *run) {
	output, signs, began := r.output, r.witness.signs, time.Now()
	if output == nil || signs.RefusesStop == nil {
		return
	}
	l.background.Go(func() {
		for background.Sleep(r.ctx, 100*time.Millisecond, nil) {
			lines := output.lines(began)
			refusal := signs.Refusal(lines)
			if refusal == "" {
				continue
			}
			if found := signs.Read(lines, database.Death{At: time.Now(), Stuck: true}); found.Cause != "" {
				refusal = found.Line
			}
			l.post(stopRefused{r, r.quoter().Quote(refusal)})
			return
		}
	})
}

// stopRefused says that a server has declined its stop signal.
type stopRefused struct {
	run   *run
	quote database.Quote
}

func (m stopRefused) deliverTo(l *loop) {
	if m.run.ctx.Err() != nil {
		return
	}
	name := m.run.cfg.Name
	m.run.witness.refusedStop = true
	l.log.Print(model.Error, name, name+" refuses to stop, because it cannot save."+model.QuoteSentence(m.quote.Redacted)+" Mend that before KILL loses what is unsaved; under the preset's stop signal, candor goes on asking it")
	l.dispatch(machine.StopRefused{Run: m.run.id})
	if l.recorder.StopRefused(m.quote.Redacted) {
		l.terminationLog.StopRefused(name, m.quote)
		l.saveHistory()
	}
}
