FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make install VERSION="$VERSION" DESTDIR=/image PREFIX=/usr/local

FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/maintd maintd
COPY --from=build /image /
USER 10001
WORKDIR /var/lib/maintd
ENV MAINTD_CONFIG=/etc/maintd/maintd.toml
EXPOSE 7655
ENTRYPOINT ["maintd"]
CMD ["serve"]
