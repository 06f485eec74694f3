FROM python:3.11-slim-bookworm

# For backup and restore. It matches the PostgreSQL in compose.yaml.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 portal

COPY requirements.txt /source/
RUN pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source

USER portal
WORKDIR /home/portal
ENV PORTAL_LOG_FORMAT=json PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["portal"]
CMD ["serve", "web", "--host", "0.0.0.0"]
