# shellcheck shell=bash
# Builds Luge against conda-forge's glibc 2.28 and Linux 4.18's headers, in $build. What it builds
# runs on that glibc. Source this from the top folder; it leaves its compilers on PATH.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/luge
prefix=$cache/sysroot-2.28
capstone=$cache/libcapstone
sysroot=$prefix/x86_64-conda-linux-gnu/sysroot
build=$(realpath -m "${LUGE_BUILD:-build}-oldest")
host=$build/host
# The archive's own name for libelf; see pack.py.
libelf='libelf-luge.so.1'

# What the prefixes lack comes from Debian, file by file, so that nothing of its glibc comes along.
mkdir -p "$host"/{bin,include,lib}
ln -sf /usr/include/libiberty "$host/include"
ln -sf /usr/lib/x86_64-linux-gnu/libiberty.a "$host/lib"
ln -sf "$prefix/lib/libelf.so.1" "$host/lib/$libelf"

flags="--sysroot=$sysroot -isystem $prefix/include -isystem $host/include -B$sysroot/usr/lib64"
for folder in "$sysroot/lib64" "$sysroot/usr/lib64" "$prefix/lib" "$capstone/lib" "$host/lib"; do
    flags+=" -L$folder -Wl,-rpath,$folder"
done
flags+=" -Wl,--disable-new-dtags,--dynamic-linker=$sysroot/lib64/ld-linux-x86-64.so.2"
# The tests' programs expect these in the C library, where they are from glibc 2.34 on.
late='-Wl,--push-state,--as-needed,-ldl,-lpthread,-lrt,-lutil,--pop-state'
for compiler in gcc g++ clang clang++; do
    [[ $compiler == g* ]] && own='' || own='-Qunused-arguments --gcc-toolchain=/usr'
    printf '#!/bin/sh\nexec /usr/bin/%s %s %s "$@" %s\n' $compiler "$own" "$flags" "$late" \
        >"$host/bin/$compiler"
    chmod +x "$host/bin/$compiler"
done

export PATH=$host/bin:$PATH PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$capstone/lib/pkgconfig
options=(--libdir=lib -Dtests=disabled -Dpkgconfig.relocatable=true
    "-Dc_args=-DLUGE_LIBELF='\"$libelf\"'")
[[ ! ${LUGE_TEST_ALL:-} ]] || options+=(-Dwerror=true)
# A folder that was set up in another way would keep the libraries that it found then.
if [[ $(cat "$build/set-up-with" 2>/dev/null) != "$flags ${options[*]}" ]]; then
    rm -rf "$build"/meson-* "$build/build.ninja"
    CC=gcc meson setup "$build" "${options[@]}"
    echo "$flags ${options[*]}" >"$build/set-up-with"
fi
ninja --quiet -C "$build"
