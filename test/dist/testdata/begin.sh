# begin starts an image that has a shell and the usual commands, and sets $image and $root.
begin() {
	image=$(buildah from scratch)
	root=$(buildah mount "$image")
	mkdir -p "$root"/{bin,dev,etc,proc,tmp,usr/local/bin,var/lib}
	chmod 755 "$root"
	chmod 1777 "$root/tmp"
	cp "$(command -v busybox)" "$root/bin/"
	for applet in $(busybox --list); do [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"; done
	printf 'root:x:0:0::/:/bin/sh\npostgres:x:999:999::/:/bin/sh\n' >"$root/etc/passwd"
	printf 'root:x:0:\npostgres:x:999:\n' >"$root/etc/group"
}
