package rpc

// reconfigure answers the methods behind reread, update, add, remove and reload.
func (h *Handler) reconfigure(method string, params []Value, afterReply *func()) (Value, *Fault) {
	takesGroup := method == "addProcessGroup" || method == "removeProcessGroup"
	switch {
	case h.Backend.State() != ServerRunning:
		return Value{}, ShutdownState.fault("a shutdown or a reload is under way")
	case takesGroup && (len(params) != 1 || params[0].Kind != KindString):
		return Value{}, IncorrectParameters.fault("give one group")
	case !takesGroup && len(params) > 0:
		return Value{}, IncorrectParameters.fault("this method takes none")
	}
	switch method {
	case "addProcessGroup":
		return done(), faultOf(h.Backend.AddGroup(params[0].Text), params[0].Text, Failed)
	case "removeProcessGroup":
		return done(), faultOf(h.Backend.RemoveGroup(params[0].Text), params[0].Text, Failed)
	case "restart":
		restart, err := h.Backend.Reload()
		*afterReply = restart
		return done(), faultOf(err, "nothing was changed", CantReread)
	}
	changes, err := h.Backend.Reread()
	lists := array([]Value{names(changes.Added), names(changes.Changed), names(changes.Removed)})
	return array([]Value{lists}), faultOf(err, "nothing was changed", CantReread)
}

func names(list []string) Value {
	var items []Value
	for _, name := range list {
		items = append(items, String(name))
	}
	return array(items)
}
