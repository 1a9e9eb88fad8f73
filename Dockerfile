FROM python:3.15-slim AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv /opt/kcnrc && /opt/kcnrc/bin/pip install --requirement requirements.txt
COPY pyproject.toml README.md ./
COPY app app
RUN /opt/kcnrc/bin/pip install --no-deps .
# Weights already in ./models are kept. Without any, the service tries again at its first start.
COPY models /models
RUN KCNRC_MODELS_DIR=/models /opt/kcnrc/bin/kcnrc models pull || echo "Building without weights."
RUN chmod -R a+rX /models

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home kcnrc && install -d -o kcnrc -g kcnrc -m 700 /data
COPY --from=build /opt/kcnrc /opt/kcnrc
COPY --from=build /models /models
ENV PATH=/opt/kcnrc/bin:$PATH KCNRC_DATA_DIR=/data KCNRC_MODELS_DIR=/models
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["kcnrc"]
CMD ["serve", "--host", "0.0.0.0"]
