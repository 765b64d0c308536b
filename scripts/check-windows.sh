#!/usr/bin/env bash
# Runs clippy on the crate as it is compiled for Windows, on a machine without Microsoft's tools.
set -euo pipefail
cd "$(dirname "$0")/.."

target=x86_64-pc-windows-msvc
work=$PWD/target/windows
mkdir -p "$work"

if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
  version=$(rustc --version | cut -d' ' -f2)
  library=$work/rust-$version
  if [ ! -d "$library/lib" ] && ! micromamba create -y -q -p "$library" -c conda-forge --no-deps "rust-std-$target=$version" >/dev/null; then
    echo "Rust's library for Windows is needed. Run \`rustup target add $target\`, or install micromamba" >&2
    exit 1
  fi
  export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $library"
fi

# Clippy links nothing, so the dependencies' C is not compiled. Their build scripts only need its archives to exist.
cat >"$work/archiver" <<'END'
#!/bin/sh
for argument; do case $argument in -out:*) : >"${argument#-out:}" ;; esac; done
END
chmod +x "$work/archiver"
export CC_x86_64_pc_windows_msvc=true AR_x86_64_pc_windows_msvc=$work/archiver

cargo clippy --release --locked --target $target -- -D warnings
