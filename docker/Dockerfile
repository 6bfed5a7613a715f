# From the repository's root: docker build -f docker/Dockerfile -t onco-cds .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/onco-cds \
    && /opt/onco-cds/bin/pip install --no-cache-dir --constraint constraints.txt ".[postgres]" \
    && /opt/onco-cds/bin/pip uninstall --yes pip setuptools

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin onco-cds \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/onco-cds
COPY --from=build /opt/onco-cds /opt/onco-cds
ENV PATH="/opt/onco-cds/bin:$PATH" \
    ONCO_CDS_CONFIG=/etc/onco-cds/settings.toml \
    ONCO_CDS_STATE_DIR=/var/lib/onco-cds
USER 10001:10001
VOLUME /var/lib/onco-cds
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=6s --start-period=20s \
    CMD ["python", "-c", "from http.client import HTTPConnection; c = HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["onco-cds"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000", "--workers", "2"]
