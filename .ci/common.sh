# What the checks share. Each runs from the project's root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}

# Usage: skip REASON
skip() {
    echo "skipped: $1"
    exit 0
}

# Usage: debian_packages PACKAGE...
debian_packages() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) && type apt-get >/dev/null 2>&1 || skip "install Debian's ${missing[*]}"
    apt-get update -q >/dev/null
    apt-get install -qy --no-install-recommends "${missing[@]}" >/dev/null
}

# Usage: downloadable PACKAGE, for one that is only unpacked into the cache.
downloadable() {
    apt-cache show "$1" >/dev/null 2>&1 && return 0
    if ((EUID == 0)) && type apt-get >/dev/null 2>&1; then apt-get update -q >/dev/null; fi
    apt-cache show "$1" >/dev/null 2>&1 || skip "apt has no package $1"
}

# Puts Python on the path, with the packages that tests/conformance needs.
python_environment() {
    python3 -c 'import ensurepip' 2>/dev/null || debian_packages python3-venv
    [[ -x $cache/vc4-python/bin/pip ]] || python3 -m venv "$cache/vc4-python"
    export PATH=$cache/vc4-python/bin:$PATH PYTHONDONTWRITEBYTECODE=1
    pip install --quiet --disable-pip-version-check -r tests/conformance/requirements.txt
}

# Sets VC4 to the command that the tests built, which saves a release build.
debug_command() {
    cargo test --quiet --workspace --test cli --no-run
    export VC4=${CARGO_TARGET_DIR:-target}/debug/vc4
}

# Sets `validator` to the program that holds Linux's checks of a job. Linux's headers lie beside it.
linux_validator() {
    debian_packages gcc libc6-dev xz-utils
    downloadable linux-source-6.12
    validator=$(sh tests/linux-validator/build)
}
