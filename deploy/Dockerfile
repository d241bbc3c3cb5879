FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY proxy proxy
COPY policies policies
RUN python -m venv /opt/handrail \
    && /opt/handrail/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/handrail /opt/handrail
ENV PATH=/opt/handrail/bin:$PATH
# Below the mount point, whose owner and mode are not ours to set.
ENV HANDRAIL_STATE_DIR=/var/lib/handrail/state
RUN install -d -o 10001 -g 10001 /var/lib/handrail
VOLUME /var/lib/handrail
USER 10001:10001
EXPOSE 8400
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8400/readyz', timeout=3)"]
ENTRYPOINT ["handrail"]
CMD ["serve", "--host", "0.0.0.0"]
