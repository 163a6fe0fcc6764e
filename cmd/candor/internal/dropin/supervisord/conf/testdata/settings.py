"""Prints what the real supervisord makes of each command line on stdin, or null if it refuses."""
import io
import json
import shlex
import sys

from supervisor import datatypes, loggers, options


def log(path, maxbytes, backups, own):
    if path is datatypes.Automatic:
        return [own, "", maxbytes, backups]
    if path in (None, "", "/dev/null"):  # supervisord opens no log for an empty name
        return ["none", "", 0, 0]
    if path in ("/dev/stdout", "/dev/stderr"):
        return [path[5:], "", 0, 0]
    return ["file", path, maxbytes, backups]


def process(group, p, server_url):
    out = log(p.stdout_logfile, p.stdout_logfile_maxbytes, p.stdout_logfile_backups, "stdout")
    err = log(p.stderr_logfile, p.stderr_logfile_maxbytes, p.stderr_logfile_backups, "stderr")
    argv = shlex.split(p.command)
    if not argv:
        raise ValueError("supervisord finds this out only when it spawns")
    restart = {False: "false", datatypes.RestartUnconditionally: "true"}.get(p.autorestart, "unexpected")
    return {
        "name": p.name, "group": group.name, "argv": argv, "priority": p.priority,
        "start": [p.autostart, restart, p.startsecs, p.startretries, p.exitcodes],
        "stop": [int(p.stopsignal), p.stopwaitsecs, p.stopasgroup, p.killasgroup],
        "uid": p.uid, "directory": p.directory or "", "umask": p.umask, "environment": p.environment,
        "buffer": getattr(group, "buffer_size", 0),
        "url": p.serverurl or server_url or "", "logs": [p.redirect_stderr, out, out if p.redirect_stderr else err],
    }


def server(s):
    place = [s["file"], s["chmod"], *s["chown"]] if "file" in s else [s["host"], s["port"]]
    return place + [s["username"] or "", s["password"] or ""]


def settings(args):
    o = options.ServerOptions()
    o.stderr = io.StringIO()
    o.realize(args)
    return {
        "nodaemon": bool(o.nodaemon), "identifier": o.identifier,
        "log": log(o.logfile, o.logfile_maxbytes, o.logfile_backups, "stderr"),
        "level": next(k for k, v in vars(loggers.LevelsByDescription).items() if v == o.loglevel),
        "silent": bool(o.silent), "pidfile": o.pidfile, "minfds": o.minfds, "uid": o.uid,
        "directory": "" if o.nodaemon else o.directory or "", "umask": None if o.nodaemon else o.umask,
        "servers": [server(s) for s in o.server_configs],
        "processes": [process(g, p, o.serverurl) for g in o.process_group_configs for p in sorted(g.process_configs)],
    }


def attempt(args):
    try:
        return settings(args)
    except (Exception, SystemExit):
        return None


json.dump([attempt(args) for args in json.load(sys.stdin.buffer)], sys.stdout)
