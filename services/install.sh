#!/bin/sh
# The build steps of every image. The working directory is a copy of the repository's root.
#   install.sh uv                                install uv into /build/uv
#   install.sh dependencies SERVICE [cpu|cuda]   install SERVICE's requirements, at the locked versions, into /opt/venv
#   install.sh package                           install FedBridge into /opt/fedbridge
set -eu

# An offline build uses only the wheelhouse.
if [ -n "$(find wheelhouse -name '*.whl')" ]; then
    index_options="--no-index --find-links wheelhouse/common --find-links wheelhouse/torch"
    CPU_TORCH_INDEX=
else
    index_options=
fi

install_wheels() {
    # shellcheck disable=SC2086 # index_options is a list of words.
    /build/uv pip install --python /opt/venv --no-cache --only-binary :all: \
        --constraints requirements.lock $index_options "$@"
}

# The root filesystem is read-only at run time, so Python can't cache bytecode then. Skip the libraries' test suites and
# the model families that FedBridge doesn't support. Like pip, ignore files that aren't valid Python.
compile_bytecode() {
    unused='/tests/|/transformers/models/(?!(auto|bert|distilbert|llama|mistral|qwen2|qwen3|roberta)/|__init__)'
    /opt/venv/bin/python -m compileall -qq -j 0 -x "$unused" "$1" || true
}

case $1 in
    uv)
        python3 -m venv /tmp/bootstrap
        # shellcheck disable=SC2086
        /tmp/bootstrap/bin/pip install --no-cache-dir --disable-pip-version-check --only-binary :all: \
            --constraint requirements.lock $index_options uv
        mv /tmp/bootstrap/bin/uv /build/uv
        ;;
    package)
        # Scripts get the path of this environment's interpreter, which is the same in the final image.
        python3 -m venv --without-pip /opt/venv
        # shellcheck disable=SC2086
        /build/uv build --python /opt/venv --no-cache --wheel $index_options --out-dir /tmp/dist
        install_wheels --no-deps --target /opt/fedbridge /tmp/dist/*.whl
        compile_bytecode /opt/fedbridge
        ;;
    dependencies)
        python3 -m venv --without-pip /opt/venv
        requirements=services/$2/requirements.txt
        case ${3:-} in
            "") install_wheels --requirements "$requirements" ;;
            cpu)
                # PyPI's torch depends on 4 GB of CUDA libraries.
                [ -z "$CPU_TORCH_INDEX" ] || install_wheels --no-deps --default-index "$CPU_TORCH_INDEX" torch
                install_wheels --requirements "$requirements" --excludes services/excludes-cpu.txt
                ;;
            cuda)
                install_wheels --requirements "$requirements" bitsandbytes
                /opt/venv/bin/python -c 'import sys, torch
sys.exit(None if torch.version.cuda else f"TORCH is cuda, but torch {torch.__version__} is a CPU build")'
                ;;
            *) echo "TORCH must be cpu or cuda, not '$3'" >&2; exit 2 ;;
        esac
        compile_bytecode /opt/venv/lib
        ;;
esac
