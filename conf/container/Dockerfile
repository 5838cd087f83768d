# From the top of the checkout:  docker build -f conf/container/Dockerfile -t retryd:0.1.0 .
# The image holds the bundle that `make dist` builds, and nothing else.

FROM mambaorg/micromamba:2 AS micromamba

FROM debian:12-slim AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates make
WORKDIR /src
COPY . .
RUN make dist && mkdir -p /empty/retryd

FROM scratch
COPY --from=build /src/build/dist/retryd /opt/retryd
COPY --from=build --chown=65532:65532 /empty /var/lib
ENV PATH=/opt/retryd/bin \
    RETRYD_STORE_PATH=/var/lib/retryd/retryd.db
USER 65532:65532
VOLUME /var/lib/retryd
EXPOSE 8480
ENTRYPOINT ["/opt/retryd/bin/retryd"]
CMD ["run"]
