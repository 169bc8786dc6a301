# From the repository's root: docker build -f launch/Dockerfile -t jaxdlg .
# For TPUs add --build-arg EXTRA=tpu.
FROM python:3.11-slim
ARG EXTRA=cuda
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY configs configs
COPY jaxdlg jaxdlg
RUN pip install --no-cache-dir -c constraints.txt ".[${EXTRA}]" && useradd --create-home --uid 1000 trainer
USER 1000
WORKDIR /home/trainer
ENTRYPOINT ["python", "-m", "jaxdlg.main"]
