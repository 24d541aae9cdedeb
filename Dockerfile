# Any Debian from 12 on will do.
ARG BASE=debian:bookworm-slim

FROM $BASE AS python
# The font lets plots show Chinese, Japanese and Korean column names.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

FROM python AS build
ENV PIP_NO_CACHE_DIR=1
COPY requirements/runtime.txt /src/
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && python3 -m venv /opt/fitline \
    && /opt/fitline/bin/pip install --no-deps --only-binary :all: -r /src/runtime.txt
COPY . /src
RUN /opt/fitline/bin/pip install --no-deps /src && /opt/fitline/bin/pip check

FROM python
RUN useradd --uid 10001 --no-create-home fitline && install -d -o fitline -g fitline /data
COPY --from=build /opt/fitline /opt/fitline
# Only /data and /tmp are written to, so the root can be read-only.
ENV PATH=/opt/fitline/bin:$PATH \
    MPLCONFIGDIR=/tmp/matplotlib \
    FITLINE_HOST=0.0.0.0 \
    FITLINE_STORE=sqlite:////data/models.db
USER 10001:10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "from http.client import HTTPConnection; from fitline.container import port; c = HTTPConnection('127.0.0.1', int(port())); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fitline"]
CMD ["serve"]
