FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/image-files /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
ENTRYPOINT ["flatplane"]
