# An image with longpole and Redis, for `fleet.image` and for running longpole inside a cluster:
#   podman build -t longpole .      # or: docker build -f Containerfile -t longpole .
FROM debian:12 AS build
COPY . /source
RUN /source/scripts/install-deps package
RUN git config --global --add safe.directory /source && /source/scripts/package /out

FROM debian:12-slim
COPY --from=build /out/longpole_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/longpole_*.deb redis-server ca-certificates && rm -rf /tmp/*.deb /var/lib/apt/lists/*
USER 20000
WORKDIR /tmp
ENTRYPOINT ["longpole"]
