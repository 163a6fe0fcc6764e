# The released image is the two archives for Linux, unpacked. `make dist` builds it.
FROM scratch
ARG TARGETARCH VERSION
LABEL org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.source=https://github.com/candor-init/candor \
      org.opencontainers.image.licenses=Apache-2.0
ADD candor-linux-$TARGETARCH.tar.gz kubectl-candor-linux-$TARGETARCH.tar.gz /
USER 65534:65534
ENTRYPOINT ["/candor"]
