# Shared by the scripts that install the last commit outside the checkout. It leaves the shell in an empty folder, which
# is removed at exit. To keep the environment, name a new folder in SCRATCH.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ -n "${SCRATCH:-}" ]; then
    mkdir "$SCRATCH"
    cd "$SCRATCH"
else
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
fi

unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export PYTHONNOUSERSITE=1  # a conda environment would see the user's own packages
export PIP_COMPILE=0       # Python then byte-compiles only the modules that are imported

enter_clone() {
    git clone --quiet "$checkout" clone
    cd clone
}

forbid_compilers() {
    export PIP_ONLY_BINARY=:all: CC=false CXX=false
}

# Run tests in the clone's environment .conda. The sources go first, so that only the installed package can be imported.
test_installed() {
    rm -r linkwright linkwright.egg-info build
    .conda/bin/pip install --quiet --constraint constraints.txt pytest
    .conda/bin/pytest --quiet --disable-warnings --basetemp ../tests "$@"
}
