package rpc

import "errors"

// FaultCode is supervisord's number for a fault, which is XML-RPC's word for an error. It implements error,
// so that the supervisor behind the RPC server (the Backend) can choose which fault the client gets.
type FaultCode int

const (
	UnknownMethod       FaultCode = 1
	IncorrectParameters FaultCode = 2
	BadArguments        FaultCode = 3
	ShutdownState       FaultCode = 6  // A shutdown or a reload is under way.
	BadName             FaultCode = 10 // There is no such process or group.
	BadSignal           FaultCode = 11
	NoFile              FaultCode = 20 // The command or the log file does not exist.
	NotExecutable       FaultCode = 21
	Failed              FaultCode = 30
	AbnormalTermination FaultCode = 40 // The process was stopped, or had ended, before its start was complete.
	SpawnError          FaultCode = 50
	AlreadyStarted      FaultCode = 60
	NotRunning          FaultCode = 70
	Success             FaultCode = 80 // Not an error. A call such as stopAllProcesses lists it for each process that succeeded.
	AlreadyAdded        FaultCode = 90
	StillRunning        FaultCode = 91
	CantReread          FaultCode = 92 // The configuration cannot be read, or is invalid.
)

func (c FaultCode) Error() string {
	return map[FaultCode]string{
		UnknownMethod: "UNKNOWN_METHOD", IncorrectParameters: "INCORRECT_PARAMETERS", ShutdownState: "SHUTDOWN_STATE",
		BadName: "BAD_NAME", BadSignal: "BAD_SIGNAL", NoFile: "NO_FILE", NotExecutable: "NOT_EXECUTABLE", Failed: "FAILED",
		AbnormalTermination: "ABNORMAL_TERMINATION", SpawnError: "SPAWN_ERROR", AlreadyStarted: "ALREADY_STARTED",
		NotRunning: "NOT_RUNNING", Success: "SUCCESS", BadArguments: "BAD_ARGUMENTS",
		AlreadyAdded: "ALREADY_ADDED", StillRunning: "STILL_RUNNING", CantReread: "CANT_REREAD",
	}[c]
}

// fault is an XML-RPC error response.
type fault struct {
	code FaultCode
	text string
}

func (f *fault) Error() string { return f.text }

// fault returns an error response with this code, and a text such as "BAD_NAME: detail".
func (c FaultCode) fault(detail string) *fault { return &fault{c, c.Error() + ": " + detail} }

// faultOf turns an error into a fault whose text names subject, such as a process. It returns nil for a nil error.
// The fault's code is the FaultCode that err wraps, or fallback if err wraps none.
func faultOf(err error, subject string, fallback FaultCode) *fault {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[FaultCode](err); ok {
		return code.fault(subject)
	}
	return fallback.fault(subject + ": " + err.Error())
}

// notAFault stands for an error that is no XML-RPC fault, such as a refused connection.
const notAFault FaultCode = 0

// codeOf classifies the outcome of a client's call as Success, the code of a fault, or notAFault.
func codeOf(err error) FaultCode {
	if err == nil {
		return Success
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return f.code
	}
	return notAFault
}
