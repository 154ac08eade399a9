name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: [cp311, cp312, cp313]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx run --spec 'cibuildwheel>=3,<4' cibuildwheel --only '${{ matrix.python }}-manylinux_x86_64'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.python }}
          path: wheelhouse/*.whl

  # A draft, which only maintainers see: the wheels hold libdevice, whose terms NOTICE names.
  draft:
    if: github.ref_type == 'tag'
    needs: wheels
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/*.whl --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
