FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
COPY . /source
# `uv sync` applies the version constraints in pyproject.toml.
RUN UV_PROJECT_ENVIRONMENT=/app uv sync --project /source --no-dev --all-extras --no-editable --compile-bytecode

FROM python:3.12-slim
RUN useradd --create-home --uid 1000 filmroom && install -d -o filmroom -m 700 /data
COPY --from=build /app /app
USER filmroom
ENV PATH=/app/bin:$PATH FILMROOM_HOME=/data FILMROOM_LOG_FORMAT=json
# Fetch the embedding model and PostgreSQL's programs now, so that containers start without downloads.
# The scratch home keeps a secret key out of the image.
RUN FILMROOM_HOME=/tmp/scratch python -m filmroom.runtime.children download && rm -r /tmp/scratch
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["filmroom"]
CMD ["serve", "--host", "0.0.0.0"]
