# What the recipes of packages.txt may call. Bash reads it before each.

eval "$(DEB_BUILD_MAINT_OPTIONS= dpkg-buildflags --export=sh)"
set -o pipefail

with_configure() { ./configure --disable-maintainer-mode "$@" && make; }
with_autoreconf() { autoreconf -fi && ./configure "$@" && make; }
with_autoconf() { autoconf && ./configure "$@"; }
with_meson() { meson setup out --buildtype plain "$@" && ninja -j1 -C out; }

# CMake does not read CPPFLAGS.
with_cmake() { CFLAGS="$CFLAGS $CPPFLAGS" CXXFLAGS="$CXXFLAGS $CPPFLAGS" cmake -G Ninja -B out "$@" && ninja -j1 -C out; }
cmake_tests() { ctest --test-dir out --no-tests=error --output-on-failure "$@"; }
