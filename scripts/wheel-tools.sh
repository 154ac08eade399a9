# shellcheck shell=bash
# What scripts/wheels and scripts/check-wheel share. Both run in the root of the checkout.

work="$PWD/build/wheels"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONPATH

# environment NAME PACKAGE ...     installs conda-forge's packages in $work/NAME, once
environment() {
  local folder="$work/$1"
  [ "$(cat "$folder/installed.txt" 2> /dev/null)" = "${*:2}" ] && return
  rm -rf "$folder"
  micromamba create --quiet --yes --always-copy --override-channels --channel conda-forge \
    --prefix "$folder" "${@:2}"
  echo "${*:2}" > "$folder/installed.txt"
}

environment tools gxx_impl_linux-64=14 sysroot_linux-64=2.28 python=3.13 pip
environment old-gcc libstdcxx-ng=8 libgcc-ng=8
old_gcc="$work/old-gcc/lib"
